package syntax

import "github.com/tarnlake/tarn/internal/lex"

// longList is the fewest items in a list that ShortenLists takes out.
const longList = 100

// ShortenLists returns a query with other SQL in each long list of plain numbers and strings that follows IN. replace gives
// that SQL for the list's items, in which a number has its sign.
func ShortenLists(query string, replace func(items []lex.Token) string) string {
	if len(query) < 2*longList {
		return query
	}
	s, err := tokenize(query)
	if err != nil {
		return query
	}
	for i := range s {
		if !s[i].Is("in") || !s.Token(i+1).Is("(") {
			continue
		}
		if items, length := s[i+2:].literals(); len(items) >= longList {
			s[i+2:][:length].Replace(replace(items))
		}
	}
	return s.String()
}

// literals returns the items before a closing bracket, and how many tokens they take, if each is a plain number or string.
func (s Span) literals() (items []lex.Token, length int) {
	for i := 0; ; i += 2 {
		item := s.Token(i)
		if next := s.Token(i + 1); item.Is("-") && next.Kind == lex.Number {
			item, i = lex.Token{Kind: lex.Number, Source: "-" + next.Source}, i+1
		}
		if item.Kind != lex.Number && item.Kind != lex.String || !s.Token(i+1).Is(",", ")") {
			return nil, 0
		}
		if items = append(items, item); s[i+1].Is(")") {
			return items, i + 1
		}
	}
}
