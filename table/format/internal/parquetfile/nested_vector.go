package parquetfile

import (
	"cmp"
	"fmt"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// parts returns the nodes of the fields that n has in its exact type.
func (n *node) parts() []*node {
	if n.kind == mapNode {
		return n.children[0].children
	}
	return n.children
}

// exactType returns the type that holds n's values as they are, or the zero Type if only json does.
func (n *node) exactType() (t schema.Type) {
	if n.leaf != nil {
		return cmp.Or(n.leaf.conversion.exact, &n.leaf.conversion).typ
	}
	var fields []schema.Field
	for _, part := range n.parts() {
		fields = append(fields, schema.Field{Name: part.name, Type: part.exactType()})
	}
	switch n.kind {
	case structNode:
		t, _ = schema.StructOf(fields)
	case listNode:
		t, _ = schema.ListOf(fields[0].Type)
	case mapNode:
		t, _ = schema.MapOf(fields[0].Type, fields[1].Type)
	}
	return t
}

// nestedReader assembles a column's leaves into a nested vector, many rows at a time. The levels of a node's first leaf
// give its shape.
type nestedReader struct {
	cursors
	root *node
}

func (r *nestedReader) readRows(dst *column.Vector, most int) error {
	if err := r.beginRow(); err != nil {
		return err
	}
	// It takes only the rows that are already decoded whole, or else one, so that memory stays bounded.
	for _, c := range r.cursors {
		most = min(most, max(1, c.rows-1))
	}
	step := rowStep{cursors: r.cursors, row: dst.Len, rows: most}
	return step.read(r.root, dst, level{}, nil)
}

// rowStep reads the same rows from each leaf in turn.
type rowStep struct {
	cursors   cursors // of the leaves not yet read
	row, rows int
	bytes     int // taken so far, if it is one row
}

// place is a node, its vector, and the levels at which an entry starts one of its values.
type place struct {
	*node
	vector *column.Vector
	starts level
}

// read fills the vector of n, and those of the ancestors whose first leaf is n's.
func (s *rowStep) read(n *node, v *column.Vector, starts level, ancestors []place) error {
	if n.leaf != nil {
		return s.readLeaf(place{n, v, starts}, ancestors)
	}
	ancestors = append(ancestors, place{n, v, starts})
	if n.kind != structNode {
		starts = n.element
	}
	for i, part := range n.parts() {
		if err := s.read(part, v.Children[i], starts, ancestors); err != nil {
			return err
		}
		if _, end := v.Span(0, v.Len); v.Children[i].Len != end {
			return errLevels
		}
		ancestors = nil
	}
	return nil
}

func (s *rowStep) readLeaf(leaf place, ancestors []place) error {
	c, rows := s.cursors[0], s.rows
	s.cursors = s.cursors[1:]
	for {
		from, before := c.entry, leaf.vector.Size()
		for ; c.entry < len(c.repetition) && (c.repetition[c.entry] != 0 || rows > 0); c.entry++ {
			if c.repetition[c.entry] == 0 {
				rows, c.rows = rows-1, c.rows-1
			}
		}
		repetition, definition := c.repetition[from:c.entry], c.definition[from:c.entry]
		for _, p := range ancestors {
			if err := p.appendShapes(repetition, definition); err != nil {
				return err
			}
		}
		leaf.appendValues(c, definition)
		if s.bytes += max(leaf.vector.Size()-before, len(definition)); s.rows == 1 && s.bytes > 2*limit.ValueBytes { // the table has the exact limit
			return &fault.Row{Row: s.row, Err: fmt.Errorf("the value is over the limit of %d MiB", limit.ValueBytes>>20)}
		}
		if more, err := c.load(); !more || c.repetition[c.entry] == 0 {
			return err
		}
	}
}

// appendShapes appends the structs, lists or maps that some entries start, and counts their elements.
func (p place) appendShapes(repetition, definition []int32) error {
	v, repeats := p.vector, p.kind != structNode
	row := v.Len - 1
	v.Extend(len(definition), 0)
	for i, d := range definition {
		r := repetition[i]
		if r <= p.starts.repetition && d >= p.starts.definition {
			if row++; d < p.defined {
				v.SetNull(row)
			}
			if repeats {
				v.Offsets[row+1] = v.Offsets[row]
			}
		}
		if repeats && r <= p.element.repetition && d >= p.element.definition {
			if row < 0 || v.IsNull(row) {
				return errLevels
			}
			v.Offsets[row+1]++
		}
	}
	v.Len = row + 1 // Truncate would touch the children, which are filled later
	v.Valid = v.Valid[:min(len(v.Valid), column.Words(v.Len))]
	if repeats {
		v.Offsets = v.Offsets[:v.Len+1]
	}
	return nil
}

// appendValues appends the values and NULLs of some of a leaf's entries.
func (p place) appendValues(c *cursor, definition []int32) {
	rows, first := c.indexes[:0], c.value
	for _, d := range definition {
		if d == c.leaf.max.definition {
			rows = append(rows, int32(c.value))
			c.value++
		} else if d >= p.starts.definition {
			rows = append(rows, -1)
		}
	}
	if c.indexes = rows; len(rows) == c.value-first {
		p.vector.AppendRange(c.decoded, first, c.value)
	} else {
		p.vector.AppendRows(c.decoded, rows)
	}
}
