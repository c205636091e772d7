// Package columntest makes random nested types and values, for tests.
package columntest

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

var leaves = []schema.Type{
	schema.Of(schema.Int32), schema.Of(schema.Int64), schema.Of(schema.String), schema.Of(schema.Date), schema.Of(schema.Bool),
	schema.Of(schema.Binary), schema.Of(schema.TimestampTZ), schema.Of(schema.Timestamp),
	{Kind: schema.Decimal, Precision: 9, Scale: 2}, {Kind: schema.Decimal, Precision: 30, Scale: 4},
	schema.Of(schema.Float32), schema.Of(schema.Float64), schema.Of(schema.JSON), schema.Of(schema.Time), schema.Of(schema.UUID),
}

// keyTypes is how many of the first leaves are used as the keys of maps.
const keyTypes = 4

// Nested returns a list, a struct or a map that is at most so many levels deep.
func Nested(r *rand.Rand, depth int) schema.Type {
	inner := func() schema.Type {
		if depth > 1 && r.IntN(2) == 0 {
			return Nested(r, depth-1)
		}
		return leaves[r.IntN(len(leaves))]
	}
	switch r.IntN(3) {
	case 0:
		return must(schema.ListOf(inner()))
	case 1:
		return must(schema.MapOf(leaves[r.IntN(keyTypes)], inner()))
	}
	fields := make([]schema.Field, 1+r.IntN(3))
	for i := range fields {
		fields[i] = schema.Field{Name: []string{"a", "b_2", "c d"}[i], Type: inner()}
	}
	return must(schema.StructOf(fields))
}

// Parse returns the type that a text names, which must be one.
func Parse(text string) schema.Type { return must(schema.ParseType(text)) }

func must(t schema.Type, err error) schema.Type {
	if err != nil {
		panic(err)
	}
	return t
}

// Vector returns random rows. How many are NULL, how long lists are and how often values repeat differ from call to call.
func Vector(r *rand.Rand, t schema.Type, rows int) *column.Vector {
	g := generator{r, []float64{0, 0.02, 0.25, 0.7}[r.IntN(4)], []int{2, 3, 6}[r.IntN(3)], []int{3, 200, 1 << 20}[r.IntN(3)]}
	v := column.New(t)
	for range rows {
		g.append(v)
	}
	return v
}

type generator struct {
	*rand.Rand
	nulls             float64
	lengths, distinct int
}

func (g generator) append(v *column.Vector) {
	if g.Float64() < g.nulls {
		v.AppendNulls(1)
		return
	}
	switch v.Type.Kind {
	case schema.Struct:
		for _, child := range v.Children {
			g.append(child)
		}
	case schema.List, schema.Map:
		for key, n := g.IntN(g.distinct), g.IntN(g.lengths); n > 0; key, n = key+1, n-1 {
			if v.Type.Kind == schema.Map {
				appendLeaf(v.Children[0], key)
			}
			g.append(v.Children[len(v.Children)-1])
		}
	default:
		appendLeaf(v, g.IntN(g.distinct))
		return
	}
	v.AppendNested()
}

// appendLeaf appends the n'th value of a type.
func appendLeaf(v *column.Vector, n int) {
	switch t := v.Type; {
	case t.Kind == schema.Bool:
		column.Append(v, n%2 == 0)
	case t.IsInteger():
		v.AppendInt(int64(n))
	case t.IsFloat() && n%50 == 7:
		v.AppendFloat(math.NaN())
	case t.IsFloat():
		v.AppendFloat(float64(n-1) / 4)
	case t.Width() == 16:
		column.Append(v, column.Int128{Lo: uint64(n - 1), Hi: int64(n-1) >> 63})
	case t.Kind == schema.JSON:
		v.AppendBytes(fmt.Appendf(nil, `{"n":[%d]}`, n))
	case n == 0:
		v.AppendBytes(nil)
	default:
		v.AppendBytes(fmt.Appendf(nil, `é"%d`, n))
	}
}
