package textfile

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// extent is where a record lies in its chunk, good or bad.
type extent struct {
	start, end int // without the line break after it
	next       int // the position from which fill gives the record after it
}

// lineEnd returns the position of the first line break from at on, or len(src).
func lineEnd(src []byte, at int) int {
	if n := bytes.IndexAny(src[at:], "\r\n"); n >= 0 {
		return at + n
	}
	return len(src)
}

// checkUTF8 returns the fault of text that is not UTF-8, or nil.
func checkUTF8(src []byte) error {
	for at := 0; at < len(src); {
		r, size := utf8.DecodeRune(src[at:])
		if r == utf8.RuneError && size == 1 {
			return fault.Invalidf("byte 0x%02X is not UTF-8; repair it, or give --encoding", src[at])
		}
		at += size
	}
	return nil
}

// fill is syntax.fill that also stops before a record that is not UTF-8.
func (f *file) fill(b *cellBlock, at int) (next int, bad *badInput) {
	next, bad = f.syntax.fill(b, at)
	b.Room = min(2*b.Room, blockRows)
	for row := 0; b.Chunk.Damaged && row < len(b.Records); row++ {
		r, end := b.Records[row], next
		if row+1 < len(b.Records) {
			end = int(b.Records[row+1].Resume)
		}
		if err := checkUTF8(b.Chunk.Text[r.Start:end]); err != nil {
			b.Records = b.Records[:row]
			return int(r.Resume), &badInput{At: int(r.Start), Err: err}
		}
	}
	return next, bad
}

// passOver returns the extent of the bad record at a position, if it is to be set aside. The next block is then short,
// since all that is parsed of a block after a bad record is parsed again.
func (f *file) passOver(b *cellBlock, at int) (e extent, ok bool) {
	if f.rejects {
		e, ok = f.syntax.extent(b.Chunk, at)
		b.Room = 1
	}
	return e, ok
}

// reject sets aside the bad record at a position, and returns the position after it. It reports false if the fault is the
// file's, or if the loader may yet cure it.
func (v *converter) reject(b *cellBlock, at int, bad *badInput) (next int, ok bool) {
	p := v.assumptions
	ambiguity, _ := errors.AsType[*text.Ambiguity](bad.Err)
	if v.mayEvolve || ambiguity != nil && ambiguity.Open && !slices.Contains(p.unsettled, p.target.Find(bad.Column)) {
		return at, false
	}
	e, ok := v.passOver(b, at)
	if !ok {
		return at, false
	}
	src := b.Chunk.Text
	v.line, v.counted = v.line+countLines(src[v.counted:e.start]), e.start
	if v.JSON && isCutOff(src[e.start:e.end]) { // the parser went on into the next line, and blames that
		bad = &badInput{Err: jsonscan.ErrCutOff}
	}
	rows, place := v.builder.Rows(), target.Origin{File: v.stream.File.Name, Unit: "line", First: v.line}
	v.builder.Truncate(rows)
	v.records.Rejects = append(v.records.Rejects, target.Reject{
		From: rows, To: rows, Err: place.Refuse(0, bad.Column, target.WithOptionAdvice(bad.Err)), Text: bytes.Clone(src[e.start:e.end]),
	})
	return e.next, true
}

func isCutOff(record []byte) bool {
	_, err := jsonscan.ScanLenient(record, 0)
	return errors.Is(err, jsonscan.ErrCutOff)
}

// newRecords returns the Records for a batch of c's rows, which identify a record by its recordPlace.Resume.
func (f *file) newRecords(c *chunk) *target.Records {
	return &target.Records{Headed: !f.JSON, Text: func(at int32) []byte {
		e, _ := f.syntax.extent(c, int(at))
		return c.Text[e.start:e.end]
	}}
}

// extent implements syntax. A quote that is not closed properly is taken to end with its line.
func (s *csvSyntax) extent(c *chunk, start int) (extent, bool) {
	for src, at := c.Text, start; ; {
		_, end, err := s.cell(src, at)
		if err != nil {
			end = min(end, lineEnd(src, at))
		}
		if end == len(src) || src[end] != s.delimiter {
			return extent{start, end, skipBreak(src, end)}, true
		}
		at = end + 1
	}
}

