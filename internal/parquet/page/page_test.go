package page

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

func integers(t schema.Kind, value func(i int) int64) *column.Vector {
	v := column.New(schema.Of(t))
	for i := range 5000 {
		v.AppendInt(value(i))
	}
	return v
}

func texts(value func(i int) string) *column.Vector {
	v := column.New(schema.Of(schema.String))
	for i := range 5000 {
		v.AppendBytes([]byte(value(i)))
	}
	return v
}

func uuid(r *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), 0x8000+r.IntN(1<<14), r.Uint64()>>16)
}

func TestEachEncodingAndCodecIsChosenAndReadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		values   *column.Vector
		encoding Encoding
		codec    Codec
	}{
		"random integers": {integers(schema.Int64, func(int) int64 { return int64(r.Uint64()) }), Plain, Uncompressed},
		"rising integers": {integers(schema.Int32, func(i int) int64 { return int64(100*i + r.IntN(100)) }), Delta, Uncompressed},
		"few integers":    {integers(schema.Int64, func(int) int64 { return r.Int64N(5) << 50 }), Indexed, Uncompressed},
		"labels":          {texts(func(int) string { return fmt.Sprint("label-", r.IntN(9)) }), Indexed, Uncompressed},
		"hashes":          {texts(func(int) string { return fmt.Sprintf("%016x", r.Uint64()) }), DeltaLength, Huffman},
		"UUIDs":           {texts(func(int) string { return uuid(r) }), DeltaLength, Huffman},
		"URLs":            {texts(func(i int) string { return fmt.Sprint("https://example.com/videos/", i) }), DeltaLength, Snappy},
	} {
		t.Run(name, func(t *testing.T) {
			for _, nulls := range []int{0, 1500} {
				for range nulls {
					c.values.SetNull(r.IntN(c.values.Len))
				}
				var chunk Chunk
				new(Encoder).Encode(&chunk, c.values, Options{Effort: Small})
				if chunk.Encoding != c.encoding || chunk.Codec != c.codec {
					t.Errorf("got encoding %d and codec %d, want %d and %d", chunk.Encoding, chunk.Codec, c.encoding, c.codec)
				}
				checkPages(t, r, &chunk, c.values)
			}
		})
	}
}

// checkPages decodes a range and a list of rows of each page, as a scan and as a lookup would open it.
func checkPages(t *testing.T, r *rand.Rand, c *Chunk, v *column.Vector) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	stored := func(p *Placed) []byte { return slices.Clone(c.Data[p.Start:][:p.Size]) }
	p, d, first := Page{Type: v.Type}, new(Decoder), 0
	if c.Encoding == Indexed {
		var err error
		p.Dictionary, err = ReadDictionary(v.Type, &c.Dictionary.Header, stored(&c.Dictionary))
		check(err)
	}
	got, want := column.New(v.Type), column.New(v.Type)
	for _, placed := range c.Pages {
		p.Header = &placed.Header
		damaged := stored(&placed)
		damaged[r.IntN(len(damaged))]++
		if _, err := d.Open(p.Header, damaged); !errors.Is(err, ErrChecksum) {
			t.Errorf("a damaged page gives %v", err)
		}
		cached, err := d.OpenForCache(p.Header, v.Type, stored(&placed))
		check(err)
		opened, err := d.Open(p.Header, stored(&placed))
		check(err)
		for _, p.Body = range []*Body{&opened, &cached} {
			from, to := r.IntN(int(p.Rows)), int(p.Rows)
			rows := []int32{int32(first + from), int32(first + from), int32(first + to - 1)}
			check(d.Append(got, &p, Selection{From: from, To: to}))
			check(d.Append(got, &p, Selection{From: from, To: to, Rows: rows, Base: int32(first)}))
			want.AppendRange(v, first+from, first+to)
			want.AppendRows(v, rows)
		}
		if words := p.Nulls < p.Rows && Stored(v.Type).Width() <= 8; cached.HasWords() != words {
			t.Errorf("a cached page in encoding %d with %d NULLs: HasWords is %v", p.Encoding, p.Nulls, !words)
		}
		for row := 0; cached.HasWords() && row < int(p.Rows); row++ {
			cached.PrefetchWord(row)
			if word, valid := cached.Word(row); valid {
				cached.PrefetchValue(word, p.Dictionary)
				check(cached.AppendWord(got, word, p.Dictionary))
			} else {
				got.AppendNulls(1)
			}
			want.AppendRange(v, first+row, first+row+1)
		}
		first += int(p.Rows)
	}
	if first != v.Len || got.Len != want.Len {
		t.Fatalf("the pages have %d of %d rows, and gave %d for %d", first, v.Len, got.Len, want.Len)
	}
	for i := range want.Len {
		if !column.Same(got, i, want, i) {
			t.Fatalf("value %d differs", i)
		}
	}
}

func TestARowGroupIsEmittedInOrderUpToAnError(t *testing.T) {
	const columns, failing = 200, 150
	full := errors.New("the disk is full")
	var emitted []int32
	err := EncodeRowGroup(columns, 4, func(i int, e *Encoder, c *Chunk) error {
		v := column.New(schema.Of(schema.Int32))
		v.AppendNulls(i + 1)
		e.Encode(c, v, Options{})
		return nil
	}, func(i int, c *Chunk) error {
		if i == failing {
			return full
		}
		emitted = append(emitted, c.Pages[0].Rows)
		return nil
	})
	if !errors.Is(err, full) || !slices.Equal(emitted, column.AppendCount(nil, 1, failing)) {
		t.Errorf("got %v, after chunks of %v rows", err, emitted)
	}
}
