package textfile

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// linger is how long whole records from a pipe wait for more to join them.
const linger = 5 * time.Millisecond

// chunkReader cuts a stream into chunks.
type chunkReader struct {
	stream   *source.Stream
	splitter splitter
	charset  source.Charset
	line     int64
	started  bool
	afterCR  bool  // the last chunk ended with a CR, so an LF that follows belongs to it
	err      error // what follows the chunks that have been made

	buffer []byte    // read, but in no chunk yet
	whole  int       // the end of its last whole record
	since  time.Time // when it first had one
	long   spool     // what precedes buffer, of a record that outgrew it
	ahead  backlog
}

// newChunkReader returns a reader of s, which is now at the given line. Its caller may have learned of the charset
// from what it skipped.
func newChunkReader(s *source.Stream, splitter splitter, line int64, charset source.Charset) *chunkReader {
	splitter.Restart(true)
	return &chunkReader{stream: s, splitter: splitter, line: line, charset: charset, buffer: buffers.Get().(*[chunkBytes]byte)[:0]}
}

// Close frees what r holds, but not its stream.
func (r *chunkReader) Close() error { return errors.Join(r.long.close(), r.ahead.close()) }

// Next returns the next chunk, or io.EOF after the last. It returns nil if a pipe has completed none in the given
// time. Whole records that precede a fault come before its error.
func (r *chunkReader) Next(wait time.Duration) (*chunk, error) {
	if len(r.ahead.chunks) > 0 {
		return r.ahead.pop()
	}
	return r.read(wait)
}

func (r *chunkReader) read(wait time.Duration) (*chunk, error) {
	for r.err == nil {
		full, patience := len(r.buffer) == cap(r.buffer), wait
		switch {
		case full && r.whole > 0:
			return r.cut(r.whole, false)
		case full:
			r.spill()
			continue
		case r.whole > 0:
			patience = min(wait, linger-time.Since(r.since))
		}
		have := len(r.buffer)
		n, err := r.stream.ReadWithin(r.buffer[have:cap(r.buffer)], patience)
		r.buffer = r.buffer[:have+n]
		r.scan(have)
		switch quiet := errors.Is(err, os.ErrDeadlineExceeded); {
		case quiet && r.whole > 0 && time.Since(r.since) >= linger:
			return r.cut(r.whole, false)
		case quiet:
			return nil, nil
		case errors.Is(err, io.EOF):
			r.err = err
			return r.cut(len(r.buffer), true)
		case err != nil && r.whole > 0:
			r.err = err
			return r.cut(r.whole, false)
		}
		r.err = err
	}
	return nil, r.err
}

// scan shows the splitter the buffer from the given position on.
func (r *chunkReader) scan(from int) {
	if r.afterCR && len(r.buffer) > 0 {
		if r.afterCR = false; r.buffer[0] == '\n' {
			r.buffer = r.buffer[:copy(r.buffer, r.buffer[1:])]
		}
	}
	if end := r.splitter.Scan(r.buffer[from:]); end > 0 {
		if r.whole == 0 {
			r.since = time.Now()
		}
		r.whole = from + end
	}
}

// spill sets aside a buffer that holds only a part of one record. So a record is in memory only once it is known
// to be within the limit.
func (r *chunkReader) spill() {
	if r.long.size+int64(len(r.buffer)) > limit.LineBytes {
		r.err = target.AtLine(r.stream.File.Name, r.line, "", fault.Invalidf(
			"the record is longer than the limit of %d MiB; is a quote or a bracket left open?", limit.LineBytes>>20))
		return
	}
	r.err, r.buffer = r.long.append(r.buffer), r.buffer[:0]
}

// cut makes a chunk of the first end bytes of the buffer.
func (r *chunkReader) cut(end int, last bool) (*chunk, error) {
	c := &chunk{Text: r.buffer[:end], Line: r.line, First: !r.started, Last: last}
	r.buffer, r.whole, r.started = append(buffers.Get().(*[chunkBytes]byte)[:0], r.buffer[end:]...), 0, true
	if r.long.size > 0 {
		text := make([]byte, r.long.size, r.long.size+int64(end))
		if err := errors.Join(r.long.readAt(text, 0), r.long.close()); err != nil {
			r.err = err
			return nil, err
		}
		c.Text = append(text, c.Text...)
	}
	if r.stream.UTF8() {
		r.charset = source.UTF8
	}
	decoded, at, err := r.charset.Decode(c.Text)
	if err != nil {
		r.err = target.AtLine(r.stream.File.Name, c.LineAt(at), "", err)
		r.splitter.Restart(c.First)
		if end = r.splitter.Scan(c.Text[:at]); end == 0 {
			return nil, r.err
		}
		if decoded, _, err = r.charset.Decode(c.Text[:end]); err != nil {
			return nil, r.err
		}
		c.Last = false
	}
	c.Text = decoded
	r.line, r.afterCR = r.line+countLines(decoded), len(decoded) > 0 && decoded[len(decoded)-1] == '\r'
	r.splitter.Restart(false)
	r.scan(0)
	return c, nil
}
