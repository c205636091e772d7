package parquetfile

import (
	"bufio"
	"bytes"
	"io"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/tarnlake/tarn/table/format/internal/source"
)

// streamed returns what a block of some claimed size is streamed to, or false if it is refused.
func streamed(t *testing.T, c format.CompressionCodec, block []byte, size int) ([]byte, bool) {
	temp, err := source.NewTemp()
	if err != nil {
		t.Fatal(err)
	}
	defer temp.Close()
	w := &pageWriter{file: temp, left: size}
	if streamDecompressors[c](w, bufio.NewReader(bytes.NewReader(block))) != nil || w.finish() != nil {
		return nil, false
	}
	page, err := io.ReadAll(io.NewSectionReader(temp, 0, int64(size)+1))
	if err != nil {
		t.Fatal(err)
	}
	return page, true
}

// FuzzLongPage compares the streaming decoders of Snappy and LZ4 with the libraries': on any block, and on what those encode.
func FuzzLongPage(f *testing.F) {
	f.Add([]byte("\x0c\x0cabcd\x11\x04"), uint32(12))
	f.Add([]byte("\x44abcd\x04\x00\x50vwxyz"), uint32(17))
	f.Add([]byte("a page that outgrows the bytes which stay in memory"), uint32(2*flushBytes))
	f.Fuzz(func(t *testing.T, data []byte, claimed uint32) {
		size := int(claimed % (3 * flushBytes))
		page := bytes.Repeat(data, 1+size/(len(data)+1))
		asLZ4 := make([]byte, lz4.CompressBlockBound(len(page)))
		n, err := lz4.CompressBlock(page, asLZ4, nil)
		if err != nil {
			t.Fatal(err)
		}
		for c, block := range map[format.CompressionCodec][]byte{format.Snappy: s2.EncodeSnappy(nil, page), format.Lz4Raw: asLZ4[:n]} {
			if got, ok := streamed(t, c, block, len(page)); !ok || !bytes.Equal(got, page) {
				t.Errorf("%s: a page of %d bytes comes back changed", c, len(page))
			}
			if got, ok := streamed(t, c, data, size); ok {
				if want := make([]byte, size); len(got) != size || decompressors[c](want, data) == nil && !bytes.Equal(got, want) {
					t.Errorf("%s: got %.40q, and the library %.40q", c, got, want)
				}
			}
		}
	})
}
