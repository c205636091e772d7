package textfile

import (
	"errors"
	"io"
	"iter"

	"github.com/tarnlake/tarn/table/format/internal/source"
)

// pipeline works on a few chunks at once, and gives the results in order.
type pipeline[T any] struct {
	chunks  *chunkReader
	threads int
	work    func(*chunk) T
	running []job[T]
}

type job[T any] struct {
	chunk  *chunk
	result chan T
}

// each calls accept with every chunk and its result, and frees the chunk. It returns the first error, once no work
// is running.
func (w *pipeline[T]) each(accept func(*chunk, T) error) error {
	defer func() {
		for _, j := range w.running {
			<-j.result
		}
	}()
	for {
		err := w.fill()
		if len(w.running) == 0 {
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		j := w.running[0]
		w.running = w.running[1:]
		if err := accept(j.chunk, <-j.result); err != nil {
			return err
		}
		j.chunk.free()
	}
}

// fill starts work on the chunks that have arrived. It waits for a pipe only if there is nothing else to do, and takes
// in no more after a record so long that it needed a chunk of its own.
func (w *pipeline[T]) fill() error {
	for n := len(w.running); n <= w.threads && (n == 0 || len(w.running[n-1].chunk.Text) <= 4*chunkBytes); n = len(w.running) {
		wait := source.Forever
		if n > 0 {
			wait = 0
		}
		c, err := w.chunks.Next(wait)
		if err != nil || c == nil && n > 0 {
			return err
		} else if c == nil {
			continue
		}
		j := job[T]{c, make(chan T, 1)}
		w.running = append(w.running, j)
		go func() { j.result <- w.work(c) }()
	}
	return nil
}

// inFlight yields the chunk being accepted and those that follow it in the pipeline.
func (w *pipeline[T]) inFlight(current *chunk) iter.Seq[*chunk] {
	return func(yield func(*chunk) bool) {
		more := yield(current)
		for i := 0; more && i < len(w.running); i++ {
			more = yield(w.running[i].chunk)
		}
	}
}
