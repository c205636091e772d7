package format_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table/format"
)

// inEveryFormat runs a test with a function that respells CSV of the given columns in each format of rows.
func inEveryFormat(t *testing.T, test func(t *testing.T, of func(columns, csv string) string)) {
	for _, f := range []format.Format{format.CSV, format.JSONL, format.Parquet, format.Arrow} {
		t.Run(string(f), func(t *testing.T) {
			test(t, func(columns, csv string) string { return convert(t, columns, csv, f) })
		})
	}
}

func TestTimeUnit(t *testing.T) {
	s, ms := format.Options{TimeUnit: time.Second}, format.Options{TimeUnit: time.Millisecond}
	us, ns := format.Options{TimeUnit: time.Microsecond}, format.Options{TimeUnit: time.Nanosecond}
	inEveryFormat(t, func(t *testing.T, of func(columns, csv string) string) {
		check(t, "v timestamptz", []reading{
			{name: "integers", options: ms, input: of("v int64", "v\n1709287200500\n-1\n0\n20240131\n"),
				rows: "2024-03-01T10:00:00.5Z\n1969-12-31T23:59:59.999Z\n1970-01-01T00:00:00Z\n1970-01-01T05:37:20.131Z"},
			{name: "floats", options: s, input: of("v float64", "v\n1709287200.123\n-0.5\n1.5e9\n-1e-9\n"),
				rows: "2024-03-01T10:00:00.123Z\n1969-12-31T23:59:59.5Z\n2017-07-14T02:40:00Z\n1969-12-31T23:59:59.999999Z"},
			{name: "decimals", options: us, input: of("v decimal(9,1)", "v\n1.5\n"), rows: "1970-01-01T00:00:00.000001Z"},
			{name: "strings", options: s, input: of("v string", "v\n60\n2024-03-01T10:00:00Z\n"), rows: "1970-01-01T00:01:00Z\n2024-03-01T10:00:00Z"},
			{name: "too large", options: s, input: of("v int64", "v\n9223372036855\n"), refusal: `column "v".*out of range`},
			{name: "far too large", options: ns, input: of("v float64", "v\n1e300\n"), refusal: `out of range`},
			{name: "finer digits in an ordering column", columns: "ts timestamp", options: ns, input: of("ts int64", "ts\n1000\n1001\n"),
				rows: "1970-01-01T00:00:00.000001", refusal: `finer than a microsecond`},
			{name: "dates", columns: "v date", options: s, input: of("v int64", "v\n-86400\n20240131\n1709287200\n"), rows: "1969-12-31\n2024-01-31", refusal: `time of day`},
			{name: "a zone's clock", columns: "v timestamp", options: format.Options{TimeUnit: time.Second, TimeZone: time.FixedZone("", 3600)},
				input: of("v int64", "v\n0\n"), rows: "1970-01-01T01:00:00"},
			{name: "no unit", input: of("v int64", "v\n1709287200\n"), refusal: `column "v".*--time-unit`},
		})
	})
	check(t, "id int64, v timestamp", []reading{
		{name: "exponents and commas", options: s, input: "id;v\n1;1,5\n2;6E1\n3;0e99\n", rows: "1|1970-01-01T00:00:01.5\n2|1970-01-01T00:01:00\n3|1970-01-01T00:00:00"},
		{name: "Debezium", options: us, input: `{"op":"c","after":{"id":1,"v":5000000}}`, rows: "+I|1|1970-01-01T00:00:05"},
		{name: "Debezium with no unit", input: `{"op":"c","after":{"id":1,"v":5000000}}`, refusal: `--time-unit`},
		{name: "Maxwell", options: s, input: `{"database":"d","table":"t","type":"insert","data":{"id":1,"v":5}}`, rows: "+I|1|1970-01-01T00:00:05"},
	})
}

func TestOpColumn(t *testing.T) {
	o := format.Options{OpColumn: "Op"}
	inEveryFormat(t, func(t *testing.T, of func(columns, csv string) string) {
		words := func(ops ...string) string {
			return of("op string, id int64", "op,id\n"+strings.Join(ops, ",1\n")+",1\n")
		}
		check(t, "id int64", []reading{
			{name: "words", options: o, input: words("I", "u", "D", "Insert", "UPSERT", "r", "-U", "update_postimage", "delete", ""),
				rows: "+I|1\n+U|1\n-D|1\n+I|1\n+U|1\n+I|1\n-U|1\n+U|1\n-D|1\n+I|1"},
			{name: "booleans", options: o, input: of("Op bool, id int64", "Op,id\ntrue,1\nfalse,2\n,3\n"), rows: "-D|1\n+I|2\n+I|3"},
			{name: "0 and 1", options: o, input: of("Op int32, id int64", "Op,id\n1,1\n0,2\n"), rows: "-D|1\n+I|2"},
			{name: "unknown", options: o, input: words("I", "X"), rows: "+I|1", refusal: `(line|row) [23], column "Op": "X" is no op`},
			{name: "missing", options: o, input: of("id int64", "id\n1\n"), refusal: `in.*lacks the column "Op"`},
			{name: "not added", options: format.Options{OpColumn: "Op", Evolve: true}, input: words("D"), rows: "-D|1"},
			{name: "also a column", columns: "id int64, op string", options: o, input: words("d"), rows: "-D|1|d"},
		})
		if got, err := schemaOf(t, open(t, o, file(t, words("I")))); got != "id int64" {
			t.Errorf("the schema is %q, %v", got, err)
		}
	})
	check(t, "id int64", []reading{
		{name: "missing from one object", options: o, input: `{"id":1,"Op":"I"}` + "\n" + `{"id":2}`, rows: "+I|1", refusal: `line 2: it lacks`},
		{name: "messages", options: o, input: `{"op":"c","after":{"id":1}}`, refusal: `their own ops`},
	})
}

