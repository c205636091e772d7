package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/parquet/page"
)

// Footer collects what the end of a file says about its chunks. The file may hold other bytes between them.
type Footer struct {
	schema    []format.SchemaElement
	leaves    []leaf
	sorted    []format.SortingColumn
	rowGroups []format.RowGroup
	// The page index so far. Until Finish, the chunks' offsets into it count from the start of each part.
	columnIndexes, offsetIndexes []byte
	err                          error
}

// NewFooter starts the footer of a file whose rows ascend by the columns at the given positions, if any.
func NewFooter(columns []Column, sortedBy []int) *Footer {
	f := &Footer{schema: []format.SchemaElement{{Name: "table", NumChildren: thrift.New(int32(len(columns)))}}}
	firstLeaves := make([]int32, len(columns))
	for i, c := range columns {
		firstLeaves[i] = int32(len(f.leaves))
		f.declare(c, nil)
	}
	for _, i := range sortedBy {
		f.sorted = append(f.sorted, format.SortingColumn{ColumnIdx: firstLeaves[i], NullsFirst: true})
	}
	return f
}

// Add records a chunk that was encoded with its column's Options and written at the given offset. Chunks come
// in the order of the columns and their leaves, one row group after another.
func (f *Footer) Add(c *page.Chunk, offset int64) {
	if n := len(f.rowGroups); n == 0 || len(f.rowGroups[n-1].Columns) == len(f.leaves) {
		f.rowGroups = append(f.rowGroups, format.RowGroup{FileOffset: offset, SortingColumns: f.sorted, Ordinal: int16(n)})
	}
	rowGroup := &f.rowGroups[len(f.rowGroups)-1]
	column := f.leaves[len(rowGroup.Columns)]
	m := format.ColumnMetaData{
		Type:                  physical(column.typ),
		Encoding:              []format.Encoding{format.RLE, format.Encoding(c.Encoding)},
		PathInSchema:          column.path,
		Codec:                 format.CompressionCodec(c.Codec),
		TotalCompressedSize:   int64(len(c.Data)),
		TotalUncompressedSize: int64(len(c.Data)),
		DataPageOffset:        offset + int64(c.Pages[0].HeaderStart),
	}
	if c.Encoding == page.Indexed {
		m.DictionaryPageOffset, m.Encoding = offset, append(m.Encoding, format.Plain)
		m.EncodingStats = []format.PageEncodingStats{{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1}}
	}
	m.EncodingStats = append(m.EncodingStats,
		format.PageEncodingStats{PageType: format.DataPageV2, Encoding: format.Encoding(c.Encoding), Count: int32(len(c.Pages))})
	locations := make([]format.PageLocation, len(c.Pages))
	var rows int64
	for i, p := range c.Pages {
		locations[i] = format.PageLocation{
			Offset: offset + int64(p.HeaderStart), CompressedPageSize: int32(p.Start-p.HeaderStart) + p.Size, FirstRowIndex: rows,
		}
		rows, m.NumValues = rows+int64(p.Rows), m.NumValues+int64(p.Count())
		m.TotalUncompressedSize += int64(p.Raw - p.Size)
	}
	statistics, index := statisticsOf(c)
	m.Statistics = statistics
	chunk := format.ColumnChunk{MetaData: m}
	chunk.OffsetIndexOffset, chunk.OffsetIndexLength = f.marshal(&f.offsetIndexes, &format.OffsetIndex{PageLocations: locations})
	if index != nil {
		chunk.ColumnIndexOffset, chunk.ColumnIndexLength = f.marshal(&f.columnIndexes, index)
	}
	rowGroup.Columns, rowGroup.NumRows = append(rowGroup.Columns, chunk), rows
	rowGroup.TotalByteSize += m.TotalUncompressedSize
	rowGroup.TotalCompressedSize += m.TotalCompressedSize
}

// marshal appends a Thrift struct to dst, and returns where it lies there.
func (f *Footer) marshal(dst *[]byte, value any) (offset int64, size int32) {
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), value)
	f.err = errors.Join(f.err, err)
	offset, *dst = int64(len(*dst)), append(*dst, encoded...)
	return offset, int32(len(encoded))
}

// Finish returns the page index, which must be written at the given offset, and the bytes that end the file.
func (f *Footer) Finish(offset int64) (index, end []byte, err error) {
	m := format.FileMetaData{
		Version: 2, CreatedBy: "tarn version 1.0.0 (build 1)", RowGroups: f.rowGroups, Schema: f.schema,
	}
	if m.RowGroups == nil {
		m.RowGroups = []format.RowGroup{}
	}
	for range f.leaves {
		m.ColumnOrders = append(m.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	for _, rowGroup := range f.rowGroups {
		m.NumRows += rowGroup.NumRows
		for i := range rowGroup.Columns {
			chunk := &rowGroup.Columns[i]
			chunk.OffsetIndexOffset += offset + int64(len(f.columnIndexes))
			if chunk.ColumnIndexLength > 0 {
				chunk.ColumnIndexOffset += offset
			}
		}
	}
	_, size := f.marshal(&end, &m)
	end = append(binary.LittleEndian.AppendUint32(end, uint32(size)), Magic...)
	return append(f.columnIndexes, f.offsetIndexes...), end, f.err
}

// AnnotatesJSON reports whether a file of the given size, which a Footer ended, has a column that is annotated JSON.
// It reads only the schema, which comes first in the footer.
func AnnotatesJSON(file io.ReaderAt, size int64) (bool, error) {
	var tail [8]byte
	if _, err := io.ReadFull(io.NewSectionReader(file, size-8, 8), tail[:]); err != nil {
		return false, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	r := new(thrift.CompactProtocol).NewReader(bufio.NewReader(io.NewSectionReader(file, size-8-length, length)))
	if _, err := io.CopyN(io.Discard, r.Reader(), 3); err != nil { // the version, and the header of the schema's field
		return false, err
	}
	var elements []format.SchemaElement
	err := thrift.NewDecoder(r).Decode(&elements)
	return slices.ContainsFunc(elements, func(e format.SchemaElement) bool { return e.ConvertedType == thrift.New(deprecated.Json) }), err
}

// Magic starts and ends a Parquet file.
const Magic = "PAR1"
