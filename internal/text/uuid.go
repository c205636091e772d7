package text

import (
	"encoding/hex"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
)

// AppendUUID appends a UUID in lower case, with its four hyphens.
func AppendUUID(dst []byte, x column.Int128) []byte {
	var room [16]byte
	b := column.AppendUUID(room[:0], x)
	for _, part := range [...][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
		dst = append(hex.AppendEncode(dst, part), '-')
	}
	return hex.AppendEncode(dst, b[10:])
}

// UUID reads 32 hexadecimal digits in either case, perhaps in braces or after urn:uuid:. As in PostgreSQL, a hyphen may
// stand between any two groups of four.
func UUID(text []byte) (x column.Int128, ok bool) {
	rest, _ := cutFold(asString(text), "urn:uuid:")
	if strings.HasPrefix(rest, "{") && strings.HasSuffix(rest, "}") {
		rest = rest[1 : len(rest)-1]
	}
	var digits [32]byte
	for at := 0; at < len(digits); at += 4 {
		if at > 0 {
			rest = strings.TrimPrefix(rest, "-")
		}
		if len(rest) < 4 {
			return x, false
		}
		rest = rest[copy(digits[at:at+4], rest):]
	}
	var bytes [16]byte
	_, err := hex.Decode(bytes[:], digits[:])
	return column.UUIDOf(bytes[:]), err == nil && rest == ""
}
