package write

import (
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// changes are checked rows, by column: those of one batch, whose memory they may borrow, or a run collected
// from several.
type changes struct {
	rows     int
	ids      []schema.ColumnID // ascending
	vectors  []*column.Vector
	borrowed bool

	shapes      change.Shapes
	shapeBytes  int     // roughly what shapes takes, which matters when hardly two rows share one
	shapeOf     []int32 // each row's index into shapes; empty while there is only one
	partitionOf []int32 // each row's index into the writer's partitions; empty if the table has none
}

// vector returns a column's values, or nil if no row has any.
func (c *changes) vector(id schema.ColumnID) *column.Vector {
	if at, ok := slices.BinarySearch(c.ids, id); ok {
		return c.vectors[at]
	}
	return nil
}

// pick returns the vectors of some columns, with NULLs or defaults where rows do not carry them.
func (c *changes) pick(s *schema.Schema, ids []schema.ColumnID) []*column.Vector {
	picked := make([]*column.Vector, len(ids))
	for i, id := range ids {
		switch of, carried := s.ByID(id), c.vector(id); {
		case c.leavesDefault(of):
			picked[i] = column.New(of.Type)
			c.appendWithDefault(picked[i], carried, of, column.AppendCount(nil, 0, c.rows))
		case carried == nil:
			picked[i] = column.New(of.Type)
			picked[i].AppendNulls(c.rows)
		default:
			picked[i] = carried
		}
	}
	return picked
}

// leavesDefault reports whether some row must be stored with a column's default.
func (c *changes) leavesDefault(of *schema.Column) bool {
	return of.Default.Set && slices.ContainsFunc(c.shapes.List, func(s change.Shape) bool { return s.LeavesDefault(of) })
}

// appendWithDefault appends some rows of a column to dst, with its default in those that leave that. carried has the values of
// all rows, or is nil if none carries any.
func (c *changes) appendWithDefault(dst, carried *column.Vector, of *schema.Column, rows []int32) {
	values := text.DefaultValue(of.Default, dst.Type) // and then those that are carried
	defer values.Free()
	leaves := make([]bool, len(c.shapes.List))
	for i, s := range c.shapes.List {
		leaves[i] = s.LeavesDefault(of)
	}
	if carried != nil {
		values.AppendRows(carried, rows)
	}
	picks := make([]int32, len(rows))
	for i, row := range rows {
		switch {
		case leaves[c.shapeIndex(int(row))]:
		case carried == nil:
			picks[i] = absent
		default:
			picks[i] = int32(1 + i)
		}
	}
	dst.AppendRows(values, picks)
}

// shapeIndex returns a row's index into c.shapes.
func (c *changes) shapeIndex(row int) int32 {
	if len(c.shapeOf) == 0 {
		return 0
	}
	return c.shapeOf[row]
}

// size is the bytes that the rows take.
func (c *changes) size() int {
	size := c.shapeBytes + 4*(len(c.shapeOf)+len(c.partitionOf))
	for _, v := range c.vectors {
		size += v.Size()
	}
	return size
}

// add copies rows of src to the end of c: those listed, or all if there is no list.
func (c *changes) add(src *changes, rows []int32) {
	n := len(rows)
	if rows == nil {
		n = src.rows
	}
	if n == 0 {
		return
	}
	for i, id := range src.ids {
		dst, from := c.align(id, src.vectors[i])
		if rows == nil {
			dst.AppendRange(from, 0, n)
		} else {
			dst.AppendRows(from, rows)
		}
	}
	for _, v := range c.vectors {
		v.AppendNulls(c.rows + n - v.Len)
	}
	c.addShapes(src, rows, n)
	if rows == nil || len(src.partitionOf) == 0 {
		c.partitionOf = append(c.partitionOf, src.partitionOf...)
	} else {
		for _, row := range rows {
			c.partitionOf = append(c.partitionOf, src.partitionOf[row])
		}
	}
	c.rows += n
}

// align returns c's vector for a column, making it if need be, and src in the same type. The types differ only
// if the writer widened the column, or gave it fields, in between.
func (c *changes) align(id schema.ColumnID, src *column.Vector) (dst, from *column.Vector) {
	at, ok := slices.BinarySearch(c.ids, id)
	if !ok {
		v := column.Get(src.Type)
		v.AppendNulls(c.rows)
		c.ids, c.vectors = slices.Insert(c.ids, at, id), slices.Insert(c.vectors, at, v)
	}
	both := c.vectors[at].Type.Union(src.Type)
	if c.vectors[at].Type != both {
		c.vectors[at] = converted(c.vectors[at], both)
	}
	if src.Type != both {
		src = converted(src, both)
	}
	return c.vectors[at], src
}

func converted(src *column.Vector, t schema.Type) *column.Vector {
	v := column.New(t)
	v.AppendConverted(src)
	return v
}

// addShapes adds the shapes of n rows. It leaves out those that none of them has.
func (c *changes) addShapes(src *changes, rows []int32, n int) {
	if len(src.shapeOf) == 0 {
		number := c.number(src.shapes.List[0])
		if len(c.shapes.List) > 1 {
			for i, to := 0, c.extendShapes(n); i < n; i++ {
				to[i] = number
			}
		}
		return
	}
	numbers := slices.Repeat([]int32{absent}, len(src.shapes.List))
	for i, to := 0, c.extendShapes(n); i < n; i++ {
		shape := src.shapeOf[i]
		if rows != nil {
			shape = src.shapeOf[rows[i]]
		}
		if numbers[shape] == absent {
			numbers[shape] = c.number(src.shapes.List[shape])
		}
		to[i] = numbers[shape]
	}
	if len(c.shapes.List) == 1 {
		c.shapeOf = c.shapeOf[:0]
	}
}

// extendShapes gives shapeOf an entry for every row, and returns the entries of n more rows.
func (c *changes) extendShapes(n int) []int32 {
	c.shapeOf = append(c.shapeOf, make([]int32, c.rows+n-len(c.shapeOf))...)
	return c.shapeOf[c.rows:]
}

func (c *changes) number(s change.Shape) int32 {
	known := len(c.shapes.List)
	n := c.shapes.Number(s)
	if int(n) == known && known > 0 {
		c.shapeBytes += 128 + 8*len(s.Columns)
	}
	return n
}

// reserve makes room for the run to grow to the given multiple of its size.
func (c *changes) reserve(times float64) {
	for _, v := range c.vectors {
		reserveTimes(v, times)
	}
}

func reserveTimes(v *column.Vector, times float64) {
	v.Reserve(int(float64(v.Len)*(times-1)), int(float64(len(v.Data))*(times-1)))
	for _, child := range v.Children {
		reserveTimes(child, times)
	}
}

// empty drops the rows and keeps their memory.
func (c *changes) empty() {
	for _, v := range c.vectors {
		v.Reset(v.Type)
	}
	*c = changes{ids: c.ids, vectors: c.vectors, shapeOf: c.shapeOf[:0], partitionOf: c.partitionOf[:0]}
}

// free drops the rows and offers their memory for reuse.
func (c *changes) free() {
	for i := 0; !c.borrowed && i < len(c.vectors); i++ {
		c.vectors[i].Free()
	}
	*c = changes{}
}
