package limit

import (
	"encoding/base64"
	"math"
	"testing"
)

func TestTheLongestValueFitsInARecordOfText(t *testing.T) {
	if n := base64.StdEncoding.EncodedLen(ValueBytes); n >= LineBytes {
		t.Errorf("as base64 it takes %d bytes of %d", n, LineBytes)
	}
}

// Cells are located by int32, and a byte of Windows-1252 can become three of UTF-8.
func TestTheLongestRecordHas32BitPositions(t *testing.T) {
	if 3*LineBytes > math.MaxInt32 {
		t.Errorf("decoded, it can take %d bytes", 3*LineBytes)
	}
}
