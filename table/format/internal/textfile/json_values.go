package textfile

import (
	"errors"
	"iter"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// jsonSyntax is how a file lays out its records.
type jsonSyntax struct {
	SkipEmpty bool // Fill passes over {}
	array     bool
}

// seek returns the start of the record that follows position at, which is 0 or the end of a record. If there is
// none it returns the length of the text.
func (s jsonSyntax) seek(c *chunk, at int) (int, error) {
	text := c.Text
	opening := c.First && at == 0
	if at = jsonscan.SkipSpace(text, at); !s.array {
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

// faultAt returns the place to blame for an error met at end, in the record that starts at start.
func faultAt(text []byte, start, end int, err error) int {
	if errors.Is(err, jsonscan.ErrCutOff) || end > start && text[end-1] == '\n' && text[min(end, len(text)-1)] == '{' {
		return start // the record was left open
	}
	return end
}

// JSONValue is one value of a file. It is valid until the next JSONValues.
type JSONValue struct {
	jsonscan.Value
	Line int64
}

// JSONValues yields the values of s in groups, each as soon as it is whole, and any error after those that precede it.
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
				yield(nil, target.AtLine(s.File.Name, c.LineAt(at), "", err))
				return
			}
			last = c.Last
			c.Free()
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
