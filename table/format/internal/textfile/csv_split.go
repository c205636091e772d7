package textfile

import "bytes"

// csvSplitter follows quotes just as dialect.cell does, but looks at nothing else.
type csvSplitter struct {
	dialect
	state state
}

type state uint8

const (
	cellStart  state = iota
	inBare           // a quote is an ordinary character
	inQuotes         // a line break is one
	afterQuote       // which closed the cell, unless another follows at once
)

func (c *csvSplitter) Restart(bool) { c.state = cellStart }

func (c *csvSplitter) Scan(text []byte) (end int) {
	for at := 0; at < len(text); at++ {
		next := at
		if text[at] != '"' {
			if next = at + bytes.IndexByte(text[at:], '"'); next < at {
				next = len(text)
			}
			if c.state != inQuotes {
				if n := lastBreak(text[at:next]); n >= 0 {
					end = at + n + 1
				}
				c.passOver(text[at:next])
			}
		}
		if at = next; at == len(text) {
			break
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

// passOver moves past text that is outside quotes and has none.
func (c *csvSplitter) passOver(text []byte) {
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
