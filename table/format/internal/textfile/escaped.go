package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// The values of Options.Quote.
const (
	QuoteDouble = "double"
	QuoteNone   = "none"
)

// escapedSyntax is text with backslash escapes, as MySQL and PostgreSQL export it. It has no title and no padding, an
// empty cell is the empty string, and all records end alike: MySQL leaves any other line break as it is.
type escapedSyntax struct {
	csvSyntax
	enclosed      bool // a quote at the start of a cell opens it, as with MySQL's ENCLOSED BY
	quotesGuessed bool // neither the options nor the header settled that
	crlf          bool // records end with CR LF, and not with LF
}

// endOfData is the line that ends PostgreSQL's COPY.
const endOfData = `\.`

// openEscaped is openCSV for text with escapes. The first line may be a row, if it has a cell for each column.
func openEscaped(s *source.Stream, o Options, t *target.Target) (*escapedSyntax, *chunkReader, error) {
	head, err := s.Peek(headBytes, source.Forever, func(head []byte) bool { return firstLineEnd(head) >= 0 })
	end := firstLineEnd(head)
	switch ends := errors.Is(err, io.EOF); {
	case end >= 0:
	case ends && len(head) > 0:
		end = len(head)
	case err != nil:
		return nil, nil, err
	default:
		return nil, nil, fault.Invalidf("%s: no line ends within the limit of %d MiB", s.File.Name, headBytes>>20)
	}
	delimiters := []byte("\t,;|")
	if o.Delimiter != 0 {
		delimiters = []byte{o.Delimiter}
	}
	var syntax *escapedSyntax
	best := -1
	for _, delimiter := range delimiters {
		candidate := readFirstLine(head[:end], delimiter, o.Quote)
		score := 4 * sampleRecord{cells: candidate.Names}.known(t)
		if n := len(candidate.Names); n == len(t.Columns) {
			score += 2
		} else if n > 1 {
			score++
		}
		if score > best {
			syntax, best = candidate, score
		}
	}
	first := sampleRecord{cells: syntax.Names}
	known := first.known(t)
	isRow := len(first.cells) == len(t.Columns) && (known == 0 || 2*known <= len(first.cells) && first.hasData())
	if len(t.Columns) > 0 && (isRow || string(bytes.TrimSpace(head[:end])) == endOfData) {
		syntax.Names, syntax.quotesGuessed, end = t.Names(), o.Quote == "", 0
		t.Warnings.Once("header", s.File.Name+" has no header, so its cells are taken for the table's columns, in order")
	}
	syntax.named = len(syntax.Names)
	if err := syntax.checkDistinct(t); err != nil {
		return nil, nil, target.AtLine(s.File.Name, 1, "", err)
	}
	line := 1 + countLines(head[:end])
	s.Skip(end)
	return syntax, newChunkReader(s, &escapedSplitter{syntax: syntax}, line, source.Bytes, Recovery{}), nil
}

// firstLineEnd returns the position after the first LF that is not escaped, or -1.
func firstLineEnd(head []byte) int {
	for at := 0; at < len(head); at++ {
		switch head[at] {
		case '\\':
			at++
		case '\n':
			return at + 1
		}
	}
	return -1
}

// readFirstLine returns the syntax that a line suggests, with its cells as the names.
func readFirstLine(line []byte, delimiter byte, quote string) *escapedSyntax {
	s := &escapedSyntax{crlf: bytes.HasSuffix(line, []byte("\r\n"))}
	s.delimiter, s.Line = delimiter, 1
	allQuoted := bytes.HasPrefix(line, []byte(`"`)) && bytes.HasSuffix(bytes.TrimSpace(line), []byte(`"`))
	s.enclosed = quote == QuoteDouble || quote == "" && (allQuoted || delimiter == ',' || delimiter == ';')
	s.quotesGuessed = quote == "" && !allQuoted
	var scratch []byte
	for at := 0; len(s.Names) <= 2*limit.Columns; at++ {
		var c target.Cell
		c, at, _ = s.cell(line, at) // a bad cell names no column
		name, _ := c.Text(line, &scratch)
		s.Names = append(s.Names, target.Trim(string(name)))
		if at == len(line) || line[at] != delimiter {
			break
		}
	}
	return s
}

// lineEndAt returns the length of the end of a record at src[at], or 0.
func (s *escapedSyntax) lineEndAt(src []byte, at int) int {
	switch {
	case !s.crlf && at < len(src) && src[at] == '\n':
		return 1
	case s.crlf && at+1 < len(src) && src[at] == '\r' && src[at+1] == '\n':
		return 2
	}
	return 0
}

func (s *escapedSyntax) endsCellAt(src []byte, at int) bool {
	return at == len(src) || src[at] == s.delimiter || src[at] <= '\r' && s.lineEndAt(src, at) > 0
}

var (
	errLastBackslash  = errors.New("the text ends with a backslash; is the file cut off?")
	errStrayQuote     = errors.New("the cell starts with a quote and does not end with one; if quotes are ordinary characters, give --quote none")
	errAfterEndOfData = errors.New(`text follows \. which ends the data`)
)

