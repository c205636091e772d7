package parquetfile

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const maxThriftDepth = 32

var errThrift = errors.New("it is not valid Thrift")

// unmarshal decodes the Thrift struct that src starts with, and returns its length. v may point into src. If
// src ends too early, the error is io.ErrUnexpectedEOF.
func unmarshal(src []byte, v any) (int, error) {
	// The decoder allocates whatever length a list claims, and recurses without bound, so walk the bytes first.
	r := new(thrift.CompactProtocol).NewReaderFromBytes(src)
	if err := skipThrift(r, thrift.STRUCT, 0); errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	n := r.BytesRead()
	r.ResetBytes(src[:n])
	return n, thrift.NewDecoder(r).Decode(v)
}

func skipThrift(r thrift.Reader, t thrift.Type, depth int) (err error) {
	if depth > maxThriftDepth {
		return errThrift
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = r.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = r.ReadInt64()
	case thrift.DOUBLE:
		_, err = r.ReadFloat64()
	case thrift.BINARY:
		_, err = r.ReadBytes()
	case thrift.LIST, thrift.SET:
		var list thrift.List
		list, err = r.ReadList()
		for i := int32(0); i < list.Size && err == nil; i++ {
			err = skipThrift(r, list.Type, depth+1)
		}
	case thrift.STRUCT:
		for err == nil {
			var field thrift.Field
			if field, err = r.ReadField(); err != nil || field == (thrift.Field{Type: thrift.STOP}) {
				break
			}
			if field.Type != thrift.TRUE && field.Type != thrift.FALSE { // the header of a bool field is its value
				err = skipThrift(r, field.Type, depth+1)
			}
		}
	default:
		return errThrift
	}
	return err
}
