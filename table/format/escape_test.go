package format_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table/format"
)

func TestBackslashEscapes(t *testing.T) {
	o := format.Options{Escape: "backslash"}
	quoted, unquoted := format.Options{Escape: "backslash", Quote: "double"}, format.Options{Escape: "backslash", Quote: "none"}
	check(t, "id int64, s string", []reading{
		{name: "NULL and empty", options: o, input: "id\ts\n1\t\\N\n2\t\n3\t\\\\N\n4\ta\\N", rows: "1|NULL\n2|\n3|\\N\n4|aN"},
		{name: "letters", options: o, input: "id\ts\n1\t" + `\0\b\f\n\r\t\v\Z\\\q` + "\n", rows: "1|\x00\b\f\n\r\t\v\x1a\\q"},
		{name: "octal and hex", options: o, input: "id\ts\n1\t" + `\1011\x4Aa\x9z\xz\303\251\8` + "\n", rows: "1|A1Ja\tzxzé8"},
		{name: "MySQL's NUL before digits", options: o, input: "id\ts\n1\t\\012\n", rows: "1|\x0012"},
		{name: "escaped delimiter and line break", options: o, input: "id\ts\n1\ta\\\tb\\\nc\\\\\n2\tx\ny\tz\n", rows: "1|a\tb\nc\\\n2|x", refusal: `line 5, column "id"`},
		{name: "MySQL leaves a CR", options: o, input: "id\ts\n1\ta\rb\r\n", rows: "1|a\rb\r"},
		{name: "and an LF, if lines end with CR LF", options: o, input: "id\ts\r\n1\ta\\\r\nb\nc\r\n2\t\\N\r\n", rows: "1|a\r\nb\nc\n2|NULL"},
		{name: "quotes are text among tabs", options: o, input: "id\ts\n1\t\"a\n2\t\"b\"\n", rows: "1|\"a\n2|\"b\""},
		{name: "enclosed", options: o, input: "id,s\n" + `1,"a,\"b\" ""c""\\"` + "\n\"2\",\"\"\n3,\\N\n4,\"x\\\ny\"\n", rows: "1|a,\"b\" \"c\"\\\n2|\n3|NULL\n4|x\ny"},
		{name: "a quoted header", options: o, input: "\"id\"\t\"s\"\n1\t\"a\tb\"\n", rows: "1|a\tb"},
		{name: "quotes by option", options: quoted, input: "id\ts\n1\t\"a\"\n", rows: "1|a"},
		{name: "none by option", options: unquoted, input: "id,s\n1,\"a\"\\,b\n", rows: "1|\"a\",b"},
		{name: "a stray quote", options: o, input: "id,s\n1,\"a\" b\n", refusal: `line 2, column "s".*--quote none`},
		{name: "no header", options: o, input: "1\ta,b\n2\t\\N\n", rows: "1|a,b\n2|NULL"},
		{name: "no header, and a value like a name", options: o, input: "1\ts\n", rows: "1|s"},
		{name: "no header, and too few cells", columns: "id int64, s string, n int64", options: o, input: "1\ta\n", refusal: `lack a header`},
		{name: "one column", columns: "s string", options: o, input: "a,b\n\n\\N\n", rows: "a,b\n\nNULL"},
		{name: "end of data", options: o, input: "id\ts\n1\ta\n\\.\n\n", rows: "1|a"},
		{name: "only the end of data", options: o, input: "\\.\n"},
		{name: "rows after the end", options: o, input: "id\ts\n1\ta\n\\.\n2\tb\n", rows: "1|a", refusal: `line 3: text follows`},
		{name: "cut off", options: o, input: "id\ts\n1\ta\\", refusal: `line 2, column "s".*cut off`},
		{name: "ragged", options: o, input: "id\ts\n1\n", refusal: `line 2: .*should have 2`},
		{name: "bytea and BLOB", columns: "id int64, b binary", options: o, input: "id\tb\n1\t\\\\x00ff\n2\t\\0\xff\n3\tabcd\n4\t\\\\x\n", rows: "1|AP8=\n2|AP8=\n3|YWJjZA==\n4|"},
		{name: "a BLOB through an encoding", columns: "id int64, b binary", options: format.Options{Escape: "backslash", Encoding: "latin1"}, input: "id\tb\n1\t\xff\n", refusal: `--encoding`},
		{name: "not UTF-8", options: o, input: "id\ts\n1\t\xe9\n", refusal: `line 2, column "s".*--encoding`},
		{name: "an escape that is not UTF-8", options: o, input: "id\ts\n1\t\\351\n", refusal: `not UTF-8`},
		{name: "JSON", columns: "id int64, j json", options: o, input: "id\tj\n1\t" + `{"a": "\\"\\n"}` + "\n2\t\"x\"\n", rows: `1|{"a":"\"\n"}` + "\n2|\"x\""},
		{name: "the flag is named", columns: "id int64, n int64", input: "id\tn\n1\t\\N\n", refusal: `--escape backslash`},
	})
}

func TestEscapesHoldAcrossChunks(t *testing.T) {
	for name, c := range map[string]struct {
		header, row string
		escape      *strings.Replacer
	}{
		"PostgreSQL": {"id\ts\n", "%d\t%s\n", strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)},
		"MySQL":      {"", "%d\t%s\n", strings.NewReplacer(`\`, `\\`, "\t", "\\\t", "\n", "\\\n", "\x00", `\0`)},
		"enclosed":   {"id,s\r\n", "%d,\"%s\"\r\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", "\\\r", "\x00", `\0`)},
	} {
		t.Run(name, func(t *testing.T) {
			random, pieces := rand.New(rand.NewPCG(1, 2)), []string{`\`, `"`, "\t", "\n", "\r", ",", ".", "N", "1", "é", "\x00"}
			input, want := fmt.Appendf([]byte(c.header), c.row, 0, "x"), []string{"0|x"}
			for len(input) < 3<<20 {
				var value string
				for range random.IntN(40) {
					value += pieces[random.IntN(len(pieces))]
				}
				input, want = fmt.Appendf(input, c.row, len(want), c.escape.Replace(value)), append(want, fmt.Sprintf("%d|%s", len(want), value))
			}
			rows, err := readAll(t, open(t, format.Options{Escape: "backslash"}, file(t, string(input))), specOf("id int64, s string"))
			if err != nil || !slices.Equal(rows, want) {
				t.Errorf("%d rows differ from the %d that were written: %v", len(rows), len(want), err)
			}
		})
	}
}
