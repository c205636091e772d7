package index

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// AppendKey appends the canonical encoding of one row's key. Only a nullable key, as a view has, may hold NULL.
func AppendKey(dst []byte, nullable bool, key []*column.Vector, row int) []byte {
	for _, v := range key {
		if nullable {
			dst = column.AppendOrderedOrNull(dst, v, row)
		} else {
			dst = column.AppendOrdered(dst, v, row)
		}
	}
	return dst
}

// AppendPartition appends the name of one row's partition.
func AppendPartition(dst []byte, columns []*column.Vector, row int) []byte {
	return AppendKey(dst, true, columns, row)
}

// DecodePartition returns the values that name a partition, as vectors of one row. It reports false if the
// name is malformed.
func DecodePartition(s *schema.Schema, partition string) ([]*column.Vector, bool) {
	values, rest := make([]*column.Vector, len(s.Partition)), []byte(partition)
	for i, id := range s.Partition {
		var ok bool
		values[i] = column.New(s.ByID(id).Type)
		if rest, ok = values[i].DecodeOrderedOrNull(rest); !ok {
			return nil, false
		}
	}
	return values, len(rest) == 0
}
