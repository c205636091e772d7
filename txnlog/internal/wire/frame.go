package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"
)

// A frame is a version byte, the payload's length (4 bytes) and checksum (8), and the payload. One with no
// payload is a sign of life.
const (
	version    = 1
	headerSize = 13
	maxPayload = 1 << 30
)

// ErrProtocol is a frame that repeating the request would not mend.
var ErrProtocol = errors.New("a message between processes cannot be understood")

func frame(payload []byte) []byte {
	dst := binary.LittleEndian.AppendUint32(append(make([]byte, 0, headerSize+len(payload)), version), uint32(len(payload)))
	return append(binary.LittleEndian.AppendUint64(dst, xxhash.Sum64(payload)), payload...)
}

// receive reads one frame, and returns its payload. That is empty for a sign of life.
func receive(r io.Reader) ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(header[1:]))
	if header[0] != version || size > maxPayload {
		return nil, fmt.Errorf("%w: it has version %d, and this tarn speaks version %d", ErrProtocol, header[0], version)
	}
	if size == 0 {
		return nil, nil
	}
	// The buffer grows with what arrives, not with what the header claims.
	payload := bytes.NewBuffer(make([]byte, 0, min(size, 128<<10)+bytes.MinRead))
	if _, err := io.CopyN(payload, r, size); err != nil {
		return nil, err
	}
	if xxhash.Sum64(payload.Bytes()) != binary.LittleEndian.Uint64(header[5:]) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrProtocol)
	}
	return payload.Bytes(), nil
}
