package format_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// rejecting is a table t, in a lake where the table bad takes its rejects.
type rejecting struct {
	*testing.T
	lake  *table.Lake
	table *table.Table
}

func newRejecting(t *testing.T, spec table.Spec) rejecting {
	lake := must(table.Open(t.TempDir(), table.Options{}))
	t.Cleanup(func() { lake.Close() })
	return rejecting{t, lake, must(lake.Create(t.Context(), "t", spec))}
}

func (r rejecting) load(in *format.Input, o table.LoaderOptions) error {
	o.Rejects = "bad"
	return in.Load(r.Context(), r.table, o)
}

func (r rejecting) stream() *table.Stream {
	return must(r.table.OpenStream(r.Context(), "s", table.StreamOptions{}))
}

// rejects returns each as its line, its record and its error, parted by " # ".
func (r rejecting) rejects() (all []string) {
	for b, err := range must(r.lake.Table(r.Context(), "bad")).Scan(r.Context(), table.Query{Columns: []string{"line", "record", "error"}}) {
		for row := range int(must(b, err).NumRows()) {
			all = append(all, fmt.Sprintf("%s # %s # %s", b.Column(0).ValueStr(row), b.Column(1).ValueStr(row), b.Column(2).ValueStr(row)))
		}
	}
	return all
}

// want takes the rows as wantRows does, and rejects whose error is a pattern.
func (r rejecting) want(rows string, rejects ...string) {
	r.Helper()
	wantRows(r.T, r.table, rows)
	matches := func(got, want string) bool {
		at := strings.LastIndex(want, " # ") + len(" # ")
		return strings.HasPrefix(got, want[:at]) && regexp.MustCompile(want[at:]).MatchString(got[at:])
	}
	if got := r.rejects(); !slices.EqualFunc(got, rejects, matches) {
		r.Errorf("the rejects are\n%s\nwant\n%s", lines(got...), lines(rejects...))
	}
}

