package column_test

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

func random(r *rand.Rand, t schema.Type, n int) *column.Vector {
	v, nulls := column.New(t), r.IntN(3)
	for range n {
		switch small := r.Int64N(7) - 3; {
		case r.IntN(4) < nulls:
			v.AppendNulls(1)
		case t.IsInteger():
			v.AppendInt(small << r.IntN(29))
		case t.IsFloat():
			v.AppendFloat([]float64{math.Inf(-1), -1.5, math.Copysign(0, -1), 0, 0.25, math.Inf(1), math.NaN()}[small+3])
		case t.Kind == schema.Decimal:
			column.Append(v, column.Int128{Hi: small, Lo: r.Uint64() << r.IntN(65)})
		case t.Kind == schema.Bool:
			column.Append(v, small > 0)
		default:
			v.AppendBytes(bytes.Repeat([]byte{byte(small)}, r.IntN(1+r.IntN(50))))
		}
	}
	return v
}

// forEachType runs a check on random vectors of every type.
func forEachType(t *testing.T, check func(t *testing.T, r *rand.Rand, v *column.Vector)) {
	for kind := schema.Bool; kind <= schema.JSON; kind++ {
		typ := schema.Of(kind)
		if kind == schema.Decimal {
			typ.Precision = schema.MaxPrecision
		}
		t.Run(typ.String(), func(t *testing.T) {
			for seed := range uint64(20) {
				r := rand.New(rand.NewPCG(seed, 0))
				check(t, r, random(r, typ, 1+r.IntN(1500)))
			}
		})
	}
}

func wantRows(t *testing.T, got, src *column.Vector, rows []int32) {
	t.Helper()
	if got.Len != len(rows) {
		t.Fatalf("got %d rows, want %d", got.Len, len(rows))
	}
	for i, row := range rows {
		if row < 0 && !got.IsNull(i) || row >= 0 && !column.Same(got, i, src, int(row)) {
			t.Fatalf("row %d is not the source's row %d", i, row)
		}
	}
}

func TestRowsAreAppendedAndKept(t *testing.T) {
	forEachType(t, func(t *testing.T, r *rand.Rand, v *column.Vector) {
		got := column.Get(v.Type)
		defer got.Free()
		var rows, kept, keptRows []int32
		for range 3 {
			from, first := r.IntN(v.Len), len(rows)
			for range r.IntN(2000) {
				rows = append(rows, int32(r.IntN(v.Len+1)-1))
			}
			got.AppendRows(v, rows[first:])
			got.AppendRange(v, from, v.Len)
			for ; from < v.Len; from++ {
				rows = append(rows, int32(from))
			}
		}
		wantRows(t, got, v, rows)
		for i, row := range rows {
			if r.IntN(4) > 0 {
				kept, keptRows = append(kept, int32(i)), append(keptRows, row)
			}
		}
		got.Keep(kept)
		wantRows(t, got, v, keptRows)
	})
}

func TestOrderedEncodingSortsAndDecodes(t *testing.T) {
	forEachType(t, func(t *testing.T, _ *rand.Rand, v *column.Vector) {
		decoded := column.New(v.Type)
		for i := range v.Len {
			encoded := column.AppendOrderedOrNull(nil, v, i)
			if rest, ok := decoded.DecodeOrderedOrNull(encoded); !ok || len(rest) > 0 || decoded.IsNull(i) != v.IsNull(i) {
				t.Fatalf("%x does not decode", encoded)
			}
			if v.IsNull(i) || v.IsNull(i/2) {
				continue
			}
			got, want := bytes.Compare(encoded, column.AppendOrderedOrNull(nil, v, i/2)), column.Compare(decoded, i, v, i/2)
			if cmp.Compare(got, 0) != want {
				t.Fatalf("rows %d and %d compare as %d, but their encodings as %d", i, i/2, want, got)
			}
		}
	})
}

func TestArrowRoundTripAtAnOffset(t *testing.T) {
	forEachType(t, func(t *testing.T, r *rand.Rand, v *column.Vector) {
		owned, from := column.Get(v.Type), r.IntN(v.Len)
		owned.AppendRange(v, 0, v.Len)
		whole := owned.ToArrow(v.Type.Arrow())
		defer whole.Release()
		part := array.NewSlice(whole, int64(from), int64(v.Len))
		defer part.Release()
		var rows []int32
		for ; from < v.Len; from++ {
			rows = append(rows, int32(from))
		}
		wantRows(t, column.Borrow(part, v.Type), v, rows)
	})
}

func TestStringsOutliveTheirArray(t *testing.T) {
	text := schema.Of(schema.String)
	v := column.Get(text)
	v.AppendBytes([]byte("kept"))
	a := v.ToArrow(text.Arrow())
	kept := a.(*array.String).Value(0)
	a.Release()
	column.Get(text).AppendBytes([]byte("next"))
	if kept != "kept" {
		t.Errorf("a released array's string changed to %q", kept)
	}
}

func TestABitmapListsItsRowsAtAnyDensity(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		from, density, shift := r.IntN(200), r.Float64(), r.IntN(300)-200
		to, b := from+r.IntN(800), column.NewBitmap(1000)
		want := []int32{-7}
		for i := range 1000 {
			if r.Float64() < density {
				b.Set(i)
				if from <= i && i < to {
					want = append(want, int32(i+shift))
				}
			}
		}
		if got := b.AppendRows([]int32{-7}, from, to, shift); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestAnArrayHoldsNothingButItsValues(t *testing.T) {
	forEachType(t, func(t *testing.T, r *rand.Rand, src *column.Vector) {
		// The same rows twice: made NULL over their values, and appended as NULLs.
		dirty, rows := column.New(src.Type), column.AppendCount(nil, 0, src.Len)
		dirty.AppendRows(src, rows)
		dirty.AppendRows(src, rows)
		for i, from := 0, r.IntN(src.Len); i < src.Len; i++ {
			if i >= from && i < from+200 || r.IntN(5) == 0 || src.IsNull(i) {
				dirty.SetNull(i)
				rows[i] = -1
			}
		}
		dirty.Truncate(src.Len)
		clean, valid := column.New(src.Type), column.NewBitmap(src.Len)
		clean.AppendRows(src, rows)
		for i, row := range rows {
			if row >= 0 {
				valid.Set(i)
			}
		}
		clean.Valid = nil
		want, before := clean.View(src.Type.Arrow()).Data().Buffers(), bytes.Clone(dirty.Data)
		view := dirty.View(src.Type.Arrow())
		if !bytes.Equal(dirty.Data, before) {
			t.Error("View changed the vector")
		}
		for _, a := range []arrow.Array{view, dirty.ToArrow(src.Type.Arrow())} {
			got := a.Data().Buffers()
			if !bytes.Equal(got[0].Bytes(), arrow.GetBytes(valid)) {
				t.Error("the validity has other bits than those of the rows")
			}
			for i := 1; i < len(got); i++ {
				if !bytes.Equal(got[i].Bytes(), want[i].Bytes()) {
					t.Errorf("buffer %d has bytes of values that are not in the array", i)
				}
			}
		}
	})
}
