package format_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	parquet "github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/table/format"
)

// allocated returns how many bytes are allocated while do runs.
func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// parquetOfOnePage returns a file whose columns of int64 all name one page.
func parquetOfOnePage(columns int, rows int32, codec parquet.CompressionCodec, encoding parquet.Encoding, size int32, body string) string {
	encode := func(v any) string { return string(must(thrift.Marshal(new(thrift.CompactProtocol), v))) }
	page := encode(&parquet.PageHeader{UncompressedPageSize: size, CompressedPageSize: int32(len(body)),
		DataPageHeader: thrift.New(parquet.DataPageHeader{NumValues: rows, Encoding: encoding})}) + body
	meta := parquet.FileMetaData{Schema: []parquet.SchemaElement{{NumChildren: thrift.New(int32(columns))}}, RowGroups: []parquet.RowGroup{{NumRows: int64(rows)}}}
	for i := range columns {
		meta.Schema = append(meta.Schema, parquet.SchemaElement{Name: fmt.Sprint("c", i), Type: thrift.New(parquet.Int64)})
		meta.RowGroups[0].Columns = append(meta.RowGroups[0].Columns, parquet.ColumnChunk{
			MetaData: parquet.ColumnMetaData{Type: parquet.Int64, Codec: codec, NumValues: int64(rows), DataPageOffset: 4}})
	}
	footer := encode(&meta)
	return "PAR1" + page + footer + string([]byte{byte(len(footer)), byte(len(footer) >> 8), byte(len(footer) >> 16), 0}) + "PAR1"
}

func arrowOf(values arrow.Array, options ...ipc.Option) string {
	var out bytes.Buffer
	s := arrow.NewSchema([]arrow.Field{{Name: "c0", Type: values.DataType(), Nullable: true}}, nil)
	w := ipc.NewWriter(&out, append(options, ipc.WithSchema(s))...)
	must(0, w.Write(array.NewRecordBatch(s, []arrow.Array{values}, int64(values.Len()))))
	must(0, w.Close())
	return out.String()
}

func fromJSON(t arrow.DataType, values string) arrow.Array {
	a, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(values))
	return must(a, err)
}

func TestASmallFileThatClaimsOrInflatesToMuchIsRefusedInLittleMemory(t *testing.T) {
	endless := func(start, unit string) string { // twice the longest line
		return zstded(start) + strings.Repeat(zstded(strings.Repeat(unit, 1<<20/len(unit))), 2*limit.LineBytes>>20)
	}
	manyNulls := array.NewListData(array.NewData(arrow.ListOf(arrow.Null), 1, []*memory.Buffer{nil, memory.NewBufferBytes([]byte{0, 0, 0, 0, 0, 0, 0, 0x70})},
		[]arrow.ArrayData{array.NewNull(0x70 << 24).Data()}, 0, 0))
	packed := arrowOf(fromJSON(arrow.BinaryTypes.String, `["`+strings.Repeat("x", 0x7777)+`"]`), ipc.WithZstd())
	var fields strings.Builder
	for i := range limit.Columns + 3 {
		fmt.Fprintf(&fields, `"f%d":1,`, i)
	}
	for _, c := range []struct {
		name, input, refusal string
		mib                  uint64
	}{
		{"a header", endless("", "a"), "no header ends within", 96},
		{"a header of commas", endless("", ","), "no header ends within", 96},
		{"a quoted cell", endless("c0\n1\n\"", "a\n"), "line 3: .*limit of 256 MiB", 96},
		{"a row of commas", endless("c0\n1\n", ","), "line 3: .*limit of 256 MiB", 96},
		{"a JSON string", endless(`{"c0":"`, "a"), "line 1: .*limit of 256 MiB", 96},
		{"fields", "{" + fields.String() + `"c0":1}`, "more than 10000", 96},
		{"cells", strings.Repeat("a,", limit.Columns+3) + "c0\n", "more than 10000", 96},
		{"compression within compression", gzipped(gzipped(gzipped("c0\n"))), "more than 2 times", 8},
		{"a zstd window", "\x28\xb5\x2f\xfd\x00\xf8\x01\x00\x00", "MiB to decompress", 8},
		{"a Parquet footer", "PAR1\x15\x00\x00\x00\xff\xff\xff\x7fPAR1", "footer claims", 8},
		{"a list in it", "PAR1\x15\x02\x19\xfc\xff\xff\xff\xff\x07\x09\x00\x00\x00PAR1", "footer cannot be read", 8},
		{"a Parquet page", parquetOfOnePage(1, 1, parquet.Zstd, parquet.Plain, 1<<30, strings.Repeat(zstded(string(make([]byte, 1<<20))), 1024)), "limit", 8},
		{"a page that many columns share", parquetOfOnePage(2000, 1, parquet.Zstd, parquet.Plain, 1<<20, zstded(string(make([]byte, 1<<20)))), "limit", 320},
		{"a page of deltas", parquetOfOnePage(1, 1<<30, parquet.Uncompressed, parquet.DeltaBinaryPacked, 14, "\x80\x80\x80\x80\x04\x01\x80\x80\x80\x80\x04\x00\x00\x00"), "limit", 8},
		{"an Arrow message", "\xff\xff\xff\xff\xff\xff\xff\x7f", "cut off", 24},
		{"an Arrow buffer", strings.Replace(packed, "\x77\x77\x00\x00\x00\x00\x00\x00\x28", "\x77\x77\x00\x20\x00\x00\x00\x00\x28", 1), "limit", 24},
		{"a list of NULLs", arrowOf(manyNulls), "limit", 8},
	} {
		t.Run(c.name, func(t *testing.T) {
			var err error
			in := open(t, format.Options{Evolve: strings.HasPrefix(c.input, "PAR1")}, file(t, c.input))
			if bytes := allocated(func() { _, err = readAll(t, in, specOf("c0 json")) }); bytes > c.mib<<20 {
				t.Errorf("%d bytes of input took %d MiB", len(c.input), bytes>>20)
			}
			wantRefusal(t, err, c.refusal)
		})
	}
}

func TestAValuePastTheLimitIsRefused(t *testing.T) {
	input := io.MultiReader(strings.NewReader("v\na\n"), strings.NewReader(strings.Repeat("x", limit.ValueBytes+1)))
	_, err := readAll(t, pipe(t, format.Options{}, input), specOf("v string"))
	wantRefusal(t, err, `line 3, column "v": .*limit of 64 MiB`)
}

func TestALongValueThatManyRowsShareComesInSmallBatches(t *testing.T) {
	const rows = 300
	entry := fromJSON(arrow.BinaryTypes.String, `["`+strings.Repeat("x", 1<<18)+`"]`)
	indexes := fromJSON(arrow.PrimitiveTypes.Int8, "["+strings.Repeat("0,", rows-1)+"0]")
	input := arrowOf(array.NewDictionaryArray(&arrow.DictionaryType{IndexType: indexes.DataType(), ValueType: entry.DataType()}, indexes, entry))
	var total int64
	for b, err := range pipe(t, format.Options{}, strings.NewReader(input)).Batches(t.Context(), specOf("c0 string")) {
		if err != nil || b.NumRows() > 64 {
			t.Fatalf("a batch of over 16 MiB, or %v", err)
		}
		total += b.NumRows()
	}
	if total != rows {
		t.Errorf("%d rows", total)
	}
}