func TestEveryKindOfBadRecordIsSetAside(t *testing.T) {
	const canal = `{"type":"INSERT","isDdl":false,"database":"d","table":"t","data":`
	for _, c := range []struct {
		name, columns string
		options       format.Options
		input, rows   string
		rejects       []string
	}{
		{name: "JSON Lines", rows: "1,1 12, 4,4 9,9", input: lines(`{"id":1,"n":1}`, `{"id":2,"n":`, `{"id":3,"n":"x"}`, `{"id":4,"n":4}`, `{"id":5,"n":"a`,
			`{"n":6}`, `nonsense`, `{"id":8,"m":8}`, ` {"id":9,"n":9}`, `{"id":10}},"n":1}`, `{"id":11,"_op":"?"}`, `{"id":12}`, `[13]`, `{"id":14,"id":14}`, `{"id":15,`),
			rejects: []string{`2 # {"id":2,"n": # cut off`, `3 # {"id":3,"n":"x"} # ^column "n": "x" is not`, `5 # {"id":5,"n":"a # cut off`, `6 # {"n":6} # key cannot be NULL`,
				`7 # nonsense # expected an object`, `8 # {"id":8,"m":8} # no column "m"`, `10 # {"id":10}},"n":1} # end of the line`, `11 # {"id":11,"_op":"?"} # not an op`,
				`13 # [13] # not a JSON object`, `14 # {"id":14,"id":14} # twice`, `15 # {"id":15, # cut off`}},
		{name: "a first line without its start", input: lines(`d":1,"n":1}`, `{"id":2}`), rows: "2,", rejects: []string{`1 # d":1,"n":1} # object`}},
		{name: "a program's banner", input: lines(`[INFO] ready`, ``, `listening`, `{ "id":4}`), rows: "4,", rejects: []string{`1 # [INFO] ready # object`, `3 # listening # object`}},
		{name: "a first line in brackets", input: lines(`[1,2]`, `{"id":2}`), rows: "2,", rejects: []string{`1 # [1,2] # object`}},
		{name: "a first message without its start", input: lines(`"after":{"id":1}}`, `{"op":"c","after":{"id":2}}`), rows: "2,", rejects: []string{`1 # "after":{"id":1}} # .`}},
		{name: "escapes with quotes left open", columns: "id int64, s string", options: format.Options{Escape: "backslash"}, rows: `2,b 3,"c 6,"" 8,h d"`,
			input:   lines(`"id","s"`, `"1","a`, `"2","b"`, `"3","c`, `d"`, `"5`, `"6",""`, `"7"x,"g"`, `"8","h"`, `"9","i\"`),
			rejects: []string{`2 # "1","a # quote`, `6 # "5 # quote`, `8 # "7"x,"g" # quote`, `10 # "9","i\" # quote`}},
		{name: "escapes with no header, and JSON in a cell", columns: "id int64, s string", options: format.Options{Escape: "backslash"}, input: "1\ta\n{\"a\":1}\tb\n", rows: "1,a",
			rejects: []string{"2 # {\"a\":1}\tb # not an int64"}},
		{name: "a first message of no maker", input: lines(`{"op":"z"}`, `{"op":"c","after":{"id":2}}`), rows: "2,", rejects: []string{`1 # {"op":"z"} # "z"`}},
		{name: "pretty-printed", input: "{\n \"id\": 1\n}\n{\n \"id\": 2,\n \"n\": [\n  {\"id\": 7}\n{\n \"id\": \"x\"\n}\n{\"id\":4,\n\"n\":4}{\"id\":5}", rows: "1, 4,4 5,",
			rejects: []string{"4 # {\n \"id\": 2,\n \"n\": [\n  {\"id\": 7} # cut off", "8 # {\n \"id\": \"x\"\n} # not an int64"}},
		{name: "an array", input: `[{"id":"x"},{"id":2},3,{"id":null},{"id":5}]`, rows: "2, 5,",
			rejects: []string{`1 # {"id":"x"} # not an int64`, `1 # 3 # not a JSON object`, `1 # {"id":null} # key cannot be NULL`}},
		{name: "CSV", input: "id,n\r\n1,1\r\n2\r\n3,3,3\r\n,4\r\n5,x\r\n\"6\"x,6\r\n7,\"a\r\nb\"\r\n9,9", rows: "1,1 9,9",
			rejects: []string{"3 # 2 # has 1", "4 # 3,3,3 # has 3", "5 # ,4 # key cannot be NULL", "6 # 5,x # not an int64", `7 # "6"x,6 # closing quote`, "8 # 7,\"a\r\nb\" # not an int64"}},
		{name: "quotes left open", columns: "id int64, s string", input: "id,s\n1,\"a\n2,b\n3,\"c\nd\"\n5,\"e\n6,\"\"\n7,g\n", rows: `2,b 3,"c 6,"" 7,g d"`,
			rejects: []string{`2 # 1,"a # quote`, `6 # 5,"e # never closed`}},
		{name: "bytes that are not UTF-8", columns: "id int64, s string", input: "id\ts\n1\té\n2\ta\xffb\n3\tc\n", rows: "1,é 3,c", rejects: []string{"3 # 2\ta\\xFFb # 0xFF is not UTF-8"}},
		{name: "JSON that is not UTF-8", columns: "id int64, s string", options: format.Options{Encoding: "utf-8"}, input: "{\"id\":1,\"s\":\"\xc3\"}\n{\"id\":2}", rows: "2,",
			rejects: []string{`1 # {"id":1,"s":"\xC3"} # not UTF-8`}},
		{name: "escapes", columns: "id int64, s string", options: format.Options{Escape: "backslash"}, input: "id\ts\n1\ta\nx\tb\\\nc\n3\n\\N\td\n5\t\xff\n6\tf\n\\.\n", rows: "1,a 6,f",
			rejects: []string{"3 # x\tb\\\nc # not an int64", "5 # 3 # 1 cells", "6 # \\N\td # key cannot be NULL", "7 # 5\t\\xFF # UTF-8"}},
		{name: "ordering and op columns", columns: "id int64, ts int64, n int64", options: format.Options{OpColumn: "op"}, input: "op,id,ts,n\nI,1,1,1\nX,2,1,1\nU,3,,1\nI,4,1,1\n",
			rows: "1,1,1 4,1,1", rejects: []string{"3 # X,2,1,1 # is no op", "4 # U,3,,1 # orders group"}},
		{name: "a -U whose +U is bad", input: "_op,id,n\n+I,1,1\n-U,1,1\n+U,1,x\n+I,2,2\n-U,2,2\n+U,2,3\n+I,3,3\n-U,3,3\n", rows: "1,1 2,3",
			rejects: []string{"3 # -U,1,1 # would delete", "4 # +U,1,x # not an int64"}},
		{name: "dates that nothing settles", columns: "id int64, day date", input: "id,day\n1,03/04/2024\n2,2024-01-02\n3,05/06/2024\n", rows: "2,2024-01-02",
			rejects: []string{"2 # 1,03/04/2024 # --date-order", "4 # 3,05/06/2024 # --date-order"}},
		{name: "dates that a row below a bad one settles", columns: "id int64, day date", input: "id,day\n1,03/04/2024\n2\n3,13/06/2024\n", rows: "1,2024-04-03 3,2024-06-13",
			rejects: []string{"3 # 2 # has 1"}},
		{name: "evolving", options: format.Options{Evolve: true}, input: lines(`{"id":1,"junk":`, `{"id":2,"":1}`, `{"id":3,"n":"x","a":1}`, `{"id":4,"new":true}`, `{"b":1}`), rows: "4,,true",
			rejects: []string{`1 # {"id":1,"junk": # cut off`, `2 # {"id":2,"":1} # no column`, `3 # {"id":3,"n":"x","a":1} # not an int64`, `5 # {"b":1} # key cannot be NULL`}},
		{name: "a run of cut-off lines", input: strings.Repeat("{\"n\":[\n", 4) + `{"id":5}`, rows: "5,",
			rejects: []string{`1 # {"n":[ # cut off`, `2 # {"n":[ # cut off`, `3 # {"n":[ # cut off`, `4 # {"n":[ # cut off`}},
		{name: "Debezium", rows: "1,1 6,", input: lines(`{"op":"c","after":{"id":`, `{"op":"c","after":{"id":1,"n":1}}`, `null`, `{"op":"z","after":{"id":3}}`,
			`{"op":"u","before":{"id":1},"after":{"id":null}}`, `{"op":"c","after":{"id":5,"n":"x"}}`, `{"op":"c","after":{"id":6}}`),
			rejects: []string{`1 # {"op":"c","after":{"id": # cut off`, `4 # {"op":"z","after":{"id":3}} # "z"`,
				`5 # {"op":"u","before":{"id":1},"after":{"id":null}} # key cannot be NULL`, `6 # {"op":"c","after":{"id":5,"n":"x"}} # column "n"`}},
		{name: "Debezium that evolves", options: format.Options{Evolve: true}, input: lines(`{"op":"c","after":{"id":1}}`, `{"op":"c"}`, `{"op":"c","after":{"id":2,"":1}}`, `{"op":"c","after":{"id":3,"m":3}}`),
			rows: "1,, 3,,3", rejects: []string{`2 # {"op":"c"} # no row`, `3 # {"op":"c","after":{"id":2,"":1}} # no column`}},
		{name: "all rows of a message of Canal", input: lines(canal+`[{"id":"1"},{"id":null},{"id":"3"}]}`, canal+`[{"id":"4"},{"id":"5"}]}`), rows: "4, 5,",
			rejects: []string{"1 # " + canal + `[{"id":"1"},{"id":null},{"id":"3"}]} # key cannot be NULL`}},
		{name: "Maxwell, around a truncate", options: format.Options{ApplyTruncate: true}, rows: "4,", input: lines(`{"database":"d","table":"t","type":"insert","data":{"id":1}}`, `{`,
			`{"database":"d","table":"t","type":"table-alter","sql":"TRUNCATE t"}`, `{"database":"d","table":"t","type":"insert","data":{"n":3}}`, `{"database":"d","table":"t","type":"insert","data":{"id":4}}`),
			rejects: []string{`2 # { # cut off`, `4 # {"database":"d","table":"t","type":"insert","data":{"n":3}} # key cannot be NULL`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.columns == "" {
				c.columns = "id int64, n int64"
			}
			r := newRejecting(t, specOf(c.columns))
			must(0, r.load(open(t, c.options, file(t, c.input)), table.LoaderOptions{}))
			r.want(c.rows, c.rejects...)

			r = newRejecting(t, specOf(c.columns))
			must(0, r.load(pipe(t, c.options, iotest.OneByteReader(strings.NewReader(c.input))), table.LoaderOptions{EveryRows: 1}))
			r.want(c.rows, c.rejects...)
		})
	}
}

