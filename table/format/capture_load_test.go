package format_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func loadMessages(t *testing.T, tb *table.Table, o format.Options, how table.LoaderOptions, messages ...string) error {
	t.Helper()
	return pipe(t, o, strings.NewReader(lines(messages...))).Load(t.Context(), tb, how)
}

// maxwellRow is an insert at an offset of the log, or with no offset a whole bootstrap.
func maxwellRow(source string, time, offset int, data string) string {
	message := func(kind, rest string) string {
		return fmt.Sprintf(`{"database":"d","table":%q,"type":%q,"ts":%d,%s}`, source, kind, time, rest)
	}
	if offset == 0 {
		return lines(message("bootstrap-start", `"data":{}`), message("bootstrap-insert", `"data":`+data), message("bootstrap-complete", `"data":{}`))
	}
	return message("insert", fmt.Sprintf(`"position":"b.0:%d","data":%s`, offset, data))
}

func TestEachSourceAndPositionColumnHasItsOwnState(t *testing.T) {
	tb := create(t, table.Spec{
		Schema: must(table.ParseSchema("id int64, a string, ts int64, b string, at int64")), Key: []string{"id"}, OrderBy: "ts",
		Groups: []table.Group{{Name: "g", Columns: []string{"b"}, OrderBy: "at"}},
	})
	write := func(column, group, message string) {
		must(0, loadMessages(t, tb, format.Options{PositionColumn: column}, table.LoaderOptions{WriterOptions: table.WriterOptions{Groups: []string{group}}}, message))
	}
	write("ts", "default", maxwellRow("t", 1, 9, `{"id":1,"a":"logged"}`))
	write("at", "g", maxwellRow("t", 1, 2, `{"id":1,"b":"logged"}`))
	write("ts", "default", maxwellRow("u", 2, 0, `{"id":2,"a":"copied"}`))
	write("at", "g", maxwellRow("t", 2, 0, `{"id":1,"b":"copied"}`))
	must(tb.Alter(t.Context(), table.RenameColumn("ts", "pos")))
	write("pos", "default", maxwellRow("t", 2, 0, `{"id":1,"a":"copied"}`))
	write("pos", "default", maxwellRow("t", 1, 8, `{"id":1,"a":"replayed"}`))
	wantRows(t, tb, "1,copied,9216,copied,2048 2,copied,0,,")
}

func TestOnlyStateThatIsNeededChangesTheLakesFormat(t *testing.T) {
	for source, want := range map[string]string{
		`"op":"r","source":{"file":"b.1","pos":4}`:               "format 1",
		`"op":"c","source":{"lsn":9,"sequence":"[\"5\",\"9\"]"}`: "format 1",
		`"op":"r","source":{"lsn":9,"sequence":"[null,\"9\"]"}`:  "format 2",
	} {
		dir := t.TempDir()
		lake := must(table.Open(dir, table.Options{}))
		tb := must(lake.Create(t.Context(), "t", specOf("id int64, ts int64")))
		must(0, errors.Join(loadMessages(t, tb, format.Options{PositionColumn: "ts"}, table.LoaderOptions{}, `{"after":{"id":1},`+source+"}"), lake.Close()))
		if got := string(must(os.ReadFile(filepath.Join(dir, "timeline", "format")))); !strings.Contains(got, want) {
			t.Errorf("after %s the lake has %q, want %s", source, got, want)
		}
	}
}

func TestAnOverwriteForgetsPositions(t *testing.T) {
	tb, o := create(t, specOf("id int64, ts int64")), format.Options{PositionColumn: "ts"}
	must(0, loadMessages(t, tb, o, table.LoaderOptions{}, maxwellRow("t", 1, 9, `{"id":1}`)))
	must(0, loadMessages(t, tb, format.Options{}, table.LoaderOptions{WriterOptions: table.WriterOptions{Overwrite: true}}, "id,ts\n"))
	must(0, loadMessages(t, tb, o, table.LoaderOptions{}, maxwellRow("t", 2, 0, `{"id":2}`)))
	wantRows(t, tb, "2,0")
}

