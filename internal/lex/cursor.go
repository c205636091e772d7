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
}

// NewCursor returns a cursor at the first of some tokens. The last of them only marks where they end. unexpected
// words the error for a token that the grammar does not allow.
func NewCursor(tokens []Token, unexpected func(found Token, wanted string) error) Cursor {
	last := len(tokens) - 1
	return Cursor{Rest: tokens[:last], end: Token{At: tokens[last].At}, unexpected: unexpected}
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
