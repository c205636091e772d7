package source

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarnlake/tarn/internal/fault"
)

// LookUp returns the encoding of a name such as utf-8, latin1, cp1251 or shift_jis.
func LookUp(name string) (encoding.Encoding, error) {
	name = strings.ToLower(name)
	for _, spelling := range []string{name, strings.Replace(name, "-", "", 1), strings.Replace(name, "utf", "utf-", 1)} {
		if e, err := htmlindex.Get(spelling); err == nil && e != encoding.Replacement {
			return e, nil
		}
		if e, _ := ianaindex.IANA.Encoding(spelling); e != nil {
			return e, nil
		}
	}
	return nil, fault.Invalidf("unknown encoding %q; some are utf-8, utf-16le, windows-1252, iso-8859-2 and shift_jis", name)
}

// byteOrderMarks has UTF-32's before UTF-16's, which is the start of it.
var byteOrderMarks = []struct {
	mark string
	wide wide
}{
	{"\xff\xfe\x00\x00", wide{4, binary.LittleEndian}},
	{"\x00\x00\xfe\xff", wide{4, binary.BigEndian}},
	{"\xff\xfe", wide{2, binary.LittleEndian}},
	{"\xfe\xff", wide{2, binary.BigEndian}},
}

// decode makes c read r as UTF-8, where a byte-order mark, the options or the first characters say how.
func (c *content) decode(r *bufio.Reader, o Options) {
	if c.reader = r; o.Binary {
		return
	}
	through := func(t transform.Transformer) { c.reader, c.plain, c.utf8 = transform.NewReader(r, t), nil, true }
	if mark := "\xef\xbb\xbf"; startsWith(r, mark) {
		_, _ = r.Discard(len(mark)) // it is buffered
		c.utf8 = true
		return
	}
	for _, b := range byteOrderMarks {
		if startsWith(r, b.mark) {
			_, _ = r.Discard(len(b.mark))
			through(b.wide)
			return
		}
	}
	switch head, _ := r.Peek(2); {
	case o.Encoding == unicode.UTF8:
		c.utf8 = true
	case o.Encoding != nil && !startsWith(r, "PAR1\x15") && !startsWith(r, "ARROW1\x00") && !startsWith(r, "\xff\xff\xff\xff"):
		through(o.Encoding.NewDecoder())
		c.reader = checked{c.reader}
	case len(head) == 2 && head[0] != 0 && head[1] == 0:
		through(wide{2, binary.LittleEndian})
	case len(head) == 2 && head[0] == 0 && head[1] != 0:
		through(wide{2, binary.BigEndian})
	}
}

// checked refuses the replacement character that x/text's decoders put for bytes that they cannot read.
type checked struct{ r io.Reader }

func (c checked) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if at := bytes.Index(p[:n], []byte(string(utf8.RuneError))); at >= 0 {
		return at, fault.Invalidf("it has bytes that are no character in the encoding given; check --encoding")
	}
	return n, err
}

// wide converts UTF-16 or UTF-32. Unlike x/text's decoders, it tells damage from a replacement character.
type wide struct {
	size  int
	order binary.ByteOrder
}

func (wide) Reset() {}

func (w wide) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		r, size := w.next(src[read:])
		switch {
		case size == 0 && atEOF:
			return written, read, fault.Invalidf("the UTF-%d text is cut off", 8*w.size)
		case size == 0:
			return written, read, transform.ErrShortSrc
		case !utf8.ValidRune(r):
			return written, read, fault.Invalidf("the UTF-%d text is damaged", 8*w.size)
		case len(dst)-written < utf8.UTFMax:
			return written, read, transform.ErrShortDst
		}
		written, read = written+utf8.EncodeRune(dst[written:], r), read+size
	}
	return written, read, nil
}

// next returns the first character of src and its size, which is 0 if src holds only a part of it.
func (w wide) next(src []byte) (r rune, size int) {
	switch {
	case len(src) < w.size:
		return 0, 0
	case w.size == 4:
		return rune(w.order.Uint32(src)), 4
	}
	if r = rune(w.order.Uint16(src)); !utf16.IsSurrogate(r) {
		return r, 2
	} else if len(src) < 4 {
		return 0, 0
	}
	if pair := utf16.DecodeRune(r, rune(w.order.Uint16(src[2:]))); pair != utf8.RuneError {
		r = pair
	}
	return r, 4
}
