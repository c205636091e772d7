package textfile

import (
	"errors"
	"iter"
	"time"

	"github.com/tarnlake/tarn/table/format/internal/source"
)

// lookAhead yields the chunks that Next has yet to return, without using them up, until the stream ends or fails, or
// a pipe has been quiet for the given time. Each is the caller's to keep.
func (r *chunkReader) lookAhead(wait time.Duration) iter.Seq[*chunk] {
	return func(yield func(*chunk) bool) {
		for i := 0; ; i++ {
			var c *chunk
			var err error
			if i < len(r.queue.chunks) {
				c, err = r.queue.load(i)
			} else if c, _ = r.read(wait); c != nil { // any error stays in r.err, for Next
				err = r.queue.push(c)
			}
			if err != nil {
				r.err = err
			}
			if c == nil || err != nil || !yield(c) {
				return
			}
		}
	}
}

// chunkQueue holds chunks that have been read ahead.
type chunkQueue struct {
	spillBuffer
	chunks []queuedChunk
}

// queuedChunk is a chunk whose text lies in the queue's buffer.
type queuedChunk struct {
	chunk    // with no text
	at, size int64
}

func (b *chunkQueue) push(c *chunk) error {
	s := queuedChunk{*c, b.size, int64(len(c.Text))}
	if err := b.append(c.Text); err != nil {
		return err
	}
	s.Text = nil
	b.chunks = append(b.chunks, s)
	return nil
}

func (b *chunkQueue) load(i int) (*chunk, error) {
	c := b.chunks[i].chunk
	c.Text = make([]byte, b.chunks[i].size)
	return &c, b.readAt(c.Text, b.chunks[i].at)
}

func (b *chunkQueue) pop() (*chunk, error) {
	c, err := b.load(0)
	if b.chunks = b.chunks[1:]; len(b.chunks) == 0 {
		err = errors.Join(err, b.close())
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// spillBuffer holds bytes: in memory while they are few, and then in a temporary file. The zero value is empty.
type spillBuffer struct {
	size   int64
	memory []byte
	file   *source.Temp
}

const spillThreshold = 8 << 20

func (s *spillBuffer) append(data []byte) (err error) {
	if s.size += int64(len(data)); s.size <= spillThreshold {
		s.memory = append(s.memory, data...)
		return nil
	}
	if s.file == nil {
		if s.file, err = source.NewTemp(); err != nil {
			return err
		}
	}
	_, err = s.file.Write(data)
	return err
}

func (s *spillBuffer) readAt(dst []byte, at int64) error {
	inMemory := int64(len(s.memory))
	n := copy(dst, s.memory[min(at, inMemory):])
	if n == len(dst) {
		return nil
	}
	_, err := s.file.ReadAt(dst[n:], at+int64(n)-inMemory)
	return err
}

// close empties s.
func (s *spillBuffer) close() error {
	defer func() { *s = spillBuffer{} }()
	return s.file.Close()
}
