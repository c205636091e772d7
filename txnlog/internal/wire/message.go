package wire

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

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
	Drops    uint64           `cbor:"Drops,omitzero"`    // the last Status.Drops that the caller has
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
	// Drops changes when a table is dropped, and with the owner. It is 0 from an owner that does not report drops.
	Drops uint64 `cbor:"Drops,omitzero"`
	// Dropped are the tables that were dropped since Header.Drops. If the two differ and it is empty, any may have been.
	Dropped []manifest.TableID `cbor:"Dropped,omitzero"`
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

// refusal returns the answer that is only a status with an error.
func refusal(status Status, err error) []byte {
	status.Error = NewError(err)
	message, _ := Encode(status, struct{}{}) // text and numbers always encode
	return message
}

// classes are the errors that stay recognisable across the socket, by their place in this list.
var classes = [...]error{
	fault.ErrInvalid, fault.ErrNotFound, fault.ErrExists, fault.ErrConflict, fault.ErrFenced, fault.ErrExpired, fault.ErrCorrupt,
	fault.ErrUncertain, fault.ErrClosed, syscall.ENOSPC, fs.ErrPermission, fault.ErrRaced,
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
