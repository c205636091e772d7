package mor

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

const table = manifest.TableID(7)

var (
	kinds     = map[string]manifest.FileKind{"parquet": manifest.Parquet, "log": manifest.Log, "inline": manifest.Inline}
	oneShape  = []change.Shape{{Groups: 1}}
	int32Type = schema.Of(schema.Int32)
	int64Type = schema.Of(schema.Int64)
	textType  = schema.Of(schema.String)
)

// lake is a folder of files, and the inline files that a timeline would keep.
type lake struct {
	testing.TB
	*Store
	dir    string
	inline sync.Map
	next   uint64
}

func newLake(t testing.TB) *lake {
	l := &lake{TB: t, dir: t.TempDir()}
	l.reopen(disk.OS{}, 0)
	t.Cleanup(func() { l.check(l.Close()) })
	return l
}

// reopen starts on a store with empty caches.
func (l *lake) reopen(fs disk.FS, memory int64) {
	if l.Store != nil {
		l.check(l.Close())
	}
	l.Store = NewStore(Options{FS: fs, Lake: l.dir, Memory: memory, Inline: func(_ manifest.TableID, id manifest.FileID) ([]byte, error) {
		data, _ := l.inline.Load(id)
		return data.([]byte), nil
	}})
}

func (l *lake) check(err error) {
	if err != nil {
		l.Helper()
		l.Fatal(err)
	}
}

func (l *lake) newID() manifest.FileID {
	l.next++
	return manifest.FileID{Session: 1, N: l.next}
}

// describe returns the options for a file whose columns have the ids 1, 2, ... and the types of the vectors.
func (l *lake) describe(kind manifest.FileKind, vectors []*column.Vector, key ...schema.ColumnID) WriterOptions {
	o := WriterOptions{Table: table, ID: l.newID(), Kind: kind, Key: key, Sorted: true, Threads: 2}
	for i, v := range vectors {
		o.Columns = append(o.Columns, Column{schema.ColumnID(i + 1), fmt.Sprint("c", i+1), v.Type})
	}
	return o
}

func (l *lake) tryWrite(o WriterOptions, vectors []*column.Vector, rowGroupRows int) (manifest.File, error) {
	w, err := l.Create(o)
	if err != nil {
		return manifest.File{}, err
	}
	defer w.Abort()
	for from := 0; from < vectors[0].Len; from += rowGroupRows {
		to := min(vectors[0].Len, from+rowGroupRows)
		err := w.Append(to-from, oneShape, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			if to-from == vectors[0].Len {
				return vectors[id-1], nil
			}
			dst.AppendRange(vectors[id-1], from, to)
			return dst, nil
		})
		if err != nil {
			return manifest.File{}, err
		}
	}
	ref, inline, err := w.Finish()
	if inline != nil {
		l.inline.Store(ref.ID, inline)
	}
	return ref, err
}

func (l *lake) write(kind manifest.FileKind, vectors []*column.Vector, rowGroupRows int, key ...schema.ColumnID) manifest.File {
	l.Helper()
	ref, err := l.tryWrite(l.describe(kind, vectors, key...), vectors, rowGroupRows)
	l.check(err)
	return ref
}

func (l *lake) open(ref manifest.File) *File {
	l.Helper()
	f, err := l.Open(table, ref)
	l.check(err)
	return f
}

func integers(t schema.Type, n int, value func(i int) int64) *column.Vector {
	v := column.New(t)
	for i := range n {
		v.AppendInt(value(i))
	}
	return v
}

func texts(n int, value func(i int) string) *column.Vector {
	v := column.New(textType)
	for i := range n {
		v.AppendBytes([]byte(value(i)))
	}
	return v
}

func letters(r *rand.Rand, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = byte('a' + r.IntN(26))
	}
	return string(text)
}

