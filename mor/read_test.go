package mor

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// readAnyhow reads ranges and lists of rows of a column into one vector, and compares it with the source.
func readAnyhow(r *rand.Rand, f *File, id schema.ColumnID, source *column.Vector) error {
	got, want, n := column.New(source.Type), column.New(source.Type), source.Len
	for step, density := range []float64{0.002, 0.8, 0.1, 1.5} {
		o := Read{Cache: step == 2}
		from := r.IntN(n)
		to := from + r.IntN(n-from+1)
		if step == 0 {
			from, to = 0, n
		}
		var rows []int32
		for row := r.IntN(n); row < n; row++ {
			for chance := density; r.Float64() < chance; chance-- {
				rows = append(rows, int32(row))
			}
		}
		one := []int32{r.Int32N(int32(n))}
		if err := errors.Join(f.ReadRows(got, id, one, o), f.ReadRange(got, id, from, to, o), f.ReadRows(got, id, rows, o)); err != nil {
			return err
		}
		want.AppendRows(source, one)
		want.AppendRange(source, from, to)
		want.AppendRows(source, rows)
	}
	if d := difference(got, want); d != "" {
		return fmt.Errorf("column %d (%s) of %d rows: %s", id, source.Type, n, d)
	}
	return nil
}

func TestEveryTypeAndSpreadReadsBack(t *testing.T) {
	for _, vectors := range [][]*column.Vector{assortment(1), assortment(2), assortment(129), assortment(1025), bigAssortment()} {
		for name, kind := range kinds {
			t.Run(fmt.Sprint(name, "/", vectors[0].Len), func(t *testing.T) {
				l, r := newLake(t), rand.New(rand.NewPCG(1, uint64(kind)))
				ref := l.write(kind, vectors, 9001, 1)
				l.check(l.Verify(table, ref))
				for i, v := range vectors {
					l.check(readAnyhow(r, l.open(ref), schema.ColumnID(i+1), v))
				}
			})
		}
	}
}

func TestDeltasOfEveryWidthReadBack(t *testing.T) {
	l, r := newLake(t), rand.New(rand.NewPCG(3, 4))
	var vectors []*column.Vector
	for width := range 64 {
		for _, t := range []schema.Type{int32Type, int64Type} {
			vectors = append(vectors, integers(t, 3000, func(i int) int64 {
				if i < 200 { // these are all that the choice of encoding looks at
					return int64(i)
				}
				return int64(r.Uint64() >> width)
			}))
		}
	}
	f := l.open(l.write(manifest.Inline, vectors, 1000*1000))
	for i, v := range vectors {
		l.check(readAnyhow(r, f, schema.ColumnID(i+1), v))
	}
}

func TestConcurrentReadersShareATinyCache(t *testing.T) {
	l, vectors := newLake(t), assortment(1500)
	ref := l.write(manifest.Parquet, vectors, 1100)
	l.reopen(disk.OS{}, 200<<10)
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			r := rand.New(rand.NewPCG(seed, 0))
			for range 100 {
				at := r.IntN(len(vectors))
				f, err := l.Open(table, ref)
				if err == nil {
					err = readAnyhow(r, f, schema.ColumnID(at+1), vectors[at])
				}
				if err != nil {
					t.Error(err)
				}
				if at%10 == 0 {
					l.Forget(table, ref)
				}
			}
		})
	}
	readers.Wait()
}

func TestColumnsReadAsWiderAndNarrowerTypes(t *testing.T) {
	decimal := func(precision uint8) schema.Type { return schema.Type{Kind: schema.Decimal, Precision: precision} }
	for _, pair := range [][2]schema.Type{
		{int32Type, int64Type}, {schema.Of(schema.Float32), schema.Of(schema.Float64)}, {decimal(9), decimal(12)}, {decimal(12), decimal(30)},
	} {
		l, both := newLake(t), []*column.Vector{column.New(pair[0]), column.New(pair[1])}
		for _, v := range both {
			for i := range 2500 {
				appendValue(v, uint64(i))
				if i%5 == 0 {
					v.SetNull(i)
				}
			}
		}
		f, r := l.open(l.write(manifest.Parquet, both, 2000)), rand.New(rand.NewPCG(1, 1))
		l.check(readAnyhow(r, f, 1, both[1]))
		l.check(readAnyhow(r, f, 2, both[0]))
		if err := f.ReadRange(column.New(textType), 1, 0, 1, Read{}); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("reading %s as a string: %v", pair[0], err)
		}
	}
}

