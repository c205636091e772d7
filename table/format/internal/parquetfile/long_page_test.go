package parquetfile_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"
)

// longValues have bytes that do not compress, runs, and repeats from near and far. Every tenth is nil.
func longValues(count, size int) [][]byte {
	source := rand.NewChaCha8([32]byte{})
	r, shared := rand.New(source), make([]byte, size/2)
	must(source.Read(shared))
	values := make([][]byte, count)
	for i := range values {
		if i%10 == 3 {
			continue
		}
		own := make([]byte, r.IntN(2000))
		must(source.Read(own))
		values[i] = bytes.Join([][]byte{shared[:r.IntN(99)], own, shared, own, bytes.Repeat(fmt.Append(nil, i%77), size/4)}, nil)
	}
	return values
}

// farSnappy repeats bytes from any distance, as the format allows and few writers do.
type farSnappy struct{ compress.Codec }

func (farSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst[:0], src), nil }

// parquetOfLongPage returns a file that has all the values in one page.
func parquetOfLongPage(values [][]byte, codec compress.Codec, e encoding.Encoding, version int) string {
	var out bytes.Buffer
	s := parquet.NewSchema("", parquet.Group{"c0": parquet.Optional(parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), e))})
	w := parquet.NewWriter(&out, s, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(1<<30),
		parquet.SkipPageBounds("c0"), parquet.DataPageStatistics(false))
	for _, value := range values {
		cell := parquet.NullValue().Level(0, 0, 0)
		if value != nil {
			cell = parquet.ByteArrayValue(value).Level(0, 1, 0)
		}
		must(w.WriteRows([]parquet.Row{{cell}}))
	}
	must(0, w.Close())
	return out.String()
}

func TestAPageOfLongValuesIsNotHeldInMemory(t *testing.T) {
	values := longValues(130, 96<<10)
	for _, c := range []struct {
		codec    compress.Codec
		encoding encoding.Encoding
		version  int
	}{
		{&parquet.Snappy, &parquet.RLEDictionary, 1}, {farSnappy{&parquet.Snappy}, &parquet.Plain, 2}, {&parquet.Lz4Raw, &parquet.Plain, 1},
		{&parquet.Zstd, &parquet.DeltaLengthByteArray, 2}, {&parquet.Gzip, &parquet.DeltaByteArray, 1}, {&parquet.Brotli, &parquet.Plain, 2},
		{&parquet.Uncompressed, &parquet.Plain, 2}, {&parquet.Uncompressed, &parquet.RLEDictionary, 1},
	} {
		t.Run(fmt.Sprint(c.codec, " ", c.encoding), func(t *testing.T) {
			input := parquetOfLongPage(values, c.codec, c.encoding, c.version)
			got, err := readValues(input)
			if err != nil || !slices.EqualFunc(got, values, func(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }) {
				t.Errorf("the values differ (%d of %d were read), or %v", len(got), len(values), err)
			}
			_, err = readValues(input[:9000] + "damage" + input[9006:])
			wantRefusal(t, err, "damaged")
		})
	}
	f := must(open(parquetOfLongPage(longValues(100, 1<<20), &parquet.Snappy, &parquet.RLEDictionary, 1)))
	defer f.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(f.Next(oneColumn))
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 40<<20 {
		t.Errorf("the first batch of a page of 90 MiB took %d MiB", taken>>20)
	}
}

func TestALongPageNeedsATemporaryFolder(t *testing.T) {
	input := parquetOfLongPage(longValues(12, 1<<20), &parquet.Snappy, &parquet.Plain, 1)
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	if _, err := readValues(input); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
}