func TestACopyBeatsADeleteThatLeftNoState(t *testing.T) {
	tb, o := create(t, specOf("id int64, ts int64")), format.Options{PositionColumn: "ts"}
	must(0, loadMessages(t, tb, format.Options{}, table.LoaderOptions{}, "_op,id,ts\n+I,1,5\n+I,2,5\n-D,1,9\n"))
	must(0, loadMessages(t, tb, o, table.LoaderOptions{}, maxwellRow("t", 2, 0, `{"id":1}`)))
	wantRows(t, tb, "1,9 2,5")
}

func TestDDLBeforeTheFirstRowWaitsToSeeWhoseItIs(t *testing.T) {
	tb := create(t, specOf("id int64"))
	load := func(messages ...string) error {
		return loadMessages(t, tb, format.Options{}, table.LoaderOptions{EveryRows: 1}, messages...)
	}
	drop := func(name string) string { return `{"database":"d","table":"` + name + `","type":"table-drop"}` }
	must(0, load(maxwellRow("t", 1, 1, `{"id":1}`)))
	must(0, load(drop("u"), maxwellRow("t", 1, 2, `{"id":2}`)))
	wantRefusal(t, load(drop("u"), drop("t"), maxwellRow("t", 1, 3, `{"id":3}`)), `line 2: the source table "d.t" was dropped`)
	wantRefusal(t, load(drop("u")), `line 1: the source table "d.u" was dropped`)
	wantRows(t, tb, "1 2")
}

func TestABootstrapThatHasOnlyStartedIsRemembered(t *testing.T) {
	tb := create(t, specOf("id int64, a string, ts int64"))
	bootstrap := strings.Split(maxwellRow("t", 2, 0, `{"id":1,"a":"stale"}`), "\n")
	for _, message := range []string{maxwellRow("t", 1, 1, `{"id":1}`), bootstrap[0], maxwellRow("t", 3, 2, `{"id":1,"a":"new"}`), bootstrap[1]} {
		must(0, loadMessages(t, tb, format.Options{PositionColumn: "ts"}, table.LoaderOptions{}, message))
	}
	wantRows(t, tb, "1,new,2048")
}

func TestAStreamKnowsItsMessagesAgainWhateverPositionsTheyGet(t *testing.T) {
	o := format.Options{PositionColumn: "ts", ApplyTruncate: true}
	messages := []string{
		maxwellRow("t", 1, 1, `{"id":1}`), `{"database":"d","table":"t","type":"table-drop","position":"b.0:2"}`,
		maxwellRow("t", 1, 3, `{"id":2}`), maxwellRow("t", 1, 4, `{"id":3}`), maxwellRow("t", 1, 0, `{"id":4}`),
	}
	for name, how := range map[string]table.LoaderOptions{"resumed": {Resume: true, EveryRows: 2}, "an epoch": {Checkpoint: table.Checkpoint{Epoch: new(int64(1))}}} {
		tb := create(t, specOf("id int64, ts int64"))
		var last table.Commit
		how.Stream, how.OnCommit = must(tb.OpenStream(t.Context(), "s", table.StreamOptions{})), func(c table.Commit) { last = c }
		if err := errors.Join(loadMessages(t, tb, o, how, messages...), loadMessages(t, tb, o, how, messages...)); err != nil || !last.Skipped {
			t.Errorf("%s: the second load gave %+v, %v", name, last, err)
		}
		wantRows(t, tb, "2,3072 3,4096 4,4096")
		if err := loadMessages(t, tb, o, how, append([]string{maxwellRow("t", 1, 2, `{"id":1}`)}, messages[1:]...)...); !errors.Is(err, table.ErrConflict) {
			t.Errorf("%s: other positions gave %v", name, err)
		}
	}
}

