package textfile

import (
	"bytes"
	"errors"
	"io"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/source"
)

// openJSON returns the syntax of s and a reader of its chunks.
func openJSON(s *source.Stream) (jsonSyntax, *chunkReader, error) {
	head, err := s.Peek(chunkBytes, source.Forever, func(head []byte) bool { return jsonscan.SkipSpace(head, 0) < len(head) })
	if err != nil && !errors.Is(err, io.EOF) {
		return jsonSyntax{}, nil, err
	}
	syntax := jsonSyntax{array: bytes.HasPrefix(head[jsonscan.SkipSpace(head, 0):], []byte("["))}
	return syntax, newChunkReader(s, &jsonSplitter{array: syntax.array}, 1, 0), nil
}

// jsonSplitter follows strings and brackets. In an array it cuts only right after an element, so that every chunk but the
// first starts at the same point of the grammar.
type jsonSplitter struct {
	array           bool
	depth           int
	quoted, escaped bool
}

func (c *jsonSplitter) Restart(first bool) {
	if *c = (jsonSplitter{array: c.array}); c.array && !first {
		c.depth = 1
	}
}

func (c *jsonSplitter) Scan(text []byte) (end int) {
	base := 1
	if !c.array {
		if base, end = 0, lastLineStart(text); end > 0 {
			c.Restart(false)
		}
	}
	for at := end; at < len(text); at++ {
		b := text[at]
		switch {
		case c.escaped:
			c.escaped = false
		case c.quoted:
			for b != '"' && b != '\\' && at+1 < len(text) {
				at++
				b = text[at]
			}
			c.quoted, c.escaped = b != '"', b == '\\'
		case b == '"':
			c.quoted = true
		case b == '{' || b == '[':
			c.depth++
		case b == '}' || b == ']':
			if c.depth--; c.depth == base {
				end = at + 1
			}
		case b == '\n' && c.depth <= 0 && !c.array:
			end = at + 1
		}
	}
	return end
}

// lastLineStart returns the start of the last line that must begin a record, or 0. That is one that starts with a
// brace where none may stand within a value. It spares JSON Lines the scan of all but a line.
func lastLineStart(text []byte) int {
	for end := len(text); ; {
		if end = bytes.LastIndexByte(text[:end], '\n'); end < 0 {
			return 0
		}
		if end+1 < len(text) && text[end+1] == '{' {
			if before := bytes.TrimRight(text[:end], " \t\r\n"); len(before) > 0 && bytes.IndexByte([]byte("[,:"), before[len(before)-1]) < 0 {
				return end + 1
			}
		}
	}
}