func TestWhatIsNoRecordsFaultIsNeverRejected(t *testing.T) {
	const insert = `{"op":"c","after":{"id":1},"source":{"table":"a"}}`
	spec := specOf("id int64, n int64, m int64")
	spec.Groups = []table.Group{{Name: "g", Columns: []string{"m"}}}
	r := newRejecting(t, spec)
	for input, refusal := range map[string]string{
		"id,nope\n1,1\n":             `no column "nope"`,
		"id,m\n1,1\n":                `group "g"`,
		`[{"id":1},{"id":,{"id":3}]`: `invalid JSON`,
		gzipped("id\nx\n1\n")[:20]:   `cut off`,
		lines(insert, `{"op":"t"}`):  `--apply-truncate`,
		insert + "\n" + strings.Replace(insert, `"a"`, `"b"`, 1):      `several tables`,
		convert(t, "id int64, n int64", "id,n\n,1\n", format.Parquet): `row 1, column "id"`,
	} {
		wantRefusal(t, r.load(open(t, format.Options{}, file(t, input)), table.LoaderOptions{WriterOptions: table.WriterOptions{Groups: []string{"default"}}}), refusal)
		r.want("")
	}
	broken := errors.New("broken")
	if err := r.load(pipe(t, format.Options{}, io.MultiReader(strings.NewReader("id\nx\n1\n2"), iotest.ErrReader(broken))), table.LoaderOptions{}); !errors.Is(err, broken) {
		t.Errorf("a failed read gives %v", err)
	}
	fenced := r.stream()
	r.stream()
	if err := r.load(open(t, format.Options{}, file(t, "id\nx\n")), table.LoaderOptions{Stream: fenced}); !errors.Is(err, table.ErrFenced) {
		t.Errorf("a fenced stream gives %v", err)
	}
	r.want("")
}

