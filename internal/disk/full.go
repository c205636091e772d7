package disk

import (
	"errors"
	"syscall"
)

// full is the system's error for a quota or a limit on a file's size. It also matches syscall.ENOSPC, since all that
// is done about a full disk applies: reads go on, and cleaning gives up the room that is held in reserve.
type full struct{ error }

func (f full) Unwrap() []error { return []error{f.error, syscall.ENOSPC} }

// orFull is applied to the error of each operation that takes room.
func orFull(err error) error {
	if errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return full{err}
	}
	return err
}

// IsFull reports whether an error is for want of room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) }
