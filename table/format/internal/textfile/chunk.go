package textfile

import (
	"bytes"
	"sync"
)

// chunkBytes is that of an ordinary chunk. It and the columns made from it fit in a core's cache.
const chunkBytes = 1 << 20

var buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// chunk is some whole records.
type chunk struct {
	Text        []byte
	Line        int64 // the number of its first line
	First, Last bool  // of the stream; only the last may be empty, or end within a record
}

// Free offers c's memory for reuse. It is optional.
func (c *chunk) Free() {
	if cap(c.Text) == chunkBytes {
		buffers.Put((*[chunkBytes]byte)(c.Text[:chunkBytes]))
	}
	c.Text = nil
}

// countLines counts the line breaks in text, which does not end between a CR and an LF.
func countLines(text []byte) int64 {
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
func (c *chunk) LineAt(at int) int64 { return c.Line + countLines(c.Text[:at]) }

// splitter finds where records end.
type splitter interface {
	// Scan reads the next bytes of the text. It returns the position in them after the last record that they
	// complete, or 0.
	Scan(text []byte) int
	// Restart says that the next bytes begin a chunk, and whether that is the first.
	Restart(first bool)
}