func TestATableThatCannotTakeRejects(t *testing.T) {
	r := newRejecting(t, specOf("n int64"))
	must(r.lake.Create(t.Context(), "keyed", specOf("id int64")))
	must(r.lake.Create(t.Context(), "other", specOf("time string")))
	for name, refusal := range map[string]string{"t": "its own", "keyed": "has a key", "other": `"time" of type timestamptz`} {
		wantRefusal(t, open(t, format.Options{}, file(t, "n\n1\n")).Load(t.Context(), r.table, table.LoaderOptions{Rejects: name}), refusal)
	}
}

func TestABinaryColumnKeepsTheBytesOfARecord(t *testing.T) {
	r := newRejecting(t, specOf("n int64"))
	bad := must(r.lake.Create(t.Context(), "bad", specOf("time timestamptz, target string, source string, line int64, error string, record binary")))
	must(0, r.load(open(t, format.Options{}, file(t, "n\n1\n\x81\n")), table.LoaderOptions{}))
	var records [][]byte
	for b, err := range bad.Scan(t.Context(), table.Query{Columns: []string{"record"}}) {
		records = append(records, bytes.Clone(must(b, err).Column(0).(*array.Binary).Value(0)))
	}
	if fmt.Sprint(records) != "[[129]]" {
		t.Errorf("the records are %q", records)
	}
}

func TestOneBadByteDoesNotDecideAFilesEncoding(t *testing.T) {
	filler := strings.Repeat("1,"+strings.Repeat("a", 1000)+"\n", 2000) + "1,a\n"
	r := newRejecting(t, specOf("id int64, s string"))
	must(0, r.load(open(t, format.Options{}, file(t, "id,s\n2,\xe9\n"+filler+"3,é\n")), table.LoaderOptions{}))
	r.want("1,a 3,é", `2 # 2,\xE9 # not UTF-8`)
	must(0, r.load(open(t, format.Options{}, file(t, "id,s\n2,\xe9\n"+filler+"3,\xe8\n")), table.LoaderOptions{}))
	r.want("1,a 2,é 3,è", `2 # 2,\xE9 # not UTF-8`)
}

func TestAResumedLoadRejectsEachRecordOnce(t *testing.T) {
	records := strings.Fields("+I,1 +I,x -D,3 +I,4 +I,y +I,z +I,7 +I,w")
	csv := func(n int) string { return file(t, "_op,n\n"+lines(records[:n]...)) }
	for stop := range len(records) + 1 {
		r := newRejecting(t, specOf("n int64"))
		for _, paths := range [][]string{{csv(stop)}, {csv(len(records))}, {csv(len(records)), csv(2)}, {csv(len(records)), csv(2)}} {
			must(0, r.load(open(t, format.Options{}, paths...), table.LoaderOptions{Stream: r.stream(), Resume: true, EveryRows: 2}))
		}
		r.want("1 1 4 7", "3 # +I,x # int64", "4 # -D,3 # needs a key", "6 # +I,y # int64", "7 # +I,z # int64", "9 # +I,w # int64", "3 # +I,x # int64")
	}
}