// cell reads the cell at src[at]. It also returns the position of the delimiter or line end after it, or len(src).
func (s *escapedSyntax) cell(src []byte, at int) (c target.Cell, end int, err error) {
	quoted := s.enclosed && at < len(src) && src[at] == '"'
	plain, escaped := target.Bare, target.Backslashed
	if quoted {
		at, plain, escaped = at+1, target.Quoted, target.BackslashedQuoted
	}
	c = target.Cell{Start: int32(at), Kind: plain}
	var all byte
	for end = at; end < len(src); end++ {
		b := src[end]
		if b == '\\' && end+1 == len(src) {
			return target.Cell{}, len(src), errLastBackslash
		} else if b == '\\' || quoted && b == '"' && end+1 < len(src) && src[end+1] == '"' {
			c.Kind = escaped
			end++
		} else if quoted && b == '"' || !quoted && s.endsCellAt(src, end) {
			break
		}
		all |= b
	}
	c.End = int32(end)
	switch value := src[at:end]; {
	case string(value) == `\N`:
		c = target.Cell{Start: c.End, End: c.End, Kind: target.Null}
	case len(value) == 0:
		c.Kind = target.Quoted
	case all >= utf8.RuneSelf && !utf8.Valid(value): // only a literal cell is trusted to be UTF-8
		c.Kind = escaped
	}
	if !quoted {
		return c, end, nil
	} else if end == len(src) || !s.endsCellAt(src, end+1) {
		return c, end, errStrayQuote
	}
	return c, end + 1, nil
}

// fill implements syntax.
func (s *escapedSyntax) fill(b *cellBlock, at int) (int, *badInput) {
	for _, name := range s.Names[len(b.Names):] {
		b.Add(name)
	}
	src := b.Chunk.Text
	for b.Records = b.Records[:0]; at < len(src) && len(b.Records) < b.Room; {
		if rest, ok := bytes.CutPrefix(src[at:], []byte(endOfData)); ok && len(bytes.TrimSpace(rest)) > 0 {
			return at, &badInput{At: at, Err: errAfterEndOfData}
		} else if ok {
			return len(src), nil
		}
		if n := s.lineEndAt(src, at); n > 0 && len(s.Names) > 1 {
			at += n
			continue
		}
		count, end := 0, at-1
		for count == 0 || end < len(src) && src[end] == s.delimiter {
			c, next, err := s.cell(src, end+1)
			if err != nil {
				return at, &badInput{At: end + 1, Column: s.Names[min(count, len(s.Names)-1)], Err: err}
			} else if count < len(s.Names) {
				b.Columns[count][len(b.Records)] = c
			}
			count, end = count+1, next
		}
		if count != len(s.Names) {
			return at, &badInput{At: at, Err: fmt.Errorf("the row has %d cells, and should have %d", count, len(s.Names))}
		}
		b.Records = append(b.Records, recordPlace{Start: int32(at), Resume: int32(at)})
		at = end + s.lineEndAt(src, end)
	}
	return at, nil
}

// escapedSplitter finds the ends of records. It follows escapes and quotes just as escapedSyntax.cell does.
type escapedSplitter struct {
	syntax   *escapedSyntax
	state    quoteState
	escaped  bool // the last byte was a backslash that escapes the next
	afterCR  bool
	inRecord int  // how many bytes the current record has had
	ended    bool // by endOfData. No cut follows, so that fill sees whatever does

	spans, afterCell bool // as in csvSplitter
}

func (c *escapedSplitter) restart(bool) { *c = escapedSplitter{syntax: c.syntax} }

func (c *escapedSplitter) Scan(text []byte) (end int) {
	for at := 0; at < len(text) && !c.ended; at++ {
		b, afterCR := text[at], c.afterCR
		c.afterCR = false
		c.inRecord++
		endsLine := b == '\n' && (afterCR || !c.syntax.crlf)
		if c.spans && c.state == afterQuote && b != '"' {
			c.closeOrReopen(b)
		}
		switch {
		case c.escaped:
			c.escaped, c.ended = false, b == '.' && c.inRecord == len(endOfData)
		case c.state == inQuotes:
			if b == '"' {
				c.state = afterQuote
			} else {
				c.escaped, c.afterCR = b == '\\', b == '\r'
				c.spans, c.afterCell = c.spans || endsLine, endsLine || b == c.syntax.delimiter
			}
		case b == '"' && c.state != inBare && c.syntax.enclosed:
			c.state = inQuotes
		case b == c.syntax.delimiter:
			c.state = cellStart
		case endsLine:
			c.state, c.inRecord, end = cellStart, 0, at+1
		default:
			c.state, c.escaped, c.afterCR = inBare, b == '\\', b == '\r'
		}
	}
	return end
}

// closeOrReopen takes the byte after the quote that seemed to close a cell of several lines. If that is text, the quote
// belongs to a later record, as in escapedSyntax.extent.
func (c *escapedSplitter) closeOrReopen(b byte) {
	c.spans = false
	if c.afterCell && !c.syntax.endsCell(b) {
		c.state = inQuotes
	}
}

// doubts returns the cells that may not mean what s takes them for.
func (s *escapedSyntax) doubts(nulls []string) (doubts []doubt) {
	if !slices.Contains(nulls, "NULL") {
		doubts = append(doubts, wholeCell("NULL", "NULL is read as text; if it means NULL, as mysql --batch has it, give --null NULL"))
	}
	if s.quotesGuessed && s.enclosed {
		doubts = append(doubts, doubt{`"`, "the quotes around the cell are taken off; if they belong to it, give --quote none, or else --quote double",
			func(src []byte, c target.Cell) bool {
				return c.Kind != target.Null && c.Start > 0 && src[c.Start-1] == '"'
			}})
	} else if s.quotesGuessed {
		doubts = append(doubts, doubt{`"`, "the quotes around the cell are kept; if they only enclose it, give --quote double, or else --quote none",
			func(src []byte, c target.Cell) bool {
				return c.End-c.Start > 1 && src[c.Start] == '"' && src[c.End-1] == '"'
			}})
	}
	return doubts
}
