package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Header is what every request has, beside the fields of its operation.
type Header struct {
	Op       uint8            `cbor:"Op"`
	ID       RequestID        `cbor:"ID,omitzero"`
	Table    manifest.TableID `cbor:"Table,omitzero"`
	Patience time.Duration    `cbor:"Patience,omitzero"` // how often the caller wants a sign of life during a slow operation
	Format   int              `cbor:"Format,omitzero"`   // the newest lake format that the caller reads; 0 is 1
}

// RequestID names a changing request from another process. A session has one request at a time in each slot,
// so the owner need remember only the last answer for each.
type RequestID struct {
	Session uint64 `cbor:"Session"`
	Slot    uint64 `cbor:"Slot"`
	N       uint64 `cbor:"N"`
}

// Status is what every answer has, beside the fields of its operation.
type Status struct {
	Error       *Error `cbor:"Error,omitzero"`
	InlineBytes int64  `cbor:"InlineBytes,omitzero"` // the lake's total
}

// emptyMap is the first byte of a CBOR map. Up to 23 entries are counted in that same byte.
const emptyMap = 0xa0

// Encode returns a message: one CBOR map with the fields of two structs, which have fewer than 24 together.
func Encode[H Header | Status, B any](head H, body B) ([]byte, error) {
	message, err := manifest.Encode(&head)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	rest, err := manifest.Encode(&body)
	if err == nil && len(message)+len(rest) > maxPayload {
		err = fmt.Errorf("it has %d bytes, and the limit is %d", len(message)+len(rest), maxPayload)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	message[0] += rest[0] - emptyMap
	return append(message, rest[1:]...), nil
}

// Decode returns those fields of a message that a struct has.
func Decode[T any](message []byte) (part T, err error) {
	decoded, err := manifest.Decode[T](message)
	if err != nil {
		return part, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return *decoded, nil
}

// Refusal returns the answer that is only an error.
func Refusal(err error) []byte {
	message, _ := Encode(Status{Error: NewError(err)}, struct{}{}) // text and a number always encode
	return message
}

// classes are the errors that stay recognisable across the socket, by their place in this list.
var classes = [...]error{
	fault.ErrInvalid, fault.ErrNotFound, fault.ErrExists, fault.ErrConflict, fault.ErrFenced, fault.ErrExpired, fault.ErrCorrupt,
	fault.ErrUncertain, fault.ErrClosed, syscall.ENOSPC, fs.ErrPermission,
}

// Error is an error on its way across the socket.
type Error struct {
	Message string `cbor:"Message"`
	Classes uint32 `cbor:"Classes"`
}

// NewError keeps the message and the classes of err.
func NewError(err error) *Error {
	e := &Error{Message: err.Error()}
	for i, class := range classes {
		if errors.Is(err, class) {
			e.Classes |= 1 << i
		}
	}
	return e
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() []error {
	var found []error
	for i, class := range classes {
		if e.Classes>>i&1 != 0 {
			found = append(found, class)
		}
	}
	return found
}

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
