package lex

import "strings"

// Cursor is a parser's place among some tokens. It keeps the first error and then stands at the end, so the parser's
// loops stop by themselves, and only its outermost function has to check Err.
type Cursor struct {
	Rest     []Token // the tokens that are left
	Previous Token   // the last one taken
	Err      error

	end        Token
	unexpected func(found Token, wanted string) error

	// A cursor from Stream reads Rest into buffer as it goes.
	dialect *Dialect
	text    string
	buffer  []Token
}

// NewCursor returns a cursor at the first of some tokens. The last of them only marks where they end. unexpected
// words the error for a token that the grammar does not allow.
func NewCursor(tokens []Token, unexpected func(found Token, wanted string) error) Cursor {
	last := len(tokens) - 1
	return Cursor{Rest: tokens[:last], end: Token{At: tokens[last].At}, unexpected: unexpected}
}

// Stream is NewCursor for the tokens of a text, which it reads as they are needed, so that a long text takes no more
// memory. Such a cursor has only the next two tokens for certain, and what Take returns is soon overwritten.
func (d *Dialect) Stream(text string, unexpected func(found Token, wanted string) error) Cursor {
	c := Cursor{end: Token{At: len(text)}, unexpected: unexpected, dialect: d, text: text, buffer: make([]Token, 0, 3)}
	c.refill()
	return c
}

func (c *Cursor) refill() {
	last := c.Previous
	if len(c.Rest) > 0 {
		last = c.Rest[len(c.Rest)-1]
	}
	c.Rest = append(c.buffer, c.Rest...)
	for len(c.Rest) < cap(c.buffer) {
		if last = c.dialect.tokenAt(c.text, last.At+len(last.Source)); last.Kind == End {
			return
		}
		c.Rest = append(c.Rest, last)
	}
}

// Done reports whether no token is left.
func (c *Cursor) Done() bool { return len(c.Rest) == 0 }

// Peek returns the next token, or one further ahead, without taking it. Past the last it returns an End.
func (c *Cursor) Peek(ahead int) Token {
	if ahead >= len(c.Rest) {
		return c.end
	}
	return c.Rest[ahead]
}

// Take takes the next n tokens, or as many as are left.
func (c *Cursor) Take(n int) []Token {
	if n > 0 {
		c.Previous = c.Peek(n - 1)
	}
	taken := c.Rest[:min(n, len(c.Rest))]
	c.Rest = c.Rest[len(taken):]
	if c.dialect != nil && len(c.Rest) < 2 {
		c.refill()
	}
	return taken
}

// Next takes one token.
func (c *Cursor) Next() Token {
	c.Take(1)
	return c.Previous
}

// At reports whether the next token is one of the given keywords and symbols.
func (c *Cursor) At(choices ...string) bool { return len(c.Rest) > 0 && c.Rest[0].Is(choices...) }

// Accept takes a sequence of keywords and symbols, if all of it comes next.
func (c *Cursor) Accept(sequence ...string) bool {
	for i, s := range sequence {
		if i == len(c.Rest) || !c.Rest[i].Is(s) {
			return false
		}
	}
	c.Take(len(sequence))
	return true
}

// Expect takes a sequence of keywords and symbols, and fails if it does not come next.
func (c *Cursor) Expect(sequence ...string) {
	if !c.Accept(sequence...) {
		c.Expected(strings.ToUpper(strings.Join(sequence, " ")))
	}
}

// Expected fails because the next token is not what is wanted, such as "a column".
func (c *Cursor) Expected(wanted string) {
	if c.Err == nil {
		c.Fail(c.unexpected(c.Peek(0), wanted))
	}
}

// Fail keeps an error, unless there is an earlier one, and moves to the end.
func (c *Cursor) Fail(err error) {
	if c.Err == nil {
		c.Err = err
	}
	c.Rest, c.Previous = nil, c.end
}
