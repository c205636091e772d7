package lex_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/tarnlake/tarn/internal/lex"
)

var (
	plain  = lex.Dialect{IsSpace: unicode.IsSpace, StartsWord: unicode.IsLetter, InWord: unicode.IsLetter, NameQuotes: "\"`"}
	flat   = lex.Dialect{IsSpace: unicode.IsSpace, StartsWord: unicode.IsLetter, InWord: unicode.IsLetter, CommentEnds: "\n"}
	nested = lex.Dialect{
		IsSpace: unicode.IsSpace, StartsWord: unicode.IsLetter, InWord: unicode.IsLetter,
		CommentEnds: "\r\n", NestedComments: true, ASCIICase: true,
		Special: func(text string) (lex.Kind, int) { return lex.Number, lex.Prefix(text, lex.IsDigit) },
	}
)

func TestTheDialectDecidesWhereTokensEnd(t *testing.T) {
	kinds := map[lex.Kind]string{lex.End: "end", lex.Bad: "bad", lex.Word: "word", lex.Name: "name", lex.String: "string", lex.Symbol: "symbol", lex.Number: "number"}
	for _, c := range []struct {
		dialect    *lex.Dialect
		text, want string
	}{
		{&plain, "é \"a\"\"b\" `c` 'it''s'", `word:é name:a"b name:c string:it's end:`},
		{&plain, "--a", "symbol:- symbol:- word:a end:"},
		{&plain, `a "b c`, `word:a bad:"b c end:`},
		{&flat, "a -- b\rc\nd /* /* */ e", "word:a word:d word:e end:"},
		{&flat, "a /*/", "word:a bad:/*/ end:"},
		{&nested, "a -- b\r12 /* /* */ */ e", "word:a number:12 word:e end:"},
		{&nested, "/* /* */ e", "bad:/* /* */ e end:"},
	} {
		var got []string
		for token := range c.dialect.Tokens(c.text) {
			got = append(got, kinds[token.Kind]+":"+token.Value())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q gives %q, want %s", c.text, got, c.want)
		}
	}
}

func TestTheDialectDecidesWhichLettersHaveACase(t *testing.T) {
	is := func(d *lex.Dialect, text string) bool { return slices.Collect(d.Tokens(text))[0].Is("set") }
	if !is(&nested, "SeT") || is(&nested, "ſet") || !is(&plain, "ſet") || is(&plain, `"set"`) {
		t.Error("a keyword is matched wrongly")
	}
}

func TestACursorKeepsItsFirstErrorAndStandsAtTheEnd(t *testing.T) {
	const text = "a b c d"
	unexpected := func(found lex.Token, wanted string) error { return fmt.Errorf("%s at %d", wanted, found.At) }
	for _, c := range []lex.Cursor{lex.NewCursor(slices.Collect(plain.Tokens(text)), unexpected), plain.Stream(text, unexpected)} {
		if c.Accept("a", "c") || !c.Accept("A", "b") || c.Previous.Source != "b" || !c.At("x", "c") || c.Peek(1).Source != "d" {
			t.Fatalf("the cursor is at %v", c.Rest)
		}
		c.Expect("c", "e")
		c.Expected("more")
		if fmt.Sprint(c.Err) != "C E at 4" || !c.Done() || c.Next() != (lex.Token{At: 7}) {
			t.Errorf("got %v, with %v left", c.Err, c.Rest)
		}
	}
}

func FuzzTokensAddUpToTheText(f *testing.F) {
	f.Add("a 'b''' /* /* */ \"c\" -- d\n12 `\xff")
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range []*lex.Dialect{&plain, &flat, &nested} {
			var joined strings.Builder
			for token := range d.Tokens(text) {
				joined.WriteString(token.Before)
				if token.At != joined.Len() {
					t.Errorf("%+v is at %d", token, joined.Len())
				}
				joined.WriteString(token.Source)
			}
			if joined.String() != text {
				t.Errorf("%q gives %q", text, joined.String())
			}
		}
		if got := slices.Collect(plain.Tokens(lex.QuoteName(text) + lex.QuoteString(text))); len(got) != 3 || got[0].Value() != text || got[1].Value() != text {
			t.Errorf("%q in quotes is read as %v", text, got)
		}
	})
}