func TestAnEpochHasItsRejectsOnce(t *testing.T) {
	r := newRejecting(t, specOf("n int64"))
	var commits []string
	epoch := func(n int64, input string) error {
		return r.load(open(t, format.Options{}, file(t, input)), table.LoaderOptions{Stream: r.stream(), Checkpoint: table.Checkpoint{Epoch: &n},
			OnCommit: func(c table.Commit) { commits = append(commits, fmt.Sprint(c.Rows, c.Rejected, c.Skipped)) }})
	}
	must(0, errors.Join(epoch(1, "n\n1\nx\n"), epoch(1, "n\n1\nx\n"), epoch(2, "n\ny\n"), epoch(2, "n\ny\n")))
	if err := epoch(2, "n\nz\n"); !errors.Is(err, table.ErrConflict) {
		t.Errorf("an epoch with another bad record gives %v", err)
	}
	r.want("1", "3 # x # int64", "2 # y # int64")
	if got := strings.Join(commits, ", "); got != "1 1 false, 0 0 true, 0 1 false, 0 0 true" {
		t.Errorf("the commits are %s", got)
	}
}

func TestAnOverwriteRejectsRowsOutsideItsPartitions(t *testing.T) {
	spec := specOf("day int64, n int64")
	spec.PartitionBy = []string{"day"}
	r := newRejecting(t, spec)
	must(0, r.load(open(t, format.Options{}, file(t, "day,n\n1,1\n2,2\n3,x\n")), table.LoaderOptions{}))
	must(0, r.load(open(t, format.Options{}, file(t, "day,n\n2,5\n1,6\n")), table.LoaderOptions{WriterOptions: table.WriterOptions{Overwrite: true, Where: "day = 1"}}))
	allBad := open(t, format.Options{}, file(t, "day,n\n1,y\n1,z\n"))
	wantRefusal(t, r.load(allBad, table.LoaderOptions{WriterOptions: table.WriterOptions{Overwrite: true}}), `every record is bad.*line 2: column "n": "y"`)
	r.want("1,6 2,2", "4 # 3,x # int64", "2 # 2,5 # outside")
}

func TestAConflictCommitsNoRejects(t *testing.T) {
	r := newRejecting(t, specOf("id int64, n int64"))
	at := func(commit int64, input string) error {
		return r.load(open(t, format.Options{}, file(t, input)), table.LoaderOptions{WriterOptions: table.WriterOptions{ReadAt: &commit}})
	}
	must(0, errors.Join(at(0, "id,n\n1,1\n"), at(0, "id,n\n2,2\nx,2\n")))
	if err := at(0, "id,n\n1,3\ny,3\n"); !errors.Is(err, table.ErrConflict) {
		t.Errorf("it gives %v", err)
	}
	r.want("1,1 2,2", "3 # x,2 # int64")
}

func TestRejectsAreStagedWithinATransaction(t *testing.T) {
	r := newRejecting(t, specOf("n int64"))
	for _, outcome := range []error{context.Canceled, nil} {
		_, err := r.lake.Transact(t.Context(), func(tx *table.Tx) error {
			must(0, open(t, format.Options{}, file(t, "n\n1\nx\n")).Load(t.Context(), must(tx.Table(t.Context(), "t")), table.LoaderOptions{Rejects: "bad"}))
			return outcome
		})
		if !errors.Is(err, outcome) {
			t.Fatal(err)
		}
	}
	r.want("1", "3 # x # int64")
}

func TestTooManyRejects(t *testing.T) {
	const input, refusal = "n\n1\nx\n3\ny\n5\n", `line 5, column "n": "y" is not.*--max-rejects 1`
	r := newRejecting(t, specOf("n int64"))
	wantRefusal(t, r.load(open(t, format.Options{}, file(t, input)), table.LoaderOptions{MaxRejects: new(int64(1))}), refusal)
	r.want("")
	wantRefusal(t, r.load(pipe(t, format.Options{}, strings.NewReader(input)), table.LoaderOptions{MaxRejects: new(int64(1)), Every: time.Hour}), refusal)
	r.want("1 3", "3 # x # int64")
}