func allTypes() []schema.Type {
	var types []schema.Type
	for k := schema.Bool; k <= schema.JSON; k++ {
		if k != schema.Decimal {
			types = append(types, schema.Of(k))
		}
	}
	for _, precision := range []uint8{9, 18, 19, 38} {
		types = append(types, schema.Type{Kind: schema.Decimal, Precision: precision, Scale: 2})
	}
	return types
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func toInt128(x *big.Int) column.Int128 {
	low := new(big.Int).And(x, new(big.Int).SetUint64(math.MaxUint64))
	return column.Int128{Lo: low.Uint64(), Hi: new(big.Int).Rsh(x, 64).Int64()}
}

// appendValue appends a value that only the seed decides. Small seeds give values near each other.
func appendValue(v *column.Vector, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 1))
	small := seed < 1<<32
	switch t := v.Type; {
	case t.Kind == schema.Bool:
		column.Append(v, seed%3 == 0)
	case t.IsInteger() && small:
		v.AppendInt(int64(int32(seed)) - 100)
	case t.Kind == schema.Date:
		v.AppendInt(r.Int64N(200_000) - 100_000)
	case t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ:
		v.AppendInt(r.Int64N(1<<53) - 1<<52)
	case t.IsInteger():
		v.AppendInt([]int64{int64(seed), int64(seed), math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32}[r.IntN(6)])
	case t.IsFloat() && small:
		v.AppendFloat(float64(seed)/8 - 3)
	case t.IsFloat():
		v.AppendFloat([]float64{r.NormFloat64(), r.NormFloat64(), math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1)}[r.IntN(7)])
	case t.Kind == schema.Decimal:
		x := big.NewInt(int64(seed%1e9) - 100)
		if !small {
			x.Exp(big.NewInt(10), big.NewInt(int64(t.Precision)), nil).Sub(x, big.NewInt(1+r.Int64N(1e9))).Mul(x, big.NewInt(int64(seed&2)-1))
		}
		column.Append(v, toInt128(x))
	case t.Kind == schema.JSON:
		v.AppendBytes(fmt.Appendf(nil, `{"user":{"name":"someone","id":%d}}`, seed))
	case small:
		v.AppendBytes(fmt.Appendf(nil, "%06d", seed))
	case t.Kind == schema.Binary:
		v.AppendBytes([]byte(strings.Repeat("\xff", r.IntN(80)) + strings.Repeat("\x00", r.IntN(3)) + letters(r, r.IntN(4))))
	default:
		v.AppendBytes([]byte(letters(r, r.IntN(70)) + strings.Repeat("é世", r.IntN(8)/6)))
	}
}

// assortment returns a column of each type for each way that values and NULLs can be spread. The first is a key.
func assortment(n int) []*column.Vector {
	r := rand.New(rand.NewPCG(uint64(n), 2))
	never := func(int) bool { return false }
	half := func(int) bool { return r.IntN(2) == 0 }
	few := func(int) uint64 { return 1<<40 + r.Uint64N(13)*0x9e3779b97f4a7c1 }
	spreads := []struct {
		seed func(i int) uint64
		null func(i int) bool
	}{
		{func(int) uint64 { return 5 }, never},
		{func(i int) uint64 { return uint64(3 * i) }, never},
		{func(int) uint64 { return r.Uint64N(1 << 19) }, half},
		{func(int) uint64 { return r.Uint64() }, never},
		{func(int) uint64 { return r.Uint64() }, func(i int) bool { return i%1100 != 7 }},
		{few, never},
		{few, half},
		{func(i int) uint64 { return 1<<40 + uint64(i/4500) }, func(i int) bool { return i > 300 && i < 8500 }},
		{few, func(int) bool { return true }},
	}
	vectors := []*column.Vector{integers(int64Type, n, func(i int) int64 { return int64(7*i + i%3) })}
	for _, t := range allTypes() {
		for _, spread := range spreads {
			v := column.New(t)
			for i := range n {
				appendValue(v, spread.seed(i))
				if spread.null(i) {
					v.SetNull(i) // and the value stays in its slot, as it may in a borrowed array
				}
			}
			vectors = append(vectors, v)
		}
	}
	return vectors
}

var bigAssortment = sync.OnceValue(func() []*column.Vector { return assortment(10_007) })

// difference describes the first place where two vectors differ, or is empty.
func difference(got, want *column.Vector) string {
	if got.Len != want.Len {
		return fmt.Sprintf("got %d rows, want %d", got.Len, want.Len)
	}
	if got.Type.Width() == 0 && !got.Type.IsNested() && int(got.Offsets[got.Len]) != len(got.Data) {
		return "the last offset is not the end of the data"
	}
	for i := range got.Len {
		if !column.Same(got, i, want, i) {
			return fmt.Sprintf("row %d: got %.200s, want %.200s", i, text.AppendJSON(nil, got, i), text.AppendJSON(nil, want, i))
		}
	}
	return ""
}
