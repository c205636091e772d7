package scan

import (
	"sync"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// selection is a list of rows whose columns are yet to be fetched.
type selection interface {
	len() int
	// read appends one column to dst. It is safe for concurrent use.
	read(dst *column.Vector, id schema.ColumnID) error
	// keep returns a selection of some of the rows, given in ascending order.
	keep(rows []int32) selection
}

// readInto appends the given columns of s to a batch.
func readInto(batch *column.Batch, s selection, columns []schema.ColumnID) error {
	prefetchInto(batch, s, columns)
	for i, id := range columns {
		if err := s.read(batch.Columns[i], id); err != nil {
			return err
		}
	}
	batch.Rows += s.len()
	return nil
}

// mergedSelection selects rows that are each made of one or more changes.
type mergedSelection struct {
	fileGroup *fileGroup
	outcome   *merge.Outcome

	mu      sync.Mutex
	sources map[string]source // by merge.Outcome.Class, or "" for the key
}

// source is where the columns of one merge.Outcome.Class come from, with the selection that reads them.
type source struct {
	merge.Source
	stored *storedSelection
}

func (g *fileGroup) selectMerged(outcome *merge.Outcome) *mergedSelection {
	return &mergedSelection{fileGroup: g, outcome: outcome}
}

func (m *mergedSelection) len() int { return m.outcome.Len() }

func (m *mergedSelection) keep(rows []int32) selection {
	return m.fileGroup.selectMerged(m.outcome.Select(rows))
}

// deciding returns the column by which the change is chosen that a value comes from, or nil if any of a row's changes will do.
func (m *mergedSelection) deciding(id schema.ColumnID) *schema.Column {
	if change.Hidden(id) || m.fileGroup.schema.IsKey(id) {
		return nil
	}
	return m.fileGroup.schema.Holder(id)
}

func (m *mergedSelection) read(dst *column.Vector, id schema.ColumnID) error {
	c := m.deciding(id)
	s, err := m.source(c)
	if err != nil {
		return err
	}
	if c == nil || c.Aggregate == schema.Overwrite {
		return s.stored.read(dst, id)
	}
	if c.Type.IsNested() && (c.ID != id || c.Type != dst.Type) {
		return m.readPart(dst, c, id)
	}
	values := column.Get(dst.Type)
	defer values.Free()
	if err := s.stored.read(values, id); err != nil {
		return err
	}
	s.Aggregate(dst, values, c.Aggregate)
	return nil
}

// readPart is read for some fields of a nested aggregate, whose value is chosen as a whole.
func (m *mergedSelection) readPart(dst *column.Vector, c *schema.Column, id schema.ColumnID) error {
	part := column.Get(c.Type)
	defer part.Free()
	if err := m.read(part, c.ID); err != nil {
		return err
	}
	for _, at := range c.Type.PathTo(id) {
		part = part.Children[at]
	}
	dst.AppendConverted(part)
	return nil
}

// source returns the source of a column, or of the key if c is nil. It works each one out once.
func (m *mergedSelection) source(c *schema.Column) (s source, err error) {
	class := ""
	if c != nil {
		class = m.outcome.Class(c)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s, ok := m.sources[class]
	if ok {
		return s, nil
	}
	if c == nil {
		s.Source = m.outcome.KeySource()
	} else {
		s.Source = m.outcome.Source(c)
	}
	if s.stored, err = m.fileGroup.selectStored(s.Positions); err != nil {
		return s, err
	}
	if m.sources == nil {
		m.sources = map[string]source{}
	}
	m.sources[class] = s
	return s, nil
}
