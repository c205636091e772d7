package source

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding"

	"github.com/tarnlake/tarn/internal/fault"
)

// Options says how to open a file.
type Options struct {
	Encoding encoding.Encoding // from EncodingNamed; nil leaves it to the content
	Binary   bool              // the content is known not to be text
	Progress *atomic.Int64     // if set, counts the stored bytes read
	// OnGuess, if set, is told of a file whose encoding is neither stated nor UTF-8, perhaps many times.
	OnGuess func(file, encoding string)

	verbatim bool // give the stored bytes, neither decompressed nor decoded
}

// Forever is a wait without end.
const Forever = time.Duration(math.MaxInt64)

// Stream is a file's content, decompressed and with no byte-order mark. It is not safe for concurrent use.
type Stream struct {
	File *File

	ctx        context.Context
	options    Options
	content    content     // a prefetcher may still be setting its fields until it has sent a block
	prefetcher *prefetcher // nil for a regular file that is stored as it is
	peeked     []byte
	err        error // what follows peeked
	temp       *Temp
}

// Open starts to read f. Once ctx is done, reads fail with its cause.
func (f *File) Open(ctx context.Context, o Options) (*Stream, error) {
	if o.Progress == nil {
		o.Progress = new(atomic.Int64)
	}
	s := &Stream{File: f, ctx: ctx, options: o}
	if f.text != nil {
		s.content.reader, s.content.utf8 = f.text(), true
		return s, nil
	}
	if !f.Regular() {
		if f.used {
			return nil, fault.Invalidf("%s can be read only once", f.Name)
		}
		f.used, s.prefetcher = true, startPrefetcher(&s.content, func() error { return s.content.open(f, o) })
		return s, nil
	}
	if err := s.content.open(f, o); err != nil {
		s.content.close()
		return nil, f.named(err)
	}
	if s.content.plain == nil {
		s.prefetcher = startPrefetcher(&s.content, func() error { return nil })
	}
	return s, nil
}

// Close stops reading. It does not wait for a read that is blocked on a pipe.
func (s *Stream) Close() error {
	if s.prefetcher == nil {
		s.content.close()
	} else {
		s.prefetcher.stop(s.File.Regular())
	}
	return s.temp.Close()
}

// UTF8 reports whether the text is known to be meant as UTF-8. It is valid once a byte has been read.
func (s *Stream) UTF8() bool { return s.content.utf8 }

// Recoded reports whether the text is not the stored bytes, which are in another encoding. It is valid as UTF8 is.
func (s *Stream) Recoded() bool { return s.content.recoded }

// ReportGuess calls Options.OnGuess if the text, which has been read in the given charset, deserves it.
func (s *Stream) ReportGuess(c Charset) {
	switch {
	case s.options.OnGuess == nil:
	case s.content.guessed:
		s.options.OnGuess(s.File.Name, "UTF-16")
	case c == Windows1252:
		s.options.OnGuess(s.File.Name, "Windows-1252")
	}
}

// Read reads as io.Reader does. It returns what a pipe has, without waiting for more.
func (s *Stream) Read(p []byte) (int, error) { return s.ReadWithin(p, Forever) }

// ReadWithin is Read, but returns os.ErrDeadlineExceeded if a pipe stays quiet for so long.
func (s *Stream) ReadWithin(p []byte, wait time.Duration) (int, error) {
	if len(s.peeked) > 0 {
		n := copy(p, s.peeked)
		s.peeked = s.peeked[n:]
		return n, nil
	}
	return s.read(p, wait)
}

func (s *Stream) read(p []byte, wait time.Duration) (n int, err error) {
	if s.err == nil {
		s.err = context.Cause(s.ctx)
	}
	if s.err != nil {
		return 0, s.err
	}
	switch {
	case s.prefetcher == nil:
		n, err = s.content.reader.Read(p)
	case s.File.Regular():
		n, err = s.prefetcher.read(s.ctx, p, Forever)
	default:
		if n, err = s.prefetcher.read(s.ctx, p, wait); errors.Is(err, errTimeout) {
			return 0, err
		}
	}
	s.err = s.File.named(err)
	if n > 0 {
		return n, nil
	}
	return 0, s.err
}

// Peek returns the start of what is still to be read. It reads until enough returns true, it has the given number of
// bytes, or a pipe has been quiet for the given time. It also returns io.EOF if nothing follows.
func (s *Stream) Peek(maxBytes int, wait time.Duration, enough func(head []byte) bool) ([]byte, error) {
	// Calling enough can be costly. While bytes keep coming, it is called only when the head has doubled. When they stop,
	// it is called after a pause of several times the length of its last call.
	const minPause, pauseFactor = time.Millisecond, 4
	for seen, quiet, pause := 0, false, minPause; len(s.peeked) < maxBytes; {
		have, timeout := len(s.peeked), min(wait, pause)
		if quiet || have >= 2*seen {
			began := time.Now()
			seen, timeout = have, wait
			if enough(s.peeked) {
				break
			}
			pause = minPause + pauseFactor*time.Since(began)
		}
		s.peeked = slices.Grow(s.peeked, min(maxBytes-have, max(have, blockSize)))
		n, err := s.read(s.peeked[have:cap(s.peeked)], timeout)
		s.peeked, quiet = s.peeked[:have+n], errors.Is(err, os.ErrDeadlineExceeded)
		if quiet && seen == have {
			break
		} else if err != nil && !quiet {
			if seen < have && enough(s.peeked) { // the next read meets the error again
				break
			}
			return s.peeked, err
		}
	}
	return s.peeked, nil
}

// Skip drops n bytes that Peek returned.
func (s *Stream) Skip(n int) { s.peeked = s.peeked[n:] }

// Section returns the whole content for random access, until Close. Nothing may have been read but by Peek. A
// pipe or a compressed file is first copied to a temporary file.
func (s *Stream) Section() (*io.SectionReader, error) {
	if s.prefetcher == nil {
		return io.NewSectionReader(countingReader{s.content.plain, s.options.Progress}, 0, s.content.plain.Size()), nil
	}
	var err error
	if s.temp, err = NewTemp(); err != nil {
		return nil, s.File.named(err)
	}
	size, err := io.Copy(s.temp, s)
	return io.NewSectionReader(s.temp, 0, size), err
}

// Reopen returns another stream of a regular file, from its start. It counts no progress.
func (s *Stream) Reopen() (*Stream, error) {
	o := s.options
	o.Progress = nil
	return s.File.Open(s.ctx, o)
}

// FailedWith reports whether err is what a read of s failed with.
func (s *Stream) FailedWith(err error) bool { return s.err != nil && errors.Is(err, s.err) }

// Canceled returns the cause of the stream's context being done, or nil.
func (s *Stream) Canceled() error { return context.Cause(s.ctx) }

// Plain reports whether s is a regular file that is stored as it is read.
func (s *Stream) Plain() bool { return s.prefetcher == nil }
