package mor

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// testdata/format1.parquet is a base file from the first release. It must never be written again.
func TestAReleasedBaseFileReadsUnderEveryCodec(t *testing.T) {
	const rows = 300
	hash := func(i int) [32]byte { return sha256.Sum256(fmt.Append(nil, i)) }
	want := []struct {
		codec  page.Codec
		values *column.Vector
	}{
		{page.Uncompressed, integers(int64Type, rows, func(i int) int64 { return int64(i) })},
		{page.Huffman, texts(rows, func(i int) (text string) { // a fixed code of 5 bits
			for _, b := range hash(i) {
				text += string(rune('a' + b%26))
			}
			return text
		})},
		{page.Huffman, texts(rows, func(i int) string { return fmt.Sprintf("%.16x", hash(i)) })}, // one of 4 bits
		{page.Huffman, texts(rows, func(i int) string { // an optimal code
			h := hash(i)
			return fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16])
		})},
		{page.Snappy, texts(rows, func(i int) string { return fmt.Sprintf("https://example.com/videos/%d/cover.jpg", i) })},
		{page.Uncompressed, texts(rows, func(i int) string { return fmt.Sprint("label-", i%3) })},
	}
	data, err := os.ReadFile("testdata/format1.parquet")
	if err != nil {
		t.Fatal(err)
	}
	ref := manifest.File{Kind: manifest.Parquet, Size: int64(len(data)), Sum: resign(slices.Clone(data), manifest.Parquet)}
	l := &lake{TB: t, Store: storeOf(t, data, ref)}
	l.check(l.Verify(table, ref))
	f := l.open(ref)
	for i, c := range want {
		l.check(readAnyhow(seeded(), f, schema.ColumnID(i+1), c.values))
		list, err := f.pageList(i, nil)
		l.check(err)
		if got := list.pages[0].Codec; got != c.codec {
			t.Errorf("column %d has codec %d, want %d", i+1, got, c.codec)
		}
	}
}
