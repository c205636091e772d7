package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table/format"
)

func TestJSONInAnyLayout(t *testing.T) {
	const a, b = `{"id":1,"name":"é}\"\n"}`, `{"name":null,"id":2}`
	var readings []reading
	for name, input := range map[string]string{
		"lines":          a + "\n" + b + "\n",
		"blank lines":    "\n" + a + "\r\n\r\n{}\r\n" + b,
		"run together":   a + b,
		"array":          "[" + a + "," + b + "]",
		"two arrays":     "[" + a + "]\n[]\n[" + b + "]\n",
		"pretty":         "{\n  \"id\": 1,\n  \"name\": \"\\u00e9}\\\"\\n\"\n}\n{\n  \"id\": 2,\n  \"name\": null\n}\n",
		"pretty array":   " [\n  " + a + " ,\n  " + b + "\n]\n",
		"BOM and gzip":   gzipped("\ufeff" + a + "\n" + b),
		"other spelling": `{"ID":"1"," Name":"é}\"\n"}{"id":2.0,"name":null}`,
	} {
		readings = append(readings, reading{name: name, input: input, rows: "1|é}\"\n\n2|NULL"})
	}
	check(t, "id int64, name string", readings)
}

func TestJSONValues(t *testing.T) {
	check(t, "id int64, s string, x float64, j json", []reading{
		{name: "each object carries its own fields", input: `{"id":1,"s":"a"}{"id":2,"x":null}{"id":3}`, rows: "1|a|~|~\n2|~|NULL|~\n3|~|~|~"},
		{name: "long integers", input: `{"id":9007199254740993}`, rows: "9007199254740993|~|~|~"},
		{name: "nested", input: `{"id":1,"j":{"a": [1, "b c"]}}{"id":2,"j":"text"}{"id":3,"j":1.50}`, rows: "1|~|~|{\"a\":[1,\"b c\"]}\n2|~|~|\"text\"\n3|~|~|1.50"},
		{name: "scalars as text", input: `{"id":1,"s":1.50}{"id":2,"s":true}{"id":3,"s":""}`, rows: "1|1.50|~|~\n2|true|~|~\n3||~|~"},
		{name: "Python's floats", input: `{"id":1,"x":NaN}{"id":2,"x":-Infinity}`, rows: "1|~|NaN|~\n2|~|-Inf|~"},
		{name: "a number's point is a point", options: format.Options{Decimal: ","}, input: `{"id":1,"x":1.234}{"id":2,"x":"1.234"}`, rows: "1|~|1.234|~\n2|~|1234|~"},
		{name: "surrogate pair", input: `{"id":1,"s":"\ud83d\ude00"}`, rows: "1|😀|~|~"},
		{name: "ops", input: `{"_op":"-D","id":1,"_commit":4}{"id":2}`, rows: "-D|1|~|~|~\n2|~|~|~"},
		{name: "no rows", input: "[]"},
		{name: "below a comment", input: "// exported\n{\"id\":1,\"s\":\"a\"}\n", refusal: `JSON below a comment.*remove "// exported"`},
		{name: "in a code fence", input: "```json\n[\n{\"id\":1}\n]\n```\n", refusal: "code fence.*remove \"```json\""},
		{name: "columns named as in change capture", columns: "op string, after json", input: `{"op":"c","after":{"a":1}}`, rows: `c|{"a":1}`},
	})
}

func TestBadJSONNamesItsPlace(t *testing.T) {
	const first = "{\"id\":1}\n"
	check(t, "id int64, n int32", []reading{
		{name: "wrong type", input: first + `{"id":2,"n":"x"}`, rows: "1|~", refusal: `in line 2, column "n": "x" is not an int32`},
		{name: "within an object", input: "[{\n\"id\":1,\n\"n\":true}]", refusal: `line 3, column "n"`},
		{name: "nested", input: first + `{"id":2,"n":[1]}`, rows: "1|~", refusal: `line 2, column "n".*json`},
		{name: "unknown field", input: first + `{"id":2,"colour":1}`, rows: "1|~", refusal: `line 2.*"colour"`},
		{name: "field twice", input: `{"id":1,"id":2}`, refusal: `line 1, column "id".*twice`},
		{name: "field twice in two spellings", input: `{"id":1,"ID":2}`, refusal: `line 1, column "id".*twice`},
		{name: "cut off", input: first + `{"id":2,"n":`, rows: "1|~", refusal: `line 2.*cut off`},
		{name: "left open", input: first + "{\"id\":2\n{\"id\":3}\n", rows: "1|~", refusal: `line 2`},
		{name: "array cut off", input: "[" + first, rows: "1|~", refusal: `cut off`},
		{name: "comma before the end", input: "[" + first + ",]", rows: "1|~", refusal: `line 2`},
		{name: "not an object", input: first + "[1]\n", rows: "1|~", refusal: `line 2: .*not a JSON object`},
		{name: "not JSON", input: first + "oops\n", rows: "1|~", refusal: `line 2: invalid JSON`},
		{name: "half a surrogate pair", columns: "s string", input: `{"s":"\ud83d"}`, refusal: `line 1, column "s".*surrogate`},
		{name: "too deep", columns: "j json", input: `{"j":` + strings.Repeat("[", 1001) + strings.Repeat("]", 1001) + "}", refusal: `line 1.*1000 levels`},
	})
}

func TestRowsAndLinesRunOnAcrossChunks(t *testing.T) {
	const n = 6000
	var want []string
	repeat := func(row string) string {
		var out []byte
		for i := range n {
			out = fmt.Appendf(out, row, i, strings.Repeat("x", i%997))
		}
		return string(out)
	}
	for i := range n {
		want = append(want, fmt.Sprintf("%d|{\n%s", i, strings.Repeat("x", i%997)))
	}
	rows, refusal := lines(want...), fmt.Sprintf(`line %d, column "id"`, 2*n+2)
	check(t, "id int64, s string", []reading{
		{name: "CSV", input: "id,s\r\n" + repeat("%d,\"{\n%s\"\r\n") + "x,\r\n", rows: rows, refusal: refusal},
		{name: "objects", input: "\n" + repeat("{\"id\":%d,\n\"s\":\"{\\n%s\"}\n") + `{"id":"x"}`, rows: rows, refusal: refusal},
		{name: "array", input: "[\n" + repeat("{\"id\":%d,\n\"s\":\"{\\n%s\"},\n") + `{"id":"x"}]`, rows: rows, refusal: refusal},
	})
	long := strings.Repeat("é\n", 1<<20)
	check(t, "id int64, s string", []reading{
		{name: "a record longer than a chunk", input: "id,s\n1,a\n2,\"" + long + "\"\n3,b\n", rows: "1|a\n2|" + long + "\n3|b"},
		{name: "and the first", input: "id,s\n2,\"" + long + long + "\"\n", rows: "2|" + long + long},
	})
}
