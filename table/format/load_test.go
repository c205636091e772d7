package format_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func create(t testing.TB, spec table.Spec) *table.Table {
	lake := must(table.Open(t.TempDir(), table.Options{}))
	t.Cleanup(func() { lake.Close() })
	return must(lake.Create(t.Context(), "t", spec))
}

// wantRows takes the rows of the table as CSV, in sorted order and parted by spaces.
func wantRows(t *testing.T, tb *table.Table, want string) {
	t.Helper()
	if got := rowsOf(t, tb); got != want {
		t.Errorf("the table has %q, want %q", got, want)
	}
}

func rowsOf(t *testing.T, tb *table.Table) string {
	var out bytes.Buffer
	w := must(format.NewWriter(&out, must(tb.Schema(t.Context())), format.WriterOptions{}))
	for b, err := range tb.Scan(t.Context(), table.Query{}) {
		must(0, w.Write(must(b, err)))
	}
	must(0, w.Close())
	return strings.Join(slices.Sorted(slices.Values(strings.Fields(out.String())[1:])), " ")
}

func TestAllFilesMakeOneCommit(t *testing.T) {
	tb := create(t, specOf("id int64, a string, n int64"))
	var commits []table.Commit
	in := open(t, format.Options{}, file(t, "id,a,n\n1,x,1\n2,y,2\n3,z,3\n"), file(t, `{"id":1,"n":5}{"id":2,"a":null}{"id":3,"_op":"-D"}`))
	must(0, in.Load(t.Context(), tb, table.LoaderOptions{OnCommit: func(c table.Commit) { commits = append(commits, c) }}))
	wantRows(t, tb, "1,x,5 2,,2")
	if len(commits) != 1 || commits[0].Rows != 6 {
		t.Errorf("the commits are %+v", commits)
	}
}

func TestWhatTheTableRefusesIsTracedToItsLine(t *testing.T) {
	for input, refusal := range map[string]string{
		"id,ts\n1,1\n\n,2\n":                    `^stdin line 4, column "id": a key cannot be NULL`,
		"ts\n1\n":                               `^stdin line 1: .*key column "id"`,
		"id,ts,n\n1,1,1\n2,,1\n":                `^stdin line 3, column "ts"`,
		"_op,id,ts\n+I,1,1\nX,2,1\n":            `^stdin line 3, column "_op"`,
		"\n" + `{"ts":1}`:                       `^stdin line 2, column "id"`,
		"null\n" + `{"op":"c","after":{"n":1}}`: `^stdin line 2, column "id"`,
		convert(t, "id int64, ts int64", "id,ts\n1,1\n,1\n", format.Parquet): `^stdin row 2, column "id"`,
		convert(t, "ts int64", "ts\n1\n", format.Arrow):                      `^stdin: .*key column "id"`,
	} {
		tb := create(t, specOf("id int64, ts int64, n int64"))
		wantRefusal(t, pipe(t, format.Options{}, strings.NewReader(input)).Load(t.Context(), tb, table.LoaderOptions{}), refusal)
		wantRows(t, tb, "")
	}
}

func TestABadRowKeepsTheCommitsBeforeIt(t *testing.T) {
	for _, input := range []string{"id\n1\n2\n3\nx\n5\n", "id,n\n1,\n2,\n3,\n,1\n5,\n", convert(t, "id string", "id\n1\n2\n3\nx\n5\n", format.Arrow)} {
		for want, in := range map[string]*format.Input{
			"1, 2,":    open(t, format.Options{}, file(t, input)),
			"1, 2, 3,": pipe(t, format.Options{}, strings.NewReader(input)), // which cannot be read again
		} {
			tb := create(t, specOf("id int64, n int64"))
			wantRefusal(t, in.Load(t.Context(), tb, table.LoaderOptions{EveryRows: 2}), `(line 5|row 4), column "id"`)
			wantRows(t, tb, want)
		}
	}
}

func TestAnInterruptedLoad(t *testing.T) {
	interrupt := errors.New("interrupt")
	for want, o := range map[string]table.LoaderOptions{"1 2 3": {EveryRows: 2}, "1 2 3 4": {Every: time.Millisecond}} {
		tb := create(t, specOf("id int64"))
		r, w := io.Pipe()
		ctx, cancel := context.WithCancelCause(t.Context())
		o.OnCommit = func(table.Commit) { cancel(interrupt) }                  // the pipe is quiet by then, within a row
		go io.WriteString(w, "id\n"+strings.ReplaceAll(want, " ", "\n")+"\n9") //nolint:errcheck // the test waits for the commit
		if err := pipe(t, format.Options{}, r).Load(ctx, tb, o); !errors.Is(err, interrupt) {
			t.Errorf("it ends with %v", err)
		}
		wantRows(t, tb, want)
		w.Close()
	}
}

func TestOneCommitEvolvesByAllOfItsInput(t *testing.T) {
	tb := create(t, specOf("id int32"))
	input := io.MultiReader(strings.NewReader("id,x\n"+strings.Repeat("1,1\n", 1<<19)), strings.NewReader("3000000000,0.5\n"))
	must(0, pipe(t, format.Options{Evolve: true}, input).Load(t.Context(), tb, table.LoaderOptions{}))
	wantRows(t, tb, "1,1 3000000000,0.5")
}

func TestALoadThatCommitsOnTimeDoesNotWaitForADoubtToBeSettled(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	go io.WriteString(w, "id,day\n1,03/04/2024\n") //nolint:errcheck // the test waits for the refusal
	err := pipe(t, format.Options{}, r).Load(t.Context(), create(t, specOf("id int64, day date")), table.LoaderOptions{Every: time.Hour})
	wantRefusal(t, err, "line 2.*--date-order")
}
