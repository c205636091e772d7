package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// chunkBytes is the size of an ordinary chunk. It and the columns made from it fit in a core's cache.
const chunkBytes = 1 << 20

var buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// chunk is a run of whole records, in UTF-8, that can be parsed independently of the rest of the file.
type chunk struct {
	Text        []byte
	Line        int64 // the number of its first line
	First, Last bool  // of the stream; only the last may be empty, or end within a record
	Damaged     bool  // some record is not UTF-8 after all, and is to be set aside
}

// free offers c's memory for reuse. It is optional.
func (c *chunk) free() {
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

// lineAt returns the number of the line that holds c.Text[at].
func (c *chunk) lineAt(at int) int64 { return c.Line + countLines(c.Text[:at]) }

// splitter finds where records end.
type splitter interface {
	// Scan reads the next bytes of the text. It returns the position in them after the last record that they
	// complete, or 0.
	Scan(text []byte) int
	// restart says that the next bytes begin a chunk, and whether that is the first.
	restart(first bool)
}

// flushDelay is how long whole records from a pipe wait for more to join them.
const flushDelay = 5 * time.Millisecond

// chunkReader cuts a stream into chunks.
type chunkReader struct {
	stream   *source.Stream
	splitter splitter
	charset  source.Charset
	recovery Recovery
	line     int64
	started  bool
	afterCR  bool  // the last chunk ended with a CR, so an LF that follows belongs to it
	err      error // for Next to return after the chunks that precede it

	buffer []byte      // read, but in no chunk yet
	whole  int         // the end of its last whole record
	since  time.Time   // when buffer first held a whole record
	long   spillBuffer // the start of a record that is longer than buffer
	queue  chunkQueue  // read by lookAhead, and not yet returned by Next
}

// newChunkReader returns a reader of the rest of s, which starts at the given line. charset is what any text before
// that has shown.
func newChunkReader(s *source.Stream, splitter splitter, line int64, charset source.Charset, r Recovery) *chunkReader {
	splitter.restart(true)
	if charset == 0 && r.Reject && r.live(s) { // one bad byte must not decide for all that is to come
		charset = source.UTF8
	}
	return &chunkReader{stream: s, splitter: splitter, line: line, charset: charset, recovery: r, buffer: buffers.Get().(*[chunkBytes]byte)[:0]}
}

// Close frees r's temporary files. It does not close the stream.
func (r *chunkReader) Close() error { return errors.Join(r.long.close(), r.queue.close()) }

// Next returns the next chunk, or io.EOF after the last. It returns nil if a pipe has completed none in the given
// time. Whole records that precede bad input come before its error.
func (r *chunkReader) Next(wait time.Duration) (*chunk, error) {
	if len(r.queue.chunks) > 0 {
		return r.queue.pop()
	}
	return r.read(wait)
}

func (r *chunkReader) read(wait time.Duration) (*chunk, error) {
	for r.err == nil {
		full, timeout := len(r.buffer) == cap(r.buffer), wait
		switch {
		case full && r.whole > 0:
			return r.cut(r.whole, false)
		case full:
			r.spill()
			continue
		case r.whole > 0:
			timeout = min(wait, flushDelay-time.Since(r.since))
		}
		have := len(r.buffer)
		n, err := r.stream.ReadWithin(r.buffer[have:cap(r.buffer)], timeout)
		r.buffer = r.buffer[:have+n]
		r.scan(have)
		switch quiet := errors.Is(err, os.ErrDeadlineExceeded); {
		case quiet && r.whole > 0 && time.Since(r.since) >= flushDelay:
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

// scan passes the buffer, from the given position on, to the splitter, and notes where its last whole record ends.
func (r *chunkReader) scan(from int) {
	if r.afterCR && len(r.buffer) > 0 {
		r.afterCR = false
		if r.buffer[0] == '\n' {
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

// spill moves a buffer that holds only a part of one record to r.long, so that a record over the limit is refused
// without ever being in memory.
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
	if r.stream.UTF8() && r.charset != source.Bytes {
		r.charset = source.UTF8
	}
	decoded, at, err := r.decode(c)
	if err != nil { // return the whole records before the bad byte, and keep the error for the next call
		r.err = target.Origin{File: r.stream.File.Name, Unit: "line", First: c.lineAt(at)}.Refuse(0, "", err)
		r.splitter.restart(c.First)
		if end = r.splitter.Scan(c.Text[:at]); end == 0 {
			return nil, r.err
		}
		if decoded, _, err = r.charset.Decode(c.Text[:end]); err != nil {
			return nil, r.err
		}
		c.Last = false
	}
	c.Text = decoded
	r.stream.ReportGuess(r.charset)
	r.line, r.afterCR = r.line+countLines(decoded), len(decoded) > 0 && decoded[len(decoded)-1] == '\r'
	r.splitter.restart(false)
	r.scan(0)
	return c, nil
}

// decode is Charset.Decode for a chunk. If bad records are set aside, text is taken for Windows-1252 only as long as it can
// all be that. Otherwise it is UTF-8, and the chunk may be Damaged.
func (r *chunkReader) decode(c *chunk) (decoded []byte, at int, err error) {
	before := r.charset
	decoded, at, err = r.charset.Decode(c.Text)
	if !r.recovery.Reject || before == source.Windows1252 {
		return decoded, at, err
	}
	if err != nil || r.charset == source.Windows1252 && r.stream.File.Regular() && !isWindows1252(r.stream) {
		r.charset, c.Damaged = source.UTF8, true
		return c.Text, 0, nil
	}
	return decoded, 0, nil
}

// isWindows1252 reads a regular file again, to see whether any line rules that out.
func isWindows1252(s *source.Stream) bool {
	again, err := s.Reopen()
	if err != nil {
		return true // as far as is known; the chunks that follow are checked too
	}
	defer again.Close()
	charset, lines := source.Windows1252, bufio.NewScanner(again)
	lines.Buffer(make([]byte, chunkBytes), limit.LineBytes)
	for lines.Scan() {
		if _, _, err := charset.Decode(lines.Bytes()); err != nil {
			return false
		}
	}
	return true
}
