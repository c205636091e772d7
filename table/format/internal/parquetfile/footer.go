package parquetfile

import (
	"encoding/binary"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/fault"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length, and the magic
)

// footer, rowGroup and columnChunk are the parts of format.FileMetaData that reading needs. The decoder skips the
// rest, and so does not insist on a value for each metadata key, which the specification makes optional.
type footer struct {
	Schema    []format.SchemaElement `thrift:"2,required"`
	RowGroups []rowGroup             `thrift:"4,required"`
	Metadata  []struct {
		Key   string `thrift:"1,optional"`
		Value string `thrift:"2,optional"`
	} `thrift:"5,optional"`
	Encryption format.EncryptionAlgorithm `thrift:"8,optional"`
}

type rowGroup struct {
	Columns []columnChunk `thrift:"1,required"`
	NumRows int64         `thrift:"3,required"`
}

type columnChunk struct {
	FilePath string `thrift:"1,optional"`
	MetaData struct {
		Type                 format.Type             `thrift:"1,required"`
		Codec                format.CompressionCodec `thrift:"4,required"`
		NumValues            int64                   `thrift:"5,required"`
		TotalCompressedSize  int64                   `thrift:"7,required"`
		DataPageOffset       int64                   `thrift:"9,required"`
		DictionaryPageOffset int64                   `thrift:"11,optional"`
	} `thrift:"3,optional"`
	CryptoMetadata format.ColumnCryptoMetaData `thrift:"8,optional"`
}

// readFooter returns a file's footer, and the position where it starts.
func readFooter(src *io.SectionReader) (meta footer, start int64, _ error) {
	var trailer [trailerBytes]byte
	if src.Size() >= int64(len(magic)+trailerBytes) {
		if err := readAt(src, trailer[:], src.Size()-trailerBytes); err != nil {
			return meta, 0, err
		}
	}
	if string(trailer[4:]) == encryptedMagic {
		return meta, 0, errEncrypted
	}
	if string(trailer[4:]) != magic {
		return meta, 0, fault.Invalidf("the Parquet footer is missing: the file is cut off, or is not Parquet")
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	start = src.Size() - trailerBytes - length
	if start < int64(len(magic)) {
		return meta, 0, damaged("its footer claims %d bytes, and the file has %d", length, src.Size())
	}
	encoded := make([]byte, length)
	if err := readAt(src, encoded, start); err != nil {
		return meta, 0, err
	}
	if _, err := unmarshal(encoded, &meta); err != nil {
		return meta, 0, damaged("its footer cannot be read: %v", err)
	}
	if meta.Encryption.Value != nil {
		return meta, 0, errEncrypted
	}
	return meta, start, nil
}
