package textfile

import (
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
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

func (c *jsonSplitter) restart(first bool) {
	*c = (jsonSplitter{array: c.array})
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
			c.depth--
			if c.depth == base {
				end = at + 1
			}
		case b == '\n' && c.depth <= 0 && !c.array:
			end = at + 1
		}
	}
	return end
}

// lastLineStart returns the start of the last line that surely begins a record, or 0. Such a line starts with a brace
// that follows no "[", "," or ":", and so cannot be nested. For JSON Lines this leaves only one line to scan.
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

// jsonSyntax is how a JSON file lays out its records: one after another, or in arrays.
type jsonSyntax struct {
	SkipEmpty bool // fill passes over {}
	array     bool
}

// seek returns the start of the record that follows position at, which is 0 or the end of a record. If there is
// none it returns the length of the text.
func (s jsonSyntax) seek(c *chunk, at int) (int, error) {
	text := c.Text
	opening := c.First && at == 0
	at = jsonscan.SkipSpace(text, at)
	if !s.array {
		return at, nil
	}
	for ; at < len(text); at = jsonscan.SkipSpace(text, at+1) {
		switch {
		case opening && text[at] != '[':
			return at, jsonscan.Unexpected(text, at, "nothing after the array")
		case opening:
			if at = jsonscan.SkipSpace(text, at+1); at == len(text) {
				return at, jsonscan.ErrCutOff
			} else if text[at] != ']' {
				return at, nil
			}
		case text[at] == ',':
			if at = jsonscan.SkipSpace(text, at+1); at == len(text) {
				return at, jsonscan.ErrCutOff
			}
			return at, nil
		case text[at] != ']':
			return at, jsonscan.Unexpected(text, at, "',' or ']'")
		}
		opening = true // another array may follow
	}
	if c.Last && !opening {
		return at, errors.New("the JSON is cut off: its array is not closed")
	}
	return at, nil
}

// faultAt returns the position to report for an error met at end, in the record that starts at start.
func faultAt(text []byte, start, end int, err error) int {
	if errors.Is(err, jsonscan.ErrCutOff) || end > start && text[end-1] == '\n' && text[min(end, len(text)-1)] == '{' {
		return start // the record was left open
	}
	return end
}

// JSONValue is one value of a file. It is valid until the next iteration of JSONValues.
type JSONValue struct {
	jsonscan.Value
	Line int64
}

// JSONValues yields the values of s a chunk at a time, and any error after those that precede it.
func JSONValues(s *source.Stream) iter.Seq2[[]JSONValue, error] {
	return func(yield func([]JSONValue, error) bool) {
		syntax, chunks, err := openJSON(s)
		if err != nil {
			yield(nil, err)
			return
		}
		defer chunks.Close()
		var records []JSONValue
		for last := false; !last; {
			c, err := chunks.Next(source.Forever)
			if err != nil {
				yield(nil, err)
				return
			} else if c == nil {
				continue
			}
			var at int
			if records, at, err = syntax.appendRecords(records[:0], c); len(records) > 0 && !yield(records, nil) {
				return
			}
			if err != nil {
				yield(nil, target.AtLine(s.File.Name, c.lineAt(at), "", err))
				return
			}
			last = c.Last
			c.free()
		}
	}
}

// appendRecords also returns the place of any error.
func (s jsonSyntax) appendRecords(dst []JSONValue, c *chunk) (_ []JSONValue, at int, err error) {
	line, counted := c.Line, 0
	for {
		if at, err = s.seek(c, at); err != nil || at == len(c.Text) {
			return dst, at, err
		}
		value, end, err := jsonscan.Scan(c.Text, at)
		if err != nil {
			return dst, faultAt(c.Text, at, end, err), err
		}
		line += countLines(c.Text[counted:at])
		dst, counted, at = append(dst, JSONValue{value, line}), at, end
	}
}
