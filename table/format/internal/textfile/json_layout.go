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
func openJSON(s *source.Stream, r Recovery) (jsonSyntax, *chunkReader, error) {
	var array bool
	look := func(head []byte) (sure bool) {
		array, sure = opensArray(head, r.Reject)
		return sure
	}
	head, err := s.Peek(chunkBytes, source.Forever, look)
	if err != nil && !errors.Is(err, io.EOF) {
		return jsonSyntax{}, nil, err
	}
	look(head)
	syntax := jsonSyntax{array: array, Lines: r.Reject, OnePerLine: r.OnePerLine, checksEnds: r.Reject || r.live(s)}
	if r.OnePerLine {
		return syntax, newChunkReader(s, lineSplitter{}, 1, 0, r), nil
	}
	splitter := &jsonSplitter{array: syntax.array, lines: r.Reject, eager: r.Reject && r.live(s)}
	return syntax, newChunkReader(s, splitter, 1, 0, r), nil
}

// opensArray reports whether text has its records in arrays. With skipBad it does not if its bracket only starts a bad
// line, such as "[INFO] ready", which shows when no object follows the bracket, and a later line is a record.
func opensArray(head []byte, skipBad bool) (array, sure bool) {
	first := jsonscan.SkipSpace(head, 0)
	if array = bytes.HasPrefix(head[first:], []byte("[")); !array || !skipBad {
		return array, first < len(head)
	}
	if second := jsonscan.SkipSpace(head, first+1); second < len(head) && (head[second] == '{' || head[second] == ']') {
		return true, true
	}
	lines := lastLineStart(head) > 0
	return !lines, lines
}

// jsonSyntax is how a JSON file lays out its records: one after another, or in arrays.
type jsonSyntax struct {
	SkipEmpty  bool // fill passes over {}
	Lines      bool // outside an array, a line is good or bad as a whole
	OnePerLine bool // see Options
	array      bool
	checksEnds bool // the rows before a bad record are kept, so none may come from a line that goes on badly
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
	Err  error // of a record that is to be set aside, which has only its Raw text
}

// JSONValues yields the values of s a chunk at a time, and any error after those that precede it.
func JSONValues(s *source.Stream, r Recovery) iter.Seq2[[]JSONValue, error] {
	return func(yield func([]JSONValue, error) bool) {
		syntax, chunks, err := openJSON(s, r)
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
		resume := at
		if at, err = s.seek(c, at); err != nil || at == len(c.Text) {
			return dst, at, err
		}
		value, end, err := jsonscan.Value{}, at, jsonscan.ErrCutOff
		if n := len(dst); n == 0 || dst[n-1].Err == nil || !s.startsCutLines(c.Text, at) {
			value, end, err = jsonscan.Scan(c.Text, at)
		}
		if err == nil {
			err = s.checkAfter(c.Text, end)
		}
		if err == nil && c.Damaged {
			err = checkUTF8(value.Raw)
		}
		if err != nil {
			e, ok := s.extent(c, resume)
			if !ok || !s.Lines {
				return dst, faultAt(c.Text, at, end, err), err
			}
			value, end = jsonscan.Value{Raw: c.Text[at:e.end]}, e.next
			if isCutOff(value.Raw) {
				err = jsonscan.ErrCutOff
			}
		}
		line += countLines(c.Text[counted:at])
		dst, counted, at = append(dst, JSONValue{value, line, err}), at, end
	}
}
