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
	Encoding encoding.Encoding // from LookUp; nil leaves it to the content
	Binary   bool              // the content is known not to be text
	Progress *atomic.Int64     // if set, counts the stored bytes read

	verbatim bool
}

// Forever is a wait without end.
const Forever = time.Duration(math.MaxInt64)

// Stream is a file's content, decompressed and with no byte-order mark. It is not safe for concurrent use.
type Stream struct {
	File *File

	ctx     context.Context
	options Options
	content content // where there is a pump, its to write until it has sent a block
	pump    *pump   // nil for a regular file that is stored as it is
	peeked  []byte
	err     error // what follows peeked
	temp    *Temp
}

// Open starts to read f. Once ctx is done, reads fail with its cause.
func (f *File) Open(ctx context.Context, o Options) (*Stream, error) {
	if o.Progress == nil {
		o.Progress = new(atomic.Int64)
	}
	s := &Stream{File: f, ctx: ctx, options: o}
	if !f.Regular() {
		if f.used {
			return nil, fault.Invalidf("%s can be read only once", f.Name)
		}
		f.used, s.pump = true, startPump(&s.content, func() error { return s.content.open(f, o) })
		return s, nil
	}
	if err := s.content.open(f, o); err != nil {
		s.content.close()
		return nil, f.named(err)
	}
	if s.content.plain == nil {
		s.pump = startPump(&s.content, func() error { return nil })
	}
	return s, nil
}

// Close stops reading. It does not wait for a read that is blocked on a pipe.
func (s *Stream) Close() error {
	if s.pump == nil {
		s.content.close()
	} else {
		s.pump.stop(s.File.Regular())
	}
	return s.temp.Close()
}

// UTF8 reports whether the text is known to be meant as UTF-8. It holds once a byte has been read.
func (s *Stream) UTF8() bool { return s.content.utf8 }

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
	case s.pump == nil:
		n, err = s.content.reader.Read(p)
	case s.File.Regular():
		n, err = s.pump.read(s.ctx, p, Forever)
	default:
		if n, err = s.pump.read(s.ctx, p, wait); errors.Is(err, errQuiet) {
			return 0, os.ErrDeadlineExceeded
		}
	}
	if s.err = s.File.named(err); n > 0 {
		return n, nil
	}
	return 0, s.err
}

// Peek returns the start of what is still to be read. It reads on until enough is satisfied, it has most bytes,
// or a pipe has been quiet for the given time, and returns io.EOF too if nothing follows.
func (s *Stream) Peek(most int, wait time.Duration, enough func(head []byte) bool) ([]byte, error) {
	// While bytes keep coming, enough sees the head only each time that it has doubled. Otherwise it does after a
	// pause some times as long as its last look took, so looking never takes most of the time.
	const breath, looksPerPause = time.Millisecond, 4
	for seen, quiet, pause := 0, false, breath; len(s.peeked) < most; {
		have, patience := len(s.peeked), min(wait, pause)
		if quiet || have >= 2*seen {
			began := time.Now()
			if seen, patience = have, wait; enough(s.peeked) {
				break
			}
			pause = breath + looksPerPause*time.Since(began)
		}
		s.peeked = slices.Grow(s.peeked, min(most-have, max(have, blockSize)))
		n, err := s.read(s.peeked[have:cap(s.peeked)], patience)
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
	if s.pump == nil {
		return io.NewSectionReader(counted{s.content.plain, s.options.Progress}, 0, s.content.plain.Size()), nil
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
func (s *Stream) Plain() bool { return s.pump == nil }
