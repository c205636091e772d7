package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/tarnlake/tarn/table/format/internal/target"
)

var (
	errOpenQuote  = errors.New("a quote is opened and never closed; is the file cut off?")
	errAfterQuote = errors.New(`text follows the closing quote; write a quote within quotes as ""`)
)

// dialect is how the cells of a CSV file are separated. A quote is special only at the start of a cell, and a record
// ends at an LF, a CR or both.
type dialect struct {
	delimiter byte
	padded    bool // spaces around a cell are no part of it
}

func (d dialect) endsCell(b byte) bool { return b == d.delimiter || b == '\n' || b == '\r' }

// cell reads the cell at src[at]. It also returns the position of the delimiter or line break after it, or len(src).
func (d dialect) cell(src []byte, at int) (c target.Cell, end int, err error) {
	if d.padded {
		at = d.skipSpaces(src, at)
	}
	if at < len(src) && src[at] == '"' {
		return d.quoted(src, at)
	}
	end = d.skipBare(src, at)
	c = target.Cell{Start: int32(at), End: int32(end), Kind: target.Bare}
	for d.padded && c.End > c.Start && src[c.End-1] == ' ' {
		c.End--
	}
	if c.Start == c.End {
		c.Kind = target.Null
	}
	return c, end, nil
}

func (d dialect) quoted(src []byte, at int) (c target.Cell, end int, err error) {
	c = target.Cell{Start: int32(at + 1), Kind: target.Quoted}
	for end = at + 1; ; end, c.Kind = end+1, target.Doubled {
		n := bytes.IndexByte(src[end:], '"')
		if n < 0 {
			return c, len(src), errOpenQuote
		}
		if end += n + 1; end == len(src) || src[end] != '"' {
			break
		}
	}
	c.End = int32(end - 1)
	if end = d.skipSpaces(src, end); end < len(src) && !d.endsCell(src[end]) {
		return c, d.skipBare(src, end), errAfterQuote
	}
	return c, end, nil
}

func (d dialect) skipSpaces(src []byte, at int) int {
	for at < len(src) && src[at] == ' ' && d.delimiter != ' ' {
		at++
	}
	return at
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// findStops sets the high bit of the first of eight bytes that is the delimiter or a control character up to CR.
// The bits of later bytes may be wrong.
func findStops(word, delimiters uint64) uint64 {
	return ((word ^ delimiters - ones) | (word - ('\r'+1)*ones)) &^ word & highs
}

// skipBare returns the position of the first delimiter or line break from at on, or len(src).
func (d dialect) skipBare(src []byte, at int) int {
	for delimiters := uint64(d.delimiter) * ones; at+8 <= len(src); {
		found := findStops(binary.LittleEndian.Uint64(src[at:]), delimiters)
		if found == 0 {
			at += 8
			continue
		}
		if at += bits.TrailingZeros64(found) >> 3; d.endsCell(src[at]) {
			return at
		}
		at++
	}
	for at < len(src) && !d.endsCell(src[at]) {
		at++
	}
	return at
}

// skipBreak steps over the line break at src[at], if there is one.
func skipBreak(src []byte, at int) int {
	if at+1 < len(src) && src[at] == '\r' && src[at+1] == '\n' {
		return at + 2
	}
	return min(at+1, len(src))
}

// isBlank reports whether a cell has nothing but white space.
func isBlank(src []byte, c target.Cell) bool { return len(bytes.TrimSpace(src[c.Start:c.End])) == 0 }

// csvSplitter finds the ends of records. It follows quotes just as dialect.cell does, without finding cells.
type csvSplitter struct {
	dialect
	state quoteState

	// With recovers, a quote that spans lines and is not closed properly ends with its first line, as in csvSyntax.extent.
	recovers  bool
	spans     bool // the last quoted cell has a line break, and is not yet known to be closed properly
	afterCell bool // its text so far ends as a cell would, so the quote that follows may open another
}

type quoteState uint8

const (
	cellStart  quoteState = iota
	inBare                // in an unquoted cell, where a quote is an ordinary character
	inQuotes              // where a line break is an ordinary character
	afterQuote            // after a quote that closed the cell, unless another follows at once
)

func (c *csvSplitter) restart(bool) { c.state, c.spans = cellStart, false }

func (c *csvSplitter) Scan(text []byte) (end int) {
	for at := 0; at < len(text); at++ {
		next := at
		if text[at] != '"' {
			if next = at + bytes.IndexByte(text[at:], '"'); next < at {
				next = len(text)
			}
			if c.recovers {
				c.watchQuotes(text[at:next])
			}
			if c.state != inQuotes {
				if n := lastBreak(text[at:next]); n >= 0 {
					end = at + n + 1
				}
				c.skipUnquoted(text[at:next])
			}
		}
		at = next
		if at == len(text) {
			break
		}
		if c.spans && c.state == inBare { // only spaces came between the closing quote and this one
			c.reopen()
		}
		switch c.state {
		case cellStart, afterQuote:
			c.state = inQuotes
		case inQuotes:
			c.state = afterQuote
		}
	}
	return end
}

// watchQuotes looks at text that has no quotes, before Scan passes it.
func (c *csvSplitter) watchQuotes(text []byte) {
	if c.spans && c.state != inQuotes {
		switch at := c.skipSpaces(text, 0); {
		case at == len(text):
		case c.endsCell(text[at]):
			c.spans = false
		default:
			c.reopen()
		}
	}
	if c.state != inQuotes {
		return
	}
	c.spans = c.spans || lastBreak(text) >= 0
	if c.padded {
		text = bytes.TrimRight(text, " ")
	}
	if len(text) > 0 {
		c.afterCell = c.endsCell(text[len(text)-1])
	}
}

// reopen takes the quote that seemed to close a cell of several lines for one that belongs to a later record. Only pairs
// of quotes lie between the two, so nothing else was misread.
func (c *csvSplitter) reopen() {
	c.state, c.spans = inBare, false
	if c.afterCell {
		c.state = inQuotes
	}
}

// skipUnquoted moves past text that is outside quotes and has none.
func (c *csvSplitter) skipUnquoted(text []byte) {
	if c.padded {
		text = bytes.TrimRight(text, " ")
	}
	switch {
	case len(text) > 0 && c.endsCell(text[len(text)-1]):
		c.state = cellStart
	case len(text) > 0 || c.state == afterQuote:
		c.state = inBare
	}
}

func lastBreak(text []byte) int {
	at := len(text) - 1
	for at >= 0 && text[at] != '\n' && text[at] != '\r' {
		at--
	}
	return at
}
