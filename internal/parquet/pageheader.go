package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/parquet/page"
)

// Types of Thrift's compact protocol. A field starts with its type and, above that, how far its number is from
// the previous field's. Headers are written by hand since parquet-go marshals by reflection, and takes longer for a
// header (1.9 µs) than encoding a page of integers does (1.2 µs).
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftInt32  = 5
	thriftStruct = 12
	thriftStop   = 0
)

// appendFields appends consecutive fields that are 32-bit integers.
func appendFields(dst []byte, values ...int32) []byte {
	for _, value := range values {
		dst = binary.AppendVarint(append(dst, 1<<4|thriftInt32), int64(value))
	}
	return dst
}

// appendPageHeader appends a PageHeader.
func appendPageHeader(dst []byte, h page.Header, dictionary bool) []byte {
	if dictionary {
		dst = appendFields(dst, int32(format.DictionaryPage), h.Raw, h.Size, int32(h.Sum))
		dst = appendFields(append(dst, 3<<4|thriftStruct), h.Rows, int32(format.Plain))
		return append(dst, thriftStop, thriftStop)
	}
	compressed := byte(thriftTrue)
	if h.Codec == page.Uncompressed {
		compressed = thriftFalse
	}
	dst = appendFields(dst, int32(format.DataPageV2), h.Raw, h.Size, int32(h.Sum))
	dst = appendFields(append(dst, 4<<4|thriftStruct), h.Rows, h.Nulls, h.Rows, int32(h.Encoding), h.Levels, 0)
	return append(dst, 1<<4|compressed, thriftStop, thriftStop)
}
