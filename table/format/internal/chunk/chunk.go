package chunk

import (
	"bytes"
	"sync"
)

// Size is that of an ordinary chunk. It and the columns made from it fit in a core's cache.
const Size = 1 << 20

var buffers = sync.Pool{New: func() any { return new([Size]byte) }}

// Chunk is some whole records.
type Chunk struct {
	Text        []byte
	Line        int64 // the number of its first line
	First, Last bool  // of the stream; only the last may be empty, or end within a record
}

// Free offers c's memory for reuse. It is optional.
func (c *Chunk) Free() {
	if cap(c.Text) == Size {
		buffers.Put((*[Size]byte)(c.Text[:Size]))
	}
	c.Text = nil
}

// Lines counts the line breaks in text, which does not end between a CR and an LF.
func Lines(text []byte) int64 {
	n := bytes.Count(text, []byte{'\n'})
	for {
		at := bytes.IndexByte(text, '\r')
		if at < 0 {
			return int64(n)
		}
		if text = text[at+1:]; len(text) == 0 || text[0] != '\n' {
			n++
		}
	}
}

// LineAt returns the number of the line that holds c.Text[at].
func (c *Chunk) LineAt(at int) int64 { return c.Line + Lines(c.Text[:at]) }

// Cutter finds where records end.
type Cutter interface {
	// Scan reads the next bytes of the text. It returns the position in them after the last record that they
	// complete, or 0.
	Scan(text []byte) int
	// Restart says that the next bytes begin a chunk, and whether that is the first.
	Restart(first bool)
}
