package parquetfile

import (
	"errors"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
)

var errLevels = damaged("the levels of a nested column contradict each other")

// cursor steps through a leaf's entries one at a time.
type cursor struct {
	*leafReader
	conversion conversion
	repetition []int32 // of the entries last read
	entry      int
	decoded    *column.Vector // the values of the entries that have one
	value      int
	rows       int // that start in the entries not yet taken; only a nestedReader keeps it
}

// load makes sure that the cursor is at an entry, and reports false at the end of the chunk.
func (c *cursor) load() (bool, error) {
	if c.entry < len(c.definition) {
		return true, nil
	}
	n, err := c.advance(stepEntries)
	if n == 0 {
		return false, err
	}
	c.decoded.Free()
	c.decoded, c.entry, c.value = column.Get(c.leaf.stored), 0, 0
	if err := c.repetitions.read(grow(&c.repetition, n)); err != nil {
		return false, err
	}
	if err := c.readEntries(c.decoded, n); err != nil {
		return false, err
	}
	c.rows = 0
	for _, r := range c.repetition {
		if r == 0 {
			c.rows++
		}
	}
	c.decoded, err = c.conversion.apply(c.decoded, false)
	if bad, ok := errors.AsType[*fault.Row](err); ok { // its Row counts values, so it would name the wrong row
		err = fault.Invalidf("%w", bad.Err)
	}
	return err == nil, err
}

// cursors has a cursor for each leaf of a nested column.
type cursors []*cursor

// newCursors returns cursors whose values, if exact, are of their exact types.
func newCursors(f *File, root *node, exact bool) (all cursors) {
	for _, l := range f.leaves[root.from:root.to] {
		c := &cursor{leafReader: newLeafReader(f, l), conversion: l.conversion}
		if exact && l.conversion.exact != nil {
			c.conversion = *l.conversion.exact
		}
		all = append(all, c)
	}
	return all
}

func (all cursors) close() {
	for _, c := range all {
		c.close()
	}
}

func (all cursors) start(g *rowGroup) error {
	for _, c := range all {
		if c.entry < len(c.definition) {
			return errLevels
		}
		if err := c.start(g); err != nil {
			return err
		}
	}
	return nil
}

// beginRow makes sure that every cursor is at the start of a row.
func (all cursors) beginRow() error {
	for _, c := range all {
		if ok, err := c.load(); err != nil {
			return err
		} else if !ok || c.repetition[c.entry] != 0 {
			return errLevels
		}
	}
	return nil
}