// extent implements syntax. A quote that is not closed properly is taken to end with its line.
func (s *escapedSyntax) extent(c *chunk, start int) (extent, bool) {
	src := c.Text
	if bytes.HasPrefix(src[start:], []byte(endOfData)) {
		return extent{}, false
	}
	for at := start; ; {
		_, end, err := s.cell(src, at)
		if err != nil {
			lastQuote := end
			for end = at; !s.endsCellAt(src, end) || end < lastQuote && src[end] == s.delimiter; end++ {
				if src[end] == '\\' && end+1 < len(src) {
					end++
				}
			}
		}
		if end == len(src) || src[end] != s.delimiter {
			return extent{start, end, end + s.lineEndAt(src, end)}, true
		}
		at = end + 1
	}
}

// extent implements syntax. What is not a whole value is one line, unless it opens as a pretty-printed object does. In an
// array nothing shows where it ends.
func (s jsonSyntax) extent(c *chunk, at int) (extent, bool) {
	src := c.Text
	start, err := s.seek(c, at)
	if err != nil {
		return extent{}, false
	}
	if s.startsCutLines(src, start) {
		end := lineEnd(src, start)
		return extent{start, end, end}, true
	}
	end, err := jsonscan.ScanLenient(src, start)
	switch {
	case err == nil && s.checkAfter(src, end) == nil:
		return extent{start, end, end}, true
	case s.array:
		return extent{}, false
	}
	end = lineEnd(src, start)
	if jsonscan.SkipSpace(src[:end], start+1) == end && src[start] == '{' {
		end = prettyEnd(src, end)
	}
	return extent{start, end, end}, true
}

// startsCutLines reports whether three lines in a row, from start on, are objects that are cut off where a value is due. A
// parser would take each for nested in the one before, and go down to the limit of nesting from every line of a long run.
func (s jsonSyntax) startsCutLines(src []byte, start int) bool {
	if !s.Lines || s.array {
		return false
	}
	for range 3 {
		n := bytes.IndexByte(src[start:], '\n')
		if n < 0 {
			return false
		}
		line := bytes.TrimRight(src[start:start+n], " \t\r")
		if len(line) == 0 || line[0] != '{' || !precedesValue(line[len(line)-1]) || !isCutOff(line) {
			return false
		}
		start += n + 1
	}
	return true
}

// prettyEnd returns the end of a damaged object whose first line, a lone brace, ends at the given position. It reaches to
// the next line that starts with a brace, unless the object has no indents and that line may be nested in it.
func prettyEnd(src []byte, end int) int {
	indented := false
	for {
		at := jsonscan.SkipSpace(src, end)
		if at == len(src) {
			return end
		}
		atMargin := src[at-1] == '\n' || src[at-1] == '\r'
		if atMargin && src[at] == '{' && (indented || !precedesValue(src[end-1])) {
			return end
		}
		indented = indented || !atMargin
		end = at + len(bytes.TrimRight(src[at:lineEnd(src, at)], " \t"))
	}
}

// checkAfter refuses a line that goes on, after the value that ends at a position, with anything but another object. So
// no part of a damaged line passes for a record. Without checksEnds, what follows is left to be read as a record of its own.
func (s jsonSyntax) checkAfter(src []byte, end int) error {
	if !s.checksEnds || s.array {
		return nil
	}
	at := end
	for at < len(src) && (src[at] == ' ' || src[at] == '\t') {
		at++
	}
	chains := !s.OnePerLine && (src[end-1] == '}' || bytes.HasSuffix(src[:end], null))
	if at == len(src) || src[at] == '\n' || src[at] == '\r' || chains && (src[at] == '{' || bytes.HasPrefix(src[at:], null)) {
		return nil
	}
	return jsonscan.Unexpected(src, at, "the end of the line")
}

// null is a tombstone among captured messages.
var null = []byte("null")