func TestATruncateClearsWhatWasCommittedBeforeIt(t *testing.T) {
	tb := create(t, specOf("id int64"))
	d := must(format.NewDecoder(specOf("id int64"), format.Options{Format: format.Debezium, ApplyTruncate: true}))
	must(0, errors.Join(d.Add([]byte(`{"op":"t"}`)), d.Add([]byte(`{"op":"c","after":{"id":2}}`))))
	batch, _ := d.Batch()
	defer batch.Release()
	w := must(tb.NewWriter(t.Context(), table.WriterOptions{}))
	defer w.Close()
	must(0, w.Write(t.Context(), batch))
	must(0, loadMessages(t, tb, format.Options{}, table.LoaderOptions{}, "id\n1\n"))
	must(w.Commit(t.Context()))
	wantRows(t, tb, "2")

	stream := must(tb.OpenStream(t.Context(), "s", table.StreamOptions{}))
	for refusal, how := range map[string]table.LoaderOptions{
		"bound to groups": {WriterOptions: table.WriterOptions{Groups: []string{"default"}}},
		"--prepare":       {Stream: stream, Checkpoint: table.Checkpoint{Epoch: new(int64(1))}, Prepare: true},
	} {
		wantRefusal(t, loadMessages(t, tb, format.Options{Format: format.Debezium, ApplyTruncate: true}, how, `{"op":"t"}`), refusal)
	}
	wantRows(t, tb, "2")
}

func TestWarningsOfAWholeLoad(t *testing.T) {
	for _, c := range []struct {
		options       format.Options
		input, starts string
	}{
		{format.Options{}, `{"id":1,"a":"x"}` + strings.Repeat("\n"+`{"id":1,"a":"__debezium_unavailable_value"}`, 2), `stdin line 2, column "a": this is Debezium's placeholder`},
		{format.Options{Evolve: true, ExactTypes: true}, lines(`{"id":1,"l":["x","y"]}`, `{"id":2,"l":["__debezium_unavailable_value"]}`), `stdin line 2, column "l": this is`},
		{format.Options{SourceTable: "u"}, maxwellRow("t", 1, 1, `{"id":1}`), `--source-table "u" matches none`},
		{format.Options{Evolve: true}, `{"op":"c","after":{"id":1,"b":"x"}}`, `the messages gain the column "b" and lack "a"`},
	} {
		var warnings []string
		c.options.OnWarning = func(message string) { warnings = append(warnings, message) }
		must(0, loadMessages(t, create(t, specOf("id int64, a string")), c.options, table.LoaderOptions{}, c.input))
		if len(warnings) != 1 || !strings.HasPrefix(warnings[0], c.starts) {
			t.Errorf("the warnings are %q, want one that starts %q", warnings, c.starts)
		}
	}
}

func TestInferredColumnsOfMessages(t *testing.T) {
	typed := func(typ, value string) string {
		return `{"schema":{"fields":[{"field":"after","fields":[{"field":"v","type":"` + typ + `"}]}]},"payload":{"op":"c","after":{"v":` + value + `}}}`
	}
	for input, want := range map[string]string{
		`{"isDdl":false,"type":"INSERT","mysqlType":{"v":"bit(64)"},"data":[{"v":"1"}]}`: "v decimal(20,0)",
		typed("int16", "1") + typed("boolean", "true"):                                   "v int32",
		`{"op":"c","after":{"v":true}}{"op":"t"}{"op":"c","after":{"v":1}}`:              "v int64",
		`{"op":"c","after":{"v":true}}`:                                                  "v bool",
		`{"schema":{},"payload":{"v":"x","__op":"c","__deleted":"false"}}`:               "v string",
	} {
		if got, err := schemaOf(t, pipe(t, format.Options{}, strings.NewReader(input))); got != want {
			t.Errorf("%s has the schema %q, %v; want %q", input, got, err, want)
		}
	}
}
