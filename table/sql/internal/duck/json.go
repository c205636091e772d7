//go:build cgo

package duck

import (
	"bytes"
	"math"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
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
		if _, word, _ := cutNotFinite(dst.Bytes(first)); word != nil {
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
		var quoted []byte
		before, word, after := cutNotFinite(rest.Bytes(row))
		for ; word != nil; before, word, after = cutNotFinite(after) {
			x, _ := text.NotFinite(word)
			quoted = append(text.AppendFloat(append(append(quoted, before...), '"'), x, 64), '"')
		}
		if len(dst.Data)+len(quoted)+len(before) > math.MaxInt32 {
			return errTooLarge
		}
		dst.AppendBytes(append(quoted, before...))
	}
	return nil
}

// cutNotFinite cuts JSON around its first NaN or infinity outside a string. With none, it is all before.
func cutNotFinite(json []byte) (before, word, after []byte) {
	for at := 0; at < len(json); at++ {
		switch json[at] {
		case '"':
			end, _, _ := jsonscan.ScanString(json, at)
			at = end - 1
		case 'N', 'n', 'I', 'i':
			after = bytes.TrimLeft(json[at:], "NnAaIiFfTtYy")
			before = bytes.TrimSuffix(json[:at], []byte("-"))
			if word = json[len(before) : len(json)-len(after)]; len(word) >= len("nan") { // null is cut to n
				return before, word, after
			}
		}
	}
	return json, nil, nil
}
