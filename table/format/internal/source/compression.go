package source

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/tarnlake/tarn/internal/fault"
)

const (
	// maxLayers admits a file that was compressed again in transit, but not one that decompresses to itself for ever.
	maxLayers = 2
	// maxZstdWindow is the most memory that a zstd frame may ask for, as in the zstd command.
	maxZstdWindow = 128 << 20
)

// unsupported lists the kinds of file that are mistaken for input, by their first bytes, and what to do about each.
var unsupported = []struct{ magic, advice string }{
	{"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
	{"\xfd7zXZ\x00", "compressed with xz; pipe it through xz -dc"},
	{"\x04\x22\x4d\x18", "compressed with LZ4; pipe it through lz4 -dc"},
	{"Obj\x01", "Avro; convert it to Parquet or JSON Lines"},
	{"SQLite format 3\x00", "an SQLite database; export it as CSV"},
}

// content reads a file decompressed, and decoded if its encoding is known.
type content struct {
	reader  io.Reader
	plain   *io.SectionReader // the same, if the file is regular and has no layers
	utf8    bool
	recoded bool // reader turns another encoding into UTF-8
	guessed bool // that encoding is UTF-16, which only a zero byte showed
	closers []func()
}

func (c *content) close() {
	for _, closer := range c.closers {
		closer()
	}
}

func (c *content) open(f *File, o Options) error {
	stored, file, err := f.open()
	if err != nil {
		return err
	}
	if file != nil {
		c.closers = append(c.closers, func() { _ = file.Close() }) // it was only read
	}
	r := bufio.NewReaderSize(countingReader{stored, o.Progress}, blockSize)
	c.reader = r
	if o.verbatim {
		return nil
	}
	if f.Regular() {
		c.plain = stored.(*io.SectionReader)
	}
	for layers := 0; ; layers++ {
		inner, err := c.decompress(r)
		if err != nil {
			return err
		} else if inner == nil {
			break
		} else if layers == maxLayers {
			return fault.Invalidf("it is compressed more than %d times over; decompress it first", maxLayers)
		}
		r, c.plain = bufio.NewReaderSize(inner, blockSize), nil
	}
	for _, kind := range unsupported {
		if startsWith(r, kind.magic) {
			return fault.Invalidf("it is %s", kind.advice)
		}
	}
	c.reader = r
	if !o.Binary {
		c.decode(r, o)
	}
	return nil
}

// startsWith waits for no byte after the first that differs, since a pipe may have nothing more to give.
func startsWith(r *bufio.Reader, magic string) bool {
	for n := 1; n <= len(magic); n++ {
		if head, _ := r.Peek(n); len(head) < n || head[n-1] != magic[n-1] {
			return false
		}
	}
	return true
}

// decompress returns nil if r is not compressed.
func (c *content) decompress(r *bufio.Reader) (io.Reader, error) {
	switch {
	case startsWith(r, "\x1f\x8b"):
		return decompressor{"gzip", &gzipMembers{source: r}}, nil
	case startsWith(r, "\x28\xb5\x2f\xfd"), startsWith(r, "\x50\x2a\x4d\x18"): // pzstd starts with a skippable frame
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		c.closers = append(c.closers, z.Close)
		return decompressor{"zstd", z}, nil
	case startsWith(r, "BZh"):
		if head, _ := r.Peek(10); strings.HasSuffix(string(head), "1AY&SY") {
			return decompressor{"bzip2", bzip2.NewReader(r)}, nil
		}
	}
	return nil, nil
}

// decompressor turns the errors of a decompressing reader into messages for the user.
type decompressor struct {
	name string
	r    io.Reader
}

func (c decompressor) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	switch {
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, fault.ErrInvalid), errors.As(err, new(readError)):
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fault.Invalidf("the %s data is cut off", c.name)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		err = fault.Invalidf("it needs more than %d MiB to decompress; compress it without --long", maxZstdWindow>>20)
	default:
		err = fault.Invalidf("the %s data is damaged (%w)", c.name, err)
	}
	return n, err
}

// gzipMembers reads gzip files that were joined. gzip.Reader does that too, but holds back the end of each until
// the next has begun.
type gzipMembers struct {
	source *bufio.Reader
	member gzip.Reader
	open   bool
}

func (m *gzipMembers) Read(p []byte) (int, error) {
	for {
		if !m.open {
			if _, err := m.source.Peek(1); err != nil {
				return 0, err
			}
			if err := m.member.Reset(m.source); errors.Is(err, io.EOF) {
				return 0, io.ErrUnexpectedEOF
			} else if err != nil {
				return 0, err
			}
			m.member.Multistream(false)
		}
		n, err := m.member.Read(p)
		if m.open = !errors.Is(err, io.EOF); m.open {
			return n, err
		} else if n > 0 {
			return n, nil
		}
	}
}
