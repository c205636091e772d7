package output

import (
	"bufio"
	"io"
	"runtime"
	"sync"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Column names and types one column of the batches that a writer takes.
type Column struct {
	Name string
	Type schema.Type
}

const (
	bufferBytes = 64 << 10
	partBytes   = 512 << 10 // how much of a batch one goroutine encodes at a time
	maxThreads  = 8
)

// Lines writes a format in which each row's text depends on that row alone.
type Lines struct {
	out        *bufio.Writer
	head, tail []byte
	// encoder prepares for a batch. The function it returns appends rows [from, to), and is safe for
	// concurrent use.
	encoder func(b *column.Batch, first bool) func(dst []byte, from, to int) []byte
	started bool // a row has been written
	parts   [][]byte
}

func newLines(out io.Writer) *Lines {
	return &Lines{out: bufio.NewWriterSize(out, bufferBytes), parts: make([][]byte, min(runtime.GOMAXPROCS(0), maxThreads))}
}

// Write writes a batch that has rows.
func (l *Lines) Write(b *column.Batch) error {
	encode := l.encoder(b, !l.started)
	l.started = true
	l.writeHead()
	step := max(1, b.Rows/(1+b.Size()/partBytes))
	for from := 0; from < b.Rows; from += step * len(l.parts) {
		parts := l.parts[:min(len(l.parts), (b.Rows-from+step-1)/step)]
		encodePart := func(i int) { parts[i] = encode(parts[i][:0], from+i*step, min(from+(i+1)*step, b.Rows)) }
		var others sync.WaitGroup
		for i := 1; i < len(parts); i++ {
			others.Go(func() { encodePart(i) })
		}
		encodePart(0)
		others.Wait()
		for _, part := range parts {
			if _, err := l.out.Write(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeHead leaves its error to the buffer, which repeats it at the next write or flush.
func (l *Lines) writeHead() {
	_, _ = l.out.Write(l.head)
	l.head = nil
}

// Flush passes on the header and all rows so far.
func (l *Lines) Flush() error {
	l.writeHead()
	return l.out.Flush()
}

// Close ends the text and flushes it.
func (l *Lines) Close() error {
	l.head = append(l.head, l.tail...)
	return l.Flush()
}
