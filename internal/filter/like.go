package filter

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// anyCharacter stands for _ in a piece. No UTF-8 text holds this byte.
const anyCharacter = 0xff

// pattern is the pieces between a LIKE pattern's % signs. There is at least one.
type pattern [][]byte

func parsePattern(text, escape string) (pattern, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the pattern is not UTF-8")
	}
	if utf8.RuneCountInString(escape) > 1 {
		return nil, errors.New("ESCAPE takes one character")
	}
	p, escaped := pattern{nil}, false
	for _, r := range text {
		switch last := len(p) - 1; {
		case escaped:
			p[last], escaped = utf8.AppendRune(p[last], r), false
		case string(r) == escape:
			escaped = true
		case r == '_':
			p[last] = append(p[last], anyCharacter)
		case r != '%':
			p[last] = utf8.AppendRune(p[last], r)
		case last == 0 || len(p[last]) > 0:
			p = append(p, nil)
		}
	}
	if escaped {
		return nil, errors.New("the pattern ends with its escape character; double it to match one")
	}
	return p, nil
}

// matches takes each inner piece at its first occurrence, which is never worse than a later one.
func (p pattern) matches(text []byte) bool {
	text, ok := matchPrefix(text, p[0])
	if len(p) == 1 || !ok {
		return ok && len(text) == 0
	}
	text, ok = matchSuffix(text, p[len(p)-1])
	for i := 1; ok && i < len(p)-1; i++ {
		text, ok = matchFirst(text, p[i])
	}
	return ok
}

// matchPrefix returns what follows a piece that starts the text.
func matchPrefix(text, piece []byte) ([]byte, bool) {
	for _, b := range piece {
		size := 1
		if len(text) == 0 || b != anyCharacter && b != text[0] {
			return nil, false
		} else if b == anyCharacter {
			_, size = utf8.DecodeRune(text)
		}
		text = text[size:]
	}
	return text, true
}

// matchSuffix returns what precedes a piece that ends the text.
func matchSuffix(text, piece []byte) ([]byte, bool) {
	for _, b := range slices.Backward(piece) {
		size := 1
		if len(text) == 0 || b != anyCharacter && b != text[len(text)-1] {
			return nil, false
		} else if b == anyCharacter {
			_, size = utf8.DecodeLastRune(text)
		}
		text = text[:len(text)-size]
	}
	return text, true
}

// matchFirst returns what follows the first occurrence of a piece.
func matchFirst(text, piece []byte) ([]byte, bool) {
	head, tail := literalHead(piece)
	for {
		at := bytes.Index(text, head)
		if at < 0 || len(text) == 0 {
			return nil, false
		}
		if rest, ok := matchPrefix(text[at+len(head):], tail); ok {
			return rest, true
		}
		_, size := utf8.DecodeRune(text[at:])
		text = text[at+size:]
	}
}

// literalHead cuts a piece before its first _.
func literalHead(piece []byte) (head, tail []byte) {
	if at := bytes.IndexByte(piece, anyCharacter); at >= 0 {
		return piece[:at], piece[at:]
	}
	return piece, nil
}

// like is TRUE where a string matches a pattern, or, if negated, where it does not.
type like struct {
	column  schema.ColumnID
	pattern pattern
	negated bool
}

// newLike turns a pattern's fixed beginning into a set, which prunes, and for some patterns is the whole test.
func newLike(c *schema.Column, p pattern, negated bool) node {
	head, tail := literalHead(p[0])
	begins := ranges{string(head)}
	if len(p) == 1 && tail == nil {
		begins = begins.addBound(successor(c.Type, string(head)))
	} else if last := len(head) - 1; last >= 0 {
		begins = begins.addBound(string(append(head[:last:last], head[last]+1)))
	}
	if negated {
		begins = begins.complement()
	}
	s := &set{column: c, ranges: begins}
	if tail == nil && (len(p) == 1 || len(p) == 2 && len(p[1]) == 0) {
		return s
	}
	return join(!negated, s, &like{c.ID, p, negated})
}

func (l *like) reads() (a, b schema.ColumnID) { return l.column, l.column }

func (l *like) possible(stats statsOf) bool { return !allNull(stats, l.column) }

func (l *like) narrow(rows column.Bitmap, vector vectorOf) {
	v := vector(l.column)
	if v.Dictionary != nil {
		narrowCoded(l, rows, v)
		return
	}
	dropNulls(rows, v)
	keepRows(rows, func(row int) bool { return l.pattern.matches(v.Bytes(row)) != l.negated })
}
