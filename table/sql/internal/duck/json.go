//go:build cgo

package duck

import (
	"bytes"
	"math"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/text"
)

// readJSON is readBytes for JSON. DuckDB's may hold a bare NaN or Infinity, which becomes a string, as it does in the
// JSON that tarn writes.
func readJSON(dst *column.Vector, src source) error {
	first := dst.Len
	if err := readBytes(dst, src); err != nil {
		return err
	}
	for ; first < dst.Len; first++ {
		if json := dst.Bytes(first); !bytes.Equal(text.QuoteNotFinite(json), json) {
			break
		}
	}
	if first == dst.Len {
		return nil
	}
	rest := column.New(dst.Type)
	rest.AppendRange(dst, first, dst.Len)
	dst.Truncate(first)
	for row := range rest.Len {
		quoted := text.QuoteNotFinite(rest.Bytes(row))
		if len(dst.Data)+len(quoted) > math.MaxInt32 {
			return errTooLarge
		}
		dst.AppendBytes(quoted)
	}
	return nil
}
