package parquetfile_test

import (
	"encoding/binary"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// legacyList returns a file whose one column is a list of two levels, as early writers made it. Its leaf has the rows
// [1,2], [], NULL and [3], and lies under the given fields.
func legacyList(fields ...format.SchemaElement) string {
	const repetitions, definitions = "\x02\x00\x00\x00\x03\x02", "\x03\x00\x00\x00\x03\x1a\x02"
	body := repetitions + definitions + "\x01\x00\x00\x00\x02\x00\x00\x00\x03\x00\x00\x00"
	page := encode(&format.PageHeader{UncompressedPageSize: int32(len(body)), CompressedPageSize: int32(len(body)),
		DataPageHeader: thrift.New(format.DataPageHeader{NumValues: 5, RepetitionLevelEncoding: format.RLE, DefinitionLevelEncoding: format.RLE})})
	one := thrift.New[int32](1)
	list := format.SchemaElement{Name: "l", NumChildren: one, RepetitionType: thrift.New(format.Optional), ConvertedType: thrift.New(deprecated.List)}
	footer := encode(&format.FileMetaData{
		Schema: append([]format.SchemaElement{{NumChildren: one}, list}, fields...),
		RowGroups: []format.RowGroup{{NumRows: 4, Columns: []format.ColumnChunk{{
			MetaData: format.ColumnMetaData{Type: format.Int32, NumValues: 5, DataPageOffset: 4},
		}}}},
	})
	return "PAR1" + string(page) + body + string(binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))) + "PAR1"
}

func TestListsOfTwoLevelsAreRead(t *testing.T) {
	repeated, number := thrift.New(format.Repeated), thrift.New(format.Int32)
	for want, input := range map[string]string{
		`list<int32> [1,2] [] null [3]`: legacyList(format.SchemaElement{Name: "array", RepetitionType: repeated, Type: number}),
		`list<struct<n int32>> [{"n":1},{"n":2}] [] null [{"n":3}]`: legacyList(
			format.SchemaElement{Name: "l_tuple", RepetitionType: repeated, NumChildren: thrift.New[int32](1)},
			format.SchemaElement{Name: "n", RepetitionType: thrift.New(format.Required), Type: number}),
	} {
		f := must(open(input))
		typ := f.ExactType(0)
		v := must(cast.Array(must(f.Next([]target.Column{{Type: typ}})).Column(0), typ, false))
		got := []byte(typ.String())
		for row := range v.Len {
			got = text.AppendJSON(append(got, ' '), v, row)
		}
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
