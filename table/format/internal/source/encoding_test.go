package source

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tarnlake/tarn/internal/fault"
)

func TestTextIsDecodedOrRefusedButNeverReplaced(t *testing.T) {
	for _, c := range []struct{ name, encoding, stored, want, refusal string }{
		{name: "UTF-16LE", stored: "\xff\xfea\x00\x3d\xd8\x00\xde", want: "a😀"},
		{name: "UTF-16BE with no mark", stored: "\x00a\x00\xe9", want: "aé"},
		{name: "UTF-32LE", stored: "\xff\xfe\x00\x00\x00\xf6\x01\x00", want: "😀"},
		{name: "UTF-32BE", stored: "\x00\x00\xfe\xff\x00\x00\x00a", want: "a"},
		{name: "a real U+FFFD", stored: "\xff\xfea\x00\xfd\xffb\x00", want: "a\uFFFDb"},
		{name: "a lone high surrogate", stored: "\xff\xfea\x00\x3d\xd8b\x00", want: "a", refusal: "UTF-16 text is damaged"},
		{name: "a lone low surrogate", stored: "\xff\xfea\x00\x00\xdeb\x00", want: "a", refusal: "UTF-16 text is damaged"},
		{name: "a cut pair", stored: "\xff\xfea\x00\x3d\xd8", want: "a", refusal: "UTF-16 text is cut off"},
		{name: "a cut code unit", stored: "\xff\xfea\x00b", want: "a", refusal: "UTF-16 text is cut off"},
		{name: "beyond Unicode", stored: "\x00\x00\xfe\xff\x00\x11\x00\x00", refusal: "UTF-32 text is damaged"},
		{name: "named", encoding: "shift_jis", stored: "a\x82\xa0", want: "aあ"},
		{name: "not as named", encoding: "shift_jis", stored: "a\x82\x20", want: "a", refusal: "check --encoding"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var o Options
			if c.encoding != "" {
				o.Encoding, _ = EncodingNamed(c.encoding)
			}
			for _, r := range []io.Reader{strings.NewReader(c.stored), iotest.OneByteReader(strings.NewReader(c.stored))} {
				s, err := FromReader("in", r).Open(t.Context(), o)
				if err != nil {
					t.Fatal(err)
				}
				got, err := io.ReadAll(s)
				_ = s.Close()
				if string(got) != c.want || errors.Is(err, fault.ErrInvalid) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got %q, %v; want %q, %q", got, err, c.want, c.refusal)
				}
			}
		})
	}
}