func TestAnAbsentColumnIsNull(t *testing.T) {
	l := newLake(t)
	f := l.open(l.write(manifest.Log, []*column.Vector{texts(10, func(int) string { return "x" })}, 10))
	got := column.New(int64Type)
	l.check(errors.Join(f.ReadRange(got, 9, 2, 6, Read{}), f.ReadRows(got, 9, []int32{1, 1}, Read{})))
	stats, err := f.Stats(9, 0, 10)
	l.check(err)
	if got.Len != 6 || got.Nulls() != 6 || f.Has(9) || !f.Has(1) || stats.Nulls != 10 {
		t.Errorf("got %d rows, %d NULL, and %+v", got.Len, got.Nulls(), stats)
	}
	if err := f.ReadRange(got, 1, 5, 11, Read{}); !errors.Is(err, fault.ErrCorrupt) {
		t.Errorf("reading past the end: %v", err)
	}
}

func TestTheLargestValueReadsBack(t *testing.T) {
	l, r := newLake(t), rand.New(rand.NewPCG(1, 1))
	v := texts(200, func(i int) string { return letters(r, i%100/99*200_000) })
	v.AppendBytes(bytes.Repeat([]byte("0123456789abcdef"), limit.ValueBytes/16))
	v.AppendNulls(3)
	f := l.open(l.write(manifest.Parquet, []*column.Vector{v}, v.Len))
	got := column.New(textType)
	l.check(f.ReadRange(got, 1, 0, v.Len, Read{Cache: true}))
	if difference(got, v) != "" {
		t.Error(difference(got, v))
	}
	var fetched atomic.Int64
	l.check(f.ReadRows(got, 1, []int32{5, 150}, Read{Bytes: &fetched}))
	if fetched.Load() > 1000 {
		t.Errorf("two empty values beside large ones took %d bytes", fetched.Load())
	}
}

func TestALookupFetchesOnePageUntilItIsKept(t *testing.T) {
	l, vectors := newLake(t), videos(50_000)
	f := l.open(l.write(manifest.Parquet, vectors, 50_000, 1))
	for i, v := range vectors {
		var first, second atomic.Int64
		got, id := column.New(v.Type), schema.ColumnID(i+1)
		l.check(f.ReadRows(got, id, []int32{0}, Read{})) // loads the index and the dictionary
		l.check(f.ReadRows(got, id, []int32{30_000}, Read{Cache: true, Bytes: &first}))
		for range fetchesToCache - 1 {
			l.check(f.ReadRows(got, id, []int32{30_000}, Read{Cache: true}))
		}
		l.check(f.ReadRows(got, id, []int32{30_001}, Read{Cache: true, Bytes: &second}))
		if first.Load() == 0 || first.Load() > 17<<10 || second.Load() != 0 {
			t.Errorf("column %d: fetched %d bytes and then %d", id, first.Load(), second.Load())
		}
	}
}

func TestScatteredRowsOfManyColumnsAreTheSameOnceTheirPagesAreCached(t *testing.T) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			l, vectors, r := newLake(t), bigAssortment(), rand.New(rand.NewPCG(1, 2))
			f := l.open(l.write(kind, vectors, 9001, 1))
			absent := column.New(vectors[0].Type)
			absent.AppendNulls(vectors[0].Len)
			vectors = append(slices.Clone(vectors), absent)
			var ids []schema.ColumnID
			var got, want []*column.Vector
			for i, v := range vectors {
				ids, got, want = append(ids, schema.ColumnID(i+1)), append(got, column.New(v.Type)), append(want, column.New(v.Type))
			}
			for range 4 * fetchesToCache {
				var rows []int32
				for row := r.IntN(farApart); row < absent.Len; row += farApart + r.IntN(farApart) {
					rows = append(rows, int32(row))
				}
				l.check(f.ReadColumns(got, ids, rows, Read{Cache: true}))
				for i, v := range vectors {
					want[i].AppendRows(v, rows)
				}
			}
			for i := range got {
				if d := difference(got[i], want[i]); d != "" {
					t.Errorf("column %d (%s): %s", ids[i], got[i].Type, d)
				}
			}
		})
	}
}

