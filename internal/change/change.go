// Package change describes what a stored row does to its key.
//
// Every stored row is a change, even in a base file, whose rows rebuild the folded state when they are
// applied to nothing. So one fold serves all files.
package change

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
)

// Columns that files hold beside a table's own.
const (
	// ShapeColumn (int32) is each row's index into its file's shapes. A file of one shape omits it.
	ShapeColumn schema.ColumnID = math.MaxInt32 - iota
	// CommitColumn (int64) is each row's commit, in a block that spans several.
	CommitColumn
	// TimeColumn (int64, Unix microseconds) is the time of each delete's commit, in a block that spans several.
	TimeColumn
	// BlockColumn (int32) is, in a locator, which of the blocks after it has each key's row.
	BlockColumn
)

// Hidden reports whether id is one of the columns above.
func Hidden(id schema.ColumnID) bool { return id >= BlockColumn }

// Shape is all of a change but its key and values. It is fixed when the change is written.
type Shape struct {
	Delete bool
	// Groups are those that an upsert touches, or that a delete is for.
	Groups schema.GroupSet
	// Columns are the non-key columns carried, ascending, all of them in Groups. Of a delete they are the
	// ordering columns for which it has a non-NULL value.
	Columns []schema.ColumnID
}

// Carries reports whether the change has a value, possibly NULL, for a non-key column.
func (s Shape) Carries(id schema.ColumnID) bool {
	_, ok := slices.BinarySearch(s.Columns, id)
	return ok
}

// LeavesDefault reports whether a change, applied to nothing, leaves a column with a default that is not NULL.
func (s Shape) LeavesDefault(c *schema.Column) bool {
	return c.Default.Set && !s.Delete && s.Groups.Has(c.Group) && !s.Carries(c.ID)
}

// Decides reports whether a change of some shape gives its key the same state whatever changes came before it.
func Decides(s *schema.Schema, shape Shape) bool {
	if all := s.AllGroups(); shape.Groups&all != all || s.OrderedGroups() != 0 {
		return false
	}
	replaced := 0
	for _, id := range shape.Columns {
		if c := s.ByID(id); c != nil && c.Aggregate == schema.Overwrite {
			replaced++
		}
	}
	return shape.Delete || replaced == len(s.Columns)-len(s.Key)
}

// Shapes numbers distinct shapes in the order they are first seen. The zero value is empty.
type Shapes struct {
	List    []Shape
	numbers map[string]int32
	key     []byte
}

// Number returns a shape's index in List, adding a copy of it if it is new.
func (t *Shapes) Number(s Shape) int32 {
	t.key = binary.LittleEndian.AppendUint64(t.key[:0], uint64(s.Groups))
	for _, id := range s.Columns {
		t.key = binary.LittleEndian.AppendUint32(t.key, uint32(id))
	}
	if s.Delete {
		t.key = append(t.key, 1)
	}
	n, ok := t.numbers[string(t.key)]
	if !ok {
		if t.numbers == nil {
			t.numbers = map[string]int32{}
		}
		n, s.Columns = int32(len(t.List)), slices.Clone(s.Columns)
		t.numbers[string(t.key)], t.List = n, append(t.List, s)
	}
	return n
}

// The names that a batch reserves. No table has a column of these names.
const (
	// OpField holds each row's Op as a string. NULL, "" or no such column means an upsert.
	OpField = "_op"
	// CommitField is ignored on input, so that changes can be written to another table.
	CommitField = "_commit"
	// CarriedField is binary: bit i (byte i/8, bit i%8) of a row's value says that the row carries the
	// batch's column i. NULL, or no such column, means that it carries all.
	CarriedField = "_carried"
)

// Op is what a row of a stream does.
type Op uint8

// The ops.
const (
	Insert Op = iota
	UpdateBefore
	UpdateAfter
	Delete
)

func (o Op) String() string { return [...]string{"+I", "-U", "+U", "-D"}[o] }

// ParseOp reads an op. Empty text is an insert.
func ParseOp(text string) (Op, bool) {
	for op := Insert; op <= Delete; op++ {
		if text == op.String() {
			return op, true
		}
	}
	return Insert, text == ""
}