// writeLines writes to a pipe that then stays open, with a pause after each line.
func writeLines(t *testing.T, lines ...string) io.Reader {
	r, w := io.Pipe()
	t.Cleanup(func() { w.Close() })
	go func() {
		for _, line := range lines {
			_, _ = io.WriteString(w, line+"\n") // the test fails if a line is missed
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return r
}

func TestAnEndlessPipeStopsAfterTheRowsBeforeABadOne(t *testing.T) {
	for _, bad := range []string{`{"id":"x"}`, `{"n":3}`, `{"id":`, `{"id":3,"n":"a`, `{"id":3}},"n":1}`} {
		tb := create(t, specOf("id int64, n int64"))
		in := pipe(t, format.Options{}, writeLines(t, `{"id":1}`, `{"id":2}`, bad, `{"id":4}`, `{"id":5}`))
		wantRefusal(t, in.Load(t.Context(), tb, table.LoaderOptions{Every: time.Hour}), "line 3")
		wantRows(t, tb, "1, 2,")
	}
}

func TestALineThatIsCutOffDoesNotHoldUpTheNext(t *testing.T) {
	r := newRejecting(t, specOf("id int64"))
	ctx, stop := context.WithCancel(t.Context())
	var rows int64
	err := pipe(t, format.Options{}, writeLines(t, `{"id":1}`, `{"id":`, `{"id":3}`)).Load(ctx, r.table, table.LoaderOptions{
		Rejects: "bad", Every: time.Millisecond, OnCommit: func(c table.Commit) {
			if rows += c.Rows; rows == 2 {
				stop()
			}
		}})
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	r.want("1 3", `2 # {"id": # cut off`)
}

// divisible matches bad JSON that a chunk can end in: an object that spans lines, or a line with several.
var divisible = regexp.MustCompile(`\{[ \t]*[\r\n]|\}[ \t]*\{`)

// FuzzRejects holds that where a pipe splits its bytes changes neither rows nor rejects, unless a reject is divisible, and
// that input which loads without a table of rejects loads the same with one.
func FuzzRejects(f *testing.F) {
	f.Add("1,\"a\n2,\"b\n\"\n\"3\",c\n,\n4,\"\n\" \"\n5,\xff\n", false)
	f.Add(`{"id":1,"s":"a`+"\n"+`{"id":2,"s":`+"\n"+`{"id":3}{"id":4}x`+"\n{\n \"id\": 5\n}\n", true)
	f.Fuzz(func(t *testing.T, input string, isJSON bool) {
		o := format.Options{Format: format.JSONL, Encoding: "utf-8"}
		if !isJSON {
			o.Format, o.Delimiter, input = format.CSV, ",", "id,s\n0,a\n"+input
		}
		lake := must(table.Open(t.TempDir(), table.Options{}))
		defer lake.Close()
		load := func(name, rejects string, from io.Reader) (rows, bad string, _ error) {
			r := rejecting{t, lake, must(lake.Create(t.Context(), name, specOf("id int64, s string")))}
			if err := pipe(t, o, from).Load(t.Context(), r.table, table.LoaderOptions{Rejects: rejects}); err != nil {
				return "", "", err
			}
			if rejects != "" {
				for _, reject := range r.rejects() {
					bad += reject[:strings.LastIndex(reject, " # ")] + "\n"
				}
				must(0, lake.Drop(t.Context(), rejects))
			}
			return rowsOf(t, r.table), bad, nil
		}
		rows, bad, err := load("whole", "bad", strings.NewReader(input))
		if err != nil {
			wantRefusal(t, err, ".")
			return
		}
		vague := isJSON && divisible.MatchString(bad)
		if other, otherBad, err := load("trickled", "bad", &pausing{input}); err != nil || !vague && (other != rows || otherBad != bad) {
			t.Errorf("at once %q, %q; in pieces %q, %q, %v", rows, bad, other, otherBad, err)
		}
		if plain, _, err := load("plain", "", strings.NewReader(input)); err == nil && (plain != rows || bad != "") {
			t.Errorf("with rejects %q, %q; without %q", rows, bad, plain)
		}
	})
}

// pausing gives a line at a time, so slowly that each can be a chunk.
type pausing struct{ rest string }

func (p *pausing) Read(to []byte) (int, error) {
	if p.rest == "" {
		return 0, io.EOF
	}
	time.Sleep(7 * time.Millisecond)
	end := strings.IndexByte(p.rest, '\n')
	if end < 0 {
		end = len(p.rest) - 1
	}
	n := copy(to, p.rest[:end+1])
	p.rest = p.rest[n:]
	return n, nil
}