func TestStatsBoundEveryValue(t *testing.T) {
	l, vectors := newLake(t), bigAssortment()
	f := l.open(l.write(manifest.Log, vectors, 5000))
	for i, v := range vectors {
		id := schema.ColumnID(i + 1)
		for _, span := range [][2]int{{0, v.Len}, {4990, 5010}} {
			s, err := f.Stats(id, span[0], span[1])
			l.check(err)
			var encoded []byte
			for row := span[0]; row < span[1]; row++ {
				if v.IsNull(row) {
					continue
				}
				if encoded = column.AppendOrdered(encoded[:0], v, row); bytes.Compare(encoded, s.Min) < 0 || len(s.Max) > 0 && bytes.Compare(encoded, s.Max) > 0 {
					t.Fatalf("column %d (%s): row %d is %x, outside [%x, %x]", id, v.Type, row, encoded, s.Min, s.Max)
				}
			}
			if span[0] == 0 && (s.Rows != v.Len || s.Nulls != v.Nulls()) {
				t.Errorf("column %d: %d rows and %d NULLs, want %d and %d", id, s.Rows, s.Nulls, v.Len, v.Nulls())
			}
		}
	}
	s, err := f.Stats(1, 1024, 1030)
	l.check(err)
	if !bytes.Equal(s.Min, column.AppendOrdered(nil, vectors[0], 1024)) || !bytes.Equal(s.Max, column.AppendOrdered(nil, vectors[0], 2047)) {
		t.Errorf("the bounds of one page of the key are [%x, %x]", s.Min, s.Max)
	}
}

func TestDecodedBytesFollowTheValues(t *testing.T) {
	l := newLake(t)
	v := texts(6000, func(i int) string { return fmt.Sprintf("%0*d", 10+i/3072*90, i) })
	f := l.open(l.write(manifest.Log, []*column.Vector{v}, 3072))
	for _, span := range [][2]int{{0, 6000}, {10, 20}, {3000, 4000}} {
		got, err := f.DecodedBytes(1, span[0], span[1])
		if want := int64(v.Offsets[span[1]]-v.Offsets[span[0]]) + int64(4*(span[1]-span[0])); err != nil || got != want {
			t.Errorf("rows %v: got %d, %v; want %d", span, got, err, want)
		}
	}
}

func TestSeekBracketsEveryRowOfAKey(t *testing.T) {
	l, r := newLake(t), rand.New(rand.NewPCG(5, 6))
	key := integers(int64Type, 5000, func(i int) int64 { return int64(2 * (min(i, 1000) + max(0, i-1700))) })
	f, keys := l.open(l.write(manifest.Log, []*column.Vector{key}, 777, 1)), column.Values[int64](key)
	for row := 0; row < key.Len; row += FenceRows {
		if fence, err := f.Fence(row); err != nil || !bytes.Equal(fence, column.AppendOrdered(nil, key, row)) {
			t.Fatalf("the fence at row %d is %x, %v", row, fence, err)
		}
	}
	for range 3000 {
		from := r.IntN(key.Len)
		to, sought := from+r.IntN(key.Len-from+1), []int64{r.Int64N(9000) - 5, 2000, keys[from&^255]}[r.IntN(3)]
		lo, hi, err := f.Seek(column.AppendOrdered(nil, integers(int64Type, 1, func(int) int64 { return sought }), 0), from, to)
		first, _ := slices.BinarySearch(keys[from:to], sought)
		end, _ := slices.BinarySearch(keys[from:to], sought+1)
		if err != nil || lo < from || lo > from+first || hi < from+end || hi > to || hi-lo > end-first+2*FenceRows {
			t.Fatalf("key %d in [%d, %d) is at [%d, %d); Seek gave [%d, %d), %v", sought, from, to, from+first, from+end, lo, hi, err)
		}
	}
}

// videos returns rows like those of the benchmark's workload, in key order.
func videos(n int) []*column.Vector {
	r, id := rand.New(rand.NewPCG(7, 8)), int64(0)
	vectors := []*column.Vector{
		integers(int64Type, n, func(int) int64 { id += 7919 * (1 + int64(4*r.ExpFloat64())); return id }),
		integers(int64Type, n, func(int) int64 { return 0 }),
		integers(int64Type, n, func(int) int64 { return r.Int64N(500_000) }),
	}
	for range 8 {
		vectors = append(vectors, integers(int64Type, n, func(int) int64 { return int64(math.Exp(7 + 2.5*r.NormFloat64())) }))
	}
	for range 4 {
		v := column.New(schema.Of(schema.Float64))
		for range n {
			v.AppendFloat(float64(r.IntN(10_001)) / 10_000)
		}
		vectors = append(vectors, v)
	}
	for _, choices := range []int{200, 40, 4} {
		vectors = append(vectors, texts(n, func(int) string { return fmt.Sprint("country-", r.IntN(choices)) }))
	}
	return append(vectors, texts(n, func(int) string { return letters(r, 32) }), texts(n, func(int) string { return letters(r, 16) }))
}
