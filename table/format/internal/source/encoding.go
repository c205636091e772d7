package source

import (
	"bufio"
	"bytes"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/tarnlake/tarn/internal/fault"
)

// EncodingNamed returns the encoding of a name such as utf-8, latin1, cp1251 or shift_jis.
func EncodingNamed(name string) (encoding.Encoding, error) {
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

// wideEncodings are the encodings that a byte-order mark selects. UTF-32 comes first, because its little-endian mark
// starts with that of UTF-16.
var wideEncodings = []struct {
	mark, name string
	encoding   encoding.Encoding
}{
	{"\xff\xfe\x00\x00", "UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{"\x00\x00\xfe\xff", "UTF-32", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{"\xff\xfe", "UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\xfe\xff", "UTF-16", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// decode makes c read r as UTF-8, where a byte-order mark, the options or a zero byte in the first character give
// its encoding. Other text is left as it is, for Charset.
func (c *content) decode(r *bufio.Reader, o Options) {
	from := func(e encoding.Encoding, name string) {
		c.reader, c.plain, c.utf8, c.recoded = transform.NewReader(r, strictDecoder{e.NewDecoder(), e, name}), nil, true, true
	}
	if cutPrefix(r, "\xef\xbb\xbf") {
		c.utf8 = true
		return
	}
	for _, wide := range wideEncodings {
		if cutPrefix(r, wide.mark) {
			from(wide.encoding, wide.name)
			return
		}
	}
	switch head, _ := r.Peek(2); {
	case o.Encoding == unicode.UTF8:
		c.utf8 = true
	case o.Encoding != nil && !startsWith(r, "PAR1\x15") && !startsWith(r, "ARROW1\x00") && !startsWith(r, "\xff\xff\xff\xff"):
		from(o.Encoding, "")
	case len(head) == 2 && head[0] != 0 && head[1] == 0:
		c.guessed = true
		from(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "UTF-16")
	case len(head) == 2 && head[0] == 0 && head[1] != 0:
		c.guessed = true
		from(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "UTF-16")
	}
}

func cutPrefix(r *bufio.Reader, prefix string) bool {
	found := startsWith(r, prefix)
	if found {
		_, _ = r.Discard(len(prefix)) // it is buffered
	}
	return found
}

// strictDecoder refuses the bytes that a decoder of x/text would replace with U+FFFD. It lets through a U+FFFD that
// the file really holds, which it knows by encoding the text again and getting the same bytes.
type strictDecoder struct {
	transform.Transformer
	encoding encoding.Encoding
	name     string // empty if the user chose the encoding
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	at := bytes.Index(dst[:written], []byte("\uFFFD"))
	if at < 0 {
		return written, read, err
	}
	switch again, _ := d.encoding.NewEncoder().Bytes(dst[:written]); {
	case bytes.Equal(again, src[:read]):
		return written, read, err
	case d.name == "":
		return at, read, fault.Invalidf("it has bytes that are no character in the encoding given; check --encoding")
	case atEOF:
		return at, read, fault.Invalidf("the %s text is cut off", d.name)
	default:
		return at, read, fault.Invalidf("the %s text is damaged", d.name)
	}
}
