package textfile

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/limit"
)

// jsonSplitter follows strings and brackets. In an array it cuts only right after an element, so that every chunk but the
// first starts at the same point of the grammar. Elsewhere it finds its footing again after a record that is cut off.
type jsonSplitter struct {
	array bool
	lines bool // see jsonSyntax.Lines. It then cuts within a line only between two objects
	eager bool // a brace that starts a line starts a record, except within a pretty-printed object
	jsonState
}

type jsonState struct {
	depth           int
	quoted, escaped bool
	last            byte // the last that is neither white space nor in a string
	atMargin        bool // the next byte starts a line
	tokens          int  // how many such bytes as last the record has had
	pretty          bool // its first line is a lone bracket
}

func (c *jsonSplitter) restart(first bool) {
	c.jsonState = jsonState{}
	if c.array && !first {
		c.depth = 1
	}
}

func (c *jsonSplitter) Scan(text []byte) (end int) {
	base := 1
	if !c.array {
		base, end = 0, lastLineStart(text)
		if end > 0 {
			c.restart(false)
		}
	}
	for at := end; at < len(text); at++ {
		b, atMargin := text[at], c.atMargin
		c.atMargin = b == '\n'
		switch {
		case b == '\n' && !c.array:
			c.pretty = c.pretty || c.tokens == 1
			if c.depth <= 0 || c.quoted && !c.pretty { // no string has a line break
				end = at + 1
				c.restart(false)
			}
			c.quoted, c.escaped = false, false
		case c.escaped:
			c.escaped = false
		case c.quoted:
			for b != '"' && b != '\\' && at+1 < len(text) && text[at+1] != '\n' {
				at++
				b = text[at]
			}
			c.quoted, c.escaped = b != '"', b == '\\'
		case b > ' ':
			if b == '{' && !c.array && c.startsRecord(atMargin) {
				end = max(end, at)
				c.restart(false)
			}
			c.quoted, c.last = b == '"', b
			c.tokens++
			switch b {
			case '{', '[':
				c.depth++
			case '}', ']':
				c.depth--
				if c.depth == base && (c.array || !c.lines) {
					end, c.tokens = at+1, 0
				}
			}
		}
	}
	return end
}

// startsRecord reports whether an opening brace at this point starts a record, whatever is still open.
func (c *jsonSplitter) startsRecord(atMargin bool) bool {
	return c.depth == 0 && c.last == '}' || atMargin && (!precedesValue(c.last) || c.eager && !c.pretty || c.depth > limit.JSONDepth)
}

// precedesValue reports whether a nested value can follow a byte.
func precedesValue(b byte) bool { return b == '[' || b == ',' || b == ':' }

// lastLineStart returns the start of the last line that surely begins a record, or 0. Such a line starts with a brace
// that cannot be nested. For JSON Lines this leaves only one line to scan.
func lastLineStart(text []byte) int {
	for end := len(text); ; {
		if end = bytes.LastIndexByte(text[:end], '\n'); end < 0 {
			return 0
		}
		if end+1 < len(text) && text[end+1] == '{' {
			if before := bytes.TrimRight(text[:end], " \t\r\n"); len(before) > 0 && !precedesValue(before[len(before)-1]) {
				return end + 1
			}
		}
	}
}

// lineSplitter cuts after any line.
type lineSplitter struct{}

func (lineSplitter) Scan(text []byte) int { return bytes.LastIndexByte(text, '\n') + 1 }
func (lineSplitter) restart(bool)         {}
