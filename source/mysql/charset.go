package mysql

import (
	"context"
	"fmt"
	"strings"
)

// charset turns the log's text into UTF-8. The server converts a copy's, and its tables differ from everybody else's here and there.
// So each character is converted by the server too, the first time that it is met.
type charset struct {
	server *server
	name   string
	// width returns the bytes of the character that some text begins with.
	width  func(text []byte) int
	single [256]string
	longer map[string]string
}

// charsetOf returns the character set of a collation. It is nil if its text needs no conversion.
func (l *changeLog) charsetOf(collation int) (*charset, error) {
	name, known := l.server.charsets[collation]
	if !known {
		return nil, fmt.Errorf("the log has the collation %d, which the server does not list", collation)
	} else if name == "binary" || strings.HasPrefix(name, "utf8") {
		return nil, nil
	}
	if l.charsets[name] == nil {
		l.charsets[name] = &charset{server: l.server, name: name, width: widthIn(name), longer: map[string]string{}}
	}
	return l.charsets[name], nil
}

func widthIn(charset string) func([]byte) int {
	choose := func(condition bool, yes, no int) int {
		if condition {
			return yes
		}
		return no
	}
	switch charset {
	case "big5", "gbk", "gb2312", "euckr":
		return func(b []byte) int { return choose(b[0] > 0x80, 2, 1) }
	case "gb18030":
		return func(b []byte) int { return choose(b[0] > 0x80, choose(len(b) > 1 && b[1] <= '9', 4, 2), 1) }
	case "sjis", "cp932":
		return func(b []byte) int { return choose(b[0] > 0x80 && b[0] < 0xa0 || b[0] >= 0xe0, 2, 1) }
	case "ujis", "eucjpms":
		return func(b []byte) int { return choose(b[0] == 0x8f, 3, choose(b[0] > 0x80, 2, 1)) }
	case "ucs2":
		return func([]byte) int { return 2 }
	case "utf16":
		return func(b []byte) int { return choose(b[0]&0xfc == 0xd8, 4, 2) }
	case "utf16le":
		return func(b []byte) int { return choose(len(b) > 1 && b[1]&0xfc == 0xd8, 4, 2) }
	case "utf32":
		return func([]byte) int { return 4 }
	}
	return func([]byte) int { return 1 }
}

func (c *charset) appendUTF8(ctx context.Context, to, text []byte) ([]byte, error) {
	for len(text) > 0 {
		converted, width := c.single[text[0]], 1
		if converted == "" {
			width = min(c.width(text), len(text))
			converted = c.longer[string(text[:width])]
		}
		if converted == "" {
			rows, err := c.server.query(ctx, fmt.Sprintf("SELECT CONVERT(_%s x'%x' USING utf8mb4)", c.name, text[:width]))
			if err != nil {
				return to, err
			}
			if converted = rows[0][0]; width == 1 && c.width(text) == 1 {
				c.single[text[0]] = converted
			} else {
				c.longer[string(text[:width])] = converted
			}
		}
		to, text = append(to, converted...), text[width:]
	}
	return to, nil
}
