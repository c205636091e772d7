package wire

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/tarnlake/tarn/internal/fault"
)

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
