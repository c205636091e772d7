package format_test

import (
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

var evolving = format.Options{Evolve: true}

func wantType(t *testing.T, tb *table.Table, name string, want arrow.Type) {
	t.Helper()
	if fields, _ := must(tb.Schema(t.Context())).FieldsByName(name); len(fields) != 1 || fields[0].Type.ID() != want {
		t.Errorf("column %q is %v, want %s", name, fields, want)
	}
}

func TestAColumnOfNullsTakesTheTypeOfItsFirstValues(t *testing.T) {
	for name, first := range map[string]string{
		"CSV":      "c0,c1\n1,\n",
		"JSON":     `{"c0":1,"c1":null}`,
		"messages": `{"op":"c","after":{"c0":1,"c1":null}}`,
	} {
		for way, in := range map[string]*format.Input{"file": open(t, evolving, file(t, first)), "pipe": pipe(t, evolving, strings.NewReader(first))} {
			t.Run(name+" "+way, func(t *testing.T) {
				tb := create(t, table.Spec{Schema: must(table.ParseSchema("c0 int64")), Key: []string{"c0"}})
				must(0, in.Load(t.Context(), tb, table.LoaderOptions{}))
				wantRows(t, tb, "1")
				must(0, open(t, evolving, file(t, "c0,c1\n2,9\n")).Load(t.Context(), tb, table.LoaderOptions{}))
				wantRows(t, tb, "1, 2,9")
				wantType(t, tb, "c1", arrow.INT64)
			})
		}
	}
}

func TestArrowsNullTypeIsNoType(t *testing.T) {
	tb := create(t, specOf("n int64, s string"))
	for _, values := range []arrow.Array{fromJSON(arrow.Null, "[null]"), fromJSON(arrow.PrimitiveTypes.Int32, "[9]")} {
		must(0, open(t, evolving, file(t, arrowOf(values))).Load(t.Context(), tb, table.LoaderOptions{}))
	}
	wantRows(t, tb, ",, ,,9")
	wantType(t, tb, "c0", arrow.INT32)
}

func TestRowsOfNothingButUntypedNullsAreKept(t *testing.T) {
	tb := create(t, specOf("n int64, s string"))
	must(0, open(t, evolving, file(t, `{"x":null}{"x":null}`)).Load(t.Context(), tb, table.LoaderOptions{}))
	wantRows(t, tb, ", ,")
}

func TestALongLoadMeetsColumnsThatGetValuesLater(t *testing.T) {
	tb := create(t, specOf("id int64"))
	r, w := io.Pipe()
	committed, done := make(chan table.Commit, 3), make(chan error, 1)
	go func() {
		done <- pipe(t, evolving, r).Load(t.Context(), tb, table.LoaderOptions{EveryRows: 1, OnCommit: func(c table.Commit) { committed <- c }})
	}()
	send := func(line string) {
		must(io.WriteString(w, line+"\n"))
		select {
		case <-committed:
		case err := <-done:
			t.Fatal(err)
		}
	}
	send(`{"id":1,"mine":null,"theirs":null}`)
	must(0, open(t, evolving, file(t, "id,theirs\n1,5\n2,6\n")).Load(t.Context(), tb, table.LoaderOptions{}))
	send(`{"id":1,"mine":null,"theirs":null}`) // clears what the other writer stored
	send(`{"id":3,"mine":0.5}`)
	w.Close()
	must(0, <-done)
	wantRows(t, tb, "1,, 2,6, 3,,0.5")
	wantType(t, tb, "mine", arrow.FLOAT64)
}

func TestAnEpochWithAColumnOfNullsCanBeReplayed(t *testing.T) {
	tb := create(t, specOf("id int64"))
	for _, epoch := range []int64{0, 1, 0} {
		o := table.LoaderOptions{Checkpoint: table.Checkpoint{Epoch: &epoch}}
		o.Stream = must(tb.OpenStream(t.Context(), "job", table.StreamOptions{}))
		must(0, open(t, evolving, file(t, []string{"id,x\n1,\n", "id,x\n2,9\n"}[epoch])).Load(t.Context(), tb, o))
	}
	wantRows(t, tb, "1, 2,9")
	wantType(t, tb, "x", arrow.INT64)
}

func TestALoadThatBeganWithAColumnOfNullsCanBeResumed(t *testing.T) {
	tb := create(t, specOf("id int64"))
	for _, text := range []string{"id,x\n1,\n", "id,x\n1,\n2,9\n", "id,x\n1,\n2,9\n3,\n"} {
		o := table.LoaderOptions{Resume: true, Stream: must(tb.OpenStream(t.Context(), "job", table.StreamOptions{}))}
		must(0, open(t, evolving, file(t, text)).Load(t.Context(), tb, o))
	}
	wantRows(t, tb, "1, 2,9 3,")
	wantType(t, tb, "x", arrow.INT64)
}
