package mor

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/column/columntest"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// withIDs numbers a type's fields in the order of its text, from first on.
func withIDs(t schema.Type, first schema.ColumnID) schema.Type {
	return t.Renumber(func(schema.ColumnID) schema.ColumnID {
		first++
		return first - 1
	})
}

func numbered(name string) schema.Type { return withIDs(columntest.Parse(name), 100) }

func parsed(t testing.TB, typ schema.Type, rows ...string) *column.Vector {
	v := column.New(typ)
	for _, row := range rows {
		if err := text.Parse(v, []byte(row), text.Options{}); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

func TestRandomNestedColumnsReadBack(t *testing.T) {
	for name, kind := range kinds {
		for _, rows := range []int{1, 65, 6000} {
			t.Run(fmt.Sprint(name, "/", rows), func(t *testing.T) {
				l, r := newLake(t), rand.New(rand.NewPCG(uint64(rows), uint64(kind)))
				vectors := []*column.Vector{integers(int64Type, rows, func(i int) int64 { return int64(i) })}
				for i := range 30 {
					vectors = append(vectors, columntest.Vector(r, withIDs(columntest.Nested(r, 4), schema.ColumnID(1000*(i+1))), rows))
				}
				ref := l.write(kind, vectors, 5000, 1)
				l.check(l.Verify(table, ref))
				for range fetchesToCache + 1 {
					for i, v := range vectors {
						l.check(readAnyhow(r, l.open(ref), schema.ColumnID(i+1), v))
					}
				}
			})
		}
	}
}

func TestARowMayBeFarLongerThanAPage(t *testing.T) {
	for _, element := range []string{"int32", "int64", "string", "bool", "float64", "decimal(30,2)"} {
		for _, distinct := range []int{2, 1 << 30} {
			var long []string
			for i := range 50_000 {
				if value := i * 7 % distinct; element == "bool" || i%9 == 0 {
					long = append(long, []string{"null", "1"}[i%2])
				} else {
					long = append(long, fmt.Sprint(value))
				}
			}
			huge := "[" + strings.Join(long, ",") + "]"
			v := parsed(t, numbered("list<"+element+">"), "[1]", huge, "null", "[]", huge, "[null]", "[0]")
			l := newLake(t)
			ref := l.write(manifest.Parquet, []*column.Vector{v}, 100)
			l.check(l.Verify(table, ref))
			for range fetchesToCache + 1 {
				l.check(readAnyhow(seeded(), l.open(ref), 1, v))
			}
			if size, err := l.open(ref).DecodedBytes(1, 1, 2); err != nil || size < int64(v.RangeSize(1, 2)) {
				t.Errorf("a long list of %s is taken for %d bytes (%v)", element, size, err)
			}
			if size, err := l.open(ref).DecodedBytes(1, 2, 4); err != nil || size > 100 {
				t.Errorf("its neighbours are taken for %d bytes (%v)", size, err)
			}
		}
	}
}

func TestTheDeepestTypeReadsBack(t *testing.T) {
	v := parsed(t, numbered("int32"+strings.Repeat("[]", 30)), strings.Repeat("[", 30)+"1,null"+strings.Repeat("]", 29)+",[],null]", "[]")
	l := newLake(t)
	l.check(readAnyhow(seeded(), l.open(l.write(manifest.Parquet, []*column.Vector{v}, 100)), 1, v))
}

func TestFieldsAreReadByID(t *testing.T) {
	stored := numbered("struct<name string, geo struct<lat float32>, items list<struct<qty int32>>>") // ids 100 to 105
	l := newLake(t)
	f := l.open(l.write(manifest.Parquet, []*column.Vector{parsed(t, stored,
		`{"name":"x","geo":{"lat":1.5},"items":[{"qty":2},null]}`, "null", `{"geo":{},"items":[]}`, "{}")}, 100))
	as := func(name string, ids ...schema.ColumnID) schema.Type {
		return columntest.Parse(name).Renumber(func(schema.ColumnID) (id schema.ColumnID) {
			id, ids = ids[0], ids[1:]
			return id
		})
	}
	for _, c := range []struct {
		id   schema.ColumnID
		typ  schema.Type
		want []string
	}{
		{102, as("float64"), []string{"1.5", "", "", ""}},
		{101, as("struct<y float64>", 102), []string{`{"y":1.5}`, "", "{}", ""}},
		{1, as("struct<name string>", 200), []string{"{}", "", "{}", "{}"}},
		{1, as("struct<new bool, items list<struct<n int32>>>", 200, 103, 104, 201), []string{`{"items":[{},null]}`, "", `{"items":[]}`, "{}"}},
		{200, as("list<bool>", 201), []string{"", "", "", ""}},
	} {
		got, want := column.New(c.typ), column.New(c.typ)
		for _, row := range c.want {
			if row == "" {
				want.AppendNulls(1)
			} else {
				want.AppendRange(parsed(t, c.typ, row), 0, 1)
			}
		}
		l.check(f.ReadRange(got, c.id, 0, 4, Read{}))
		if d := difference(got, want); d != "" {
			t.Errorf("%d as %s: %s", c.id, c.typ, d)
		}
	}
	if err := f.ReadRange(column.New(int32Type), 105, 0, 4, Read{}); err == nil {
		t.Error("a field inside a list was read as a column")
	}
}

func TestOneFieldCostsOnlyItsOwnBytes(t *testing.T) {
	r, v := seeded(), column.New(numbered("struct<text string, n int64>"))
	for i := range 20_000 {
		v.Children[0].AppendBytes([]byte(letters(r, 100)))
		v.Children[1].AppendInt(int64(i))
		v.AppendNested()
	}
	l := newLake(t)
	ref := l.write(manifest.Parquet, []*column.Vector{v}, v.Len)
	var bytes atomic.Int64
	l.check(l.open(ref).ReadRange(column.New(int64Type), 101, 0, v.Len, Read{Bytes: &bytes}))
	if bytes.Load() > ref.Size/100 {
		t.Errorf("read %d of %d bytes", bytes.Load(), ref.Size)
	}
}
