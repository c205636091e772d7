package fromparquet

import (
	"errors"
	"io"
	"slices"

	"github.com/tarnlake/tarn/table/format/internal/source"
)

const (
	historyBytes = 1 << 20  // are gathered for one write
	nearBytes    = 64 << 10 // stay after it: LZ4 reaches no further back, nor do most writers of Snappy
)

var errReach = errors.New("it repeats bytes from before its start")

// history takes a page as it is decompressed into a file, and can repeat what it has taken.
type history struct {
	file    *source.Temp
	size    int    // that the page claims
	written int    // bytes in the file
	recent  []byte // those that follow
}

func (h *history) left() int { return h.size - h.written - len(h.recent) }

// extend returns room for at least one more byte, and up to n.
func (h *history) extend(n int) ([]byte, error) {
	if n < 0 || n > h.left() {
		return nil, errPageSize
	}
	if len(h.recent) == historyBytes {
		if _, err := h.file.Write(h.recent[:historyBytes-nearBytes]); err != nil {
			return nil, err
		}
		h.written, h.recent = h.written+historyBytes-nearBytes, slices.Delete(h.recent, 0, historyBytes-nearBytes)
	}
	at := len(h.recent)
	h.recent = slices.Grow(h.recent, historyBytes-at)[:min(at+n, historyBytes)]
	return h.recent[at:], nil
}

// literal takes the next n bytes of src.
func (h *history) literal(src io.Reader, n int) error {
	for n != 0 {
		room, err := h.extend(n)
		if err != nil {
			return err
		}
		if _, err := io.ReadFull(src, room); err != nil {
			return err
		}
		n -= len(room)
	}
	return nil
}

// repeat takes n bytes from some distance back, which may be less than n.
func (h *history) repeat(distance, n int) error {
	if distance <= 0 || distance > h.written+len(h.recent) {
		return errReach
	}
	for n > 0 {
		room, err := h.extend(n)
		if err != nil {
			return err
		}
		n -= len(room)
		from := len(h.recent) - len(room) - distance
		if from < 0 {
			far := min(-from, len(room))
			if _, err := h.file.ReadAt(room[:far], int64(h.written+from)); err != nil {
				return err
			}
			room, from = room[far:], 0
		}
		for len(room) > 0 { // each copy doubles what the next can take
			room = room[copy(room, h.recent[from:len(h.recent)-len(room)]):]
		}
	}
	return nil
}

// rest takes all of src, and reads on to its end, where its checksum is.
func (h *history) rest(src io.Reader) error {
	if err := h.literal(src, h.left()); err != nil {
		return err
	}
	return readExactly(nil, src)
}

func (h *history) finish() error {
	if h.left() != 0 {
		return errPageSize
	}
	_, err := h.file.Write(h.recent)
	return err
}