func TestIgnoreUnknown(t *testing.T) {
	o := format.Options{IgnoreUnknown: true}
	inEveryFormat(t, func(t *testing.T, of func(columns, csv string) string) {
		input := of("a json, id int64, b string, n int64", "a,id,b,n\n[1],1,x,2\n")
		check(t, "id int64, n int64", []reading{
			{name: "left out", options: o, input: input, rows: "1|2"},
			{name: "the flag is named", input: input, refusal: `"[ab]".*--ignore-unknown`},
			{name: "not with Evolve", options: format.Options{IgnoreUnknown: true, Evolve: true}, input: input, refusal: `only one`},
		})
		wantWarnings(t, o, "id int64, n int64", input, `in: --ignore-unknown .*: "a", "b"$`)
	})
	message := `{"op":"c","after":{"id":1,"x":2}}`
	check(t, "id int64", []reading{
		{name: "messages", options: o, input: message, rows: "+I|1"},
		{name: "no header", options: o, input: "1,2\n3,4\n", refusal: `lack a header`},
	})
	wantWarnings(t, o, "id int64", message+message, `"x"$`)
}

// wantWarnings reads some input twice over, as two files, and wants one warning for each pattern.
func wantWarnings(t *testing.T, o format.Options, columns, input string, patterns ...string) {
	t.Helper()
	var warnings []string
	o.OnWarning = func(message string) { warnings = append(warnings, message) }
	_, err := readAll(t, open(t, o, file(t, input), file(t, input)), specOf(columns))
	ok := err == nil && len(warnings) == len(patterns)
	for i := 0; ok && i < len(patterns); i++ {
		ok = regexp.MustCompile(patterns[i]).MatchString(warnings[i])
	}
	if !ok {
		t.Errorf("%q gave %v and the warnings %q, want %q", input, err, warnings, patterns)
	}
}

func TestGuessesAreWarnedOfOnce(t *testing.T) {
	const columns = "id int64, s string"
	var none format.Options
	escape := format.Options{Escape: "backslash"}
	wantWarnings(t, none, columns, "id,s\n1,\xe9\n", `in .*Windows-1252.*--encoding`)
	wantWarnings(t, format.Options{Evolve: true}, columns, "id,caf\xe9\n1,a\n", `--encoding`)
	wantWarnings(t, none, columns, "{\"id\":1,\"s\":\"\xe9\"}", `--encoding`)
	wantWarnings(t, none, columns, "i\x00d\x00\n\x001\x00", `UTF-16.*--encoding`)
	wantWarnings(t, format.Options{Encoding: "latin1"}, columns, "id,s\n1,\xe9\n")
	wantWarnings(t, none, columns, "id,s\n1,é\n2,C:\\New\n3,\"\\N\"\n4,NULL\n")
	wantWarnings(t, none, columns, "id,s\n1,a\n2,\\N\n3,\\N\n", `in line 3, column "s".*--escape backslash`)
	wantWarnings(t, format.Options{Nulls: []string{`\N`}}, columns, "id,s\n1,\\N\n")
	wantWarnings(t, escape, columns, "id\ts\n1\t\\N\n")
	wantWarnings(t, escape, columns, "id\ts\n1\tNULL\n", `--null NULL`)
	wantWarnings(t, escape, columns, "1\ta\n", `no header`)
	wantWarnings(t, escape, columns, "id\ts\n1\t\"a\"\n", `kept.*--quote`)
	wantWarnings(t, escape, columns, "id,s\n1,\"a\"\n", `taken off.*--quote`)
	wantWarnings(t, format.Options{Evolve: true}, columns, "id,x\n1,\n", `only NULLs.*"x"`)
	wantWarnings(t, format.Options{Evolve: true}, columns, "id,x\n1,\"\"\n", `becomes a string.*"x"`)
}
