package parquetfile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/parquetfile"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var oneColumn = []target.Column{{Type: schema.Of(schema.Binary)}}

func open(input string) (*parquetfile.File, error) {
	return parquetfile.Open(io.NewSectionReader(strings.NewReader(input), 0, int64(len(input))), 1)
}

// readValues reads a file of one binary column. A NULL is nil.
func readValues(input string) (values [][]byte, _ error) {
	f, err := open(input)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for {
		batch, err := f.Next(oneColumn)
		if errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return values, err
		}
		v := column.Borrow(batch.Column(0), oneColumn[0].Type)
		for row := range v.Len {
			value := append([]byte{}, v.Bytes(row)...)
			if v.IsNull(row) {
				value = nil
			}
			values = append(values, value)
		}
		batch.Release()
	}
}

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("the error is %v, want ErrInvalid that says %q", err, cause)
	}
}

func encode(v any) []byte { return must(thrift.Marshal(new(thrift.CompactProtocol), v)) }

// fileOfOnePage returns a file of two rows of binary. Its page claims size bytes, and its chunk claims none. Its
// footer and its chunk each have a metadata key with no value.
func fileOfOnePage(codec format.CompressionCodec, encoding format.Encoding, size int32, body string) string {
	page := encode(&format.PageHeader{UncompressedPageSize: size, CompressedPageSize: int32(len(body)),
		DataPageHeader: thrift.New(format.DataPageHeader{NumValues: 2, Encoding: encoding})})
	keys := []format.KeyValue{{Key: "key", Value: "drop"}}
	footer := encode(&format.FileMetaData{
		Schema:           []format.SchemaElement{{NumChildren: thrift.New[int32](1)}, {Name: "c0", Type: thrift.New(format.ByteArray)}},
		KeyValueMetadata: keys,
		RowGroups: []format.RowGroup{{NumRows: 2, Columns: []format.ColumnChunk{{
			MetaData: format.ColumnMetaData{Type: format.ByteArray, Codec: codec, NumValues: 2, DataPageOffset: 4, KeyValueMetadata: keys},
		}}}},
	})
	parts := bytes.Split(footer, []byte("\x18\x04drop"))
	if len(parts) != 3 {
		panic("the values of the keys were not found")
	}
	footer = bytes.Join(parts, nil)
	return "PAR1" + string(page) + body + string(binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))) + "PAR1"
}

const twoValues = "\x01\x00\x00\x00a\x02\x00\x00\x00bc"

func TestTheQuirksOfOtherWritersAreRead(t *testing.T) {
	for name, input := range map[string]string{
		"keys with no value": fileOfOnePage(format.Uncompressed, format.Plain, 11, twoValues),
		"padding":            fileOfOnePage(format.Uncompressed, format.Plain, 17, twoValues+"\x00\x00\x00\x00\x00\x00"),
		"Hadoop's LZ4":       fileOfOnePage(format.Lz4, format.Plain, 11, "\x00\x00\x00\x0b\x00\x00\x00\x0c\xb0"+twoValues),
	} {
		if got, err := readValues(input); err != nil || fmt.Sprintf("%s", got) != "[a bc]" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	for _, c := range []struct{ name, input, cause string }{
		{"encrypted", "PARE\x00\x00\x00\x00\x00PARE", "encrypted"},
		{"LZO", fileOfOnePage(format.LZO, format.Plain, 11, twoValues), "LZO"},
		{"damaged LZ4", fileOfOnePage(format.Lz4Raw, format.Plain, 11, "\xf0"+twoValues), "cannot be decompressed"},
		{"a value too few", fileOfOnePage(format.Uncompressed, format.Plain, 5, twoValues[:5]), "fewer values"},
		{"a value cut off", fileOfOnePage(format.Uncompressed, format.Plain, 10, twoValues[:10]), "damaged"},
		{"too many deltas", fileOfOnePage(format.Uncompressed, format.DeltaLengthByteArray, 9, "\x80\x01\x04\xff\xff\xff\xff\x07\x00"), "deltas"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := readValues(c.input)
			wantRefusal(t, err, c.cause)
		})
	}
}
