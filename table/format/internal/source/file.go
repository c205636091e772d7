package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
)

// File is one input. A regular file can be opened many times, and any other only once.
type File struct {
	Name string // for messages
	Size int64  // as stored, or -1 if the file is not regular

	path    string            // empty if one of the next three is set
	section *io.SectionReader // a regular file that is open already
	pipe    io.Reader
	text    func() io.Reader
	kept    *Temp
	used    bool
}

// FromReader returns the file that r reads.
func FromReader(name string, r io.Reader) *File {
	if f, ok := r.(*os.File); ok {
		info, statErr := f.Stat()
		at, seekErr := f.Seek(0, io.SeekCurrent)
		if statErr == nil && seekErr == nil && info.Mode().IsRegular() && info.Size() > at {
			return &File{Name: name, Size: info.Size() - at, section: io.NewSectionReader(f, at, info.Size()-at)}
		}
	}
	return &File{Name: name, Size: -1, pipe: r}
}

// FromText returns a regular file of text that is meant as UTF-8, and is made anew for each reading. Its size is not known, and it has
// no sections.
func FromText(name string, text func() io.Reader) *File { return &File{Name: name, text: text} }

// Regular reports whether f can be opened again.
func (f *File) Regular() bool { return f.Size >= 0 }

// CopyToTemp makes f regular, by copying a pipe to a temporary file that lasts until Close.
func (f *File) CopyToTemp(ctx context.Context) error {
	if f.Regular() {
		return nil
	}
	s, err := f.Open(ctx, Options{verbatim: true})
	if err != nil {
		return err
	}
	defer s.Close()
	if f.section, err = s.Section(); err != nil {
		return err
	}
	f.Size, f.kept, s.temp = f.section.Size(), s.temp, nil
	return nil
}

// Close removes what CopyToTemp stored.
func (f *File) Close() error { return f.kept.Close() }

// open returns the stored bytes, as a section if the file is regular, and whatever must be closed after them.
// It blocks on a named pipe that has no writer yet.
func (f *File) open() (io.Reader, *os.File, error) {
	switch {
	case f.section != nil:
		return io.NewSectionReader(f.section, 0, f.Size), nil, nil
	case f.pipe != nil:
		return f.pipe, nil, nil
	}
	file, err := os.Open(f.path)
	if err != nil {
		return nil, nil, errors.Unwrap(err)
	}
	if !f.Regular() {
		return file, file, nil
	}
	info, err := file.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return io.NewSectionReader(file, 0, info.Size()), file, nil
}

// countingReader adds the bytes read to a count, and wraps a failure in readError.
type countingReader struct {
	r io.Reader
	n *atomic.Int64
}

// readError keeps a decompressor from taking a failed read for damage.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

func (c countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n.Add(int64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		err = readError{err}
	}
	return n, err
}

func (c countingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.r.(io.ReaderAt).ReadAt(p, offset)
	c.n.Add(int64(n))
	return n, err
}

// named puts the file's name before an error other than io.EOF.
func (f *File) named(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return fmt.Errorf("%s: %w", f.Name, err)
}
