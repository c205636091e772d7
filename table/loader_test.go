package table_test

import (
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// loader returns a loader, and the channel on which it reports commits.
func (w *writable) loader(o table.LoaderOptions) (*table.Loader, chan table.Commit) {
	w.t.Helper()
	commits := make(chan table.Commit, 100)
	o.OnCommit = func(c table.Commit) { commits <- c }
	l, err := w.NewLoader(w.t.Context(), o)
	w.ok(err)
	w.t.Cleanup(func() { l.Close() })
	return l, commits
}

// load runs a whole load, and returns the rows of each commit that it reported.
func (w *writable) load(o table.LoaderOptions, batches ...string) (rows []int64, err error) {
	w.t.Helper()
	l, commits := w.loader(o)
	for i := 0; i < len(batches) && err == nil; i++ {
		err = l.Write(w.t.Context(), textRows(batches[i]))
	}
	if err == nil {
		err = l.Finish(w.t.Context())
	}
	for len(commits) > 0 {
		rows = append(rows, (<-commits).Rows)
	}
	return rows, err
}

func TestALoaderCommitsEverySoManyRowsWhereverBatchesEnd(t *testing.T) {
	w := newWritable(t, "n int64", table.Spec{})
	for _, c := range []struct {
		every   int64
		batches []string
		want    []int64
	}{
		{3, []string{"n 1", "n 2 3 4 5 6 7", "n 8"}, []int64{3, 3, 2}},
		{2, []string{"n 1 2 3 4"}, []int64{2, 2}},
		{0, []string{"n 1 2", "n 3"}, []int64{3}},
		{2, nil, []int64{0}},
	} {
		rows, err := w.load(table.LoaderOptions{EveryRows: c.every}, c.batches...)
		w.ok(err)
		w.equal(rows, c.want)
	}
	w.equal(w.described().Commit, 6)
}

func TestALoaderNeverCommitsInsideARetractionPair(t *testing.T) {
	w := newWritable(t, "id int64, a int64, b int64", keyedBy("id"))
	w.put("id,a,b 1,1,1 2,2,2 3,3,3 4,4,4")
	rows, err := w.load(table.LoaderOptions{EveryRows: 1}, "_op,id,a -U,1,1", "_op,id,a +U,1,9 -U,2,2 -U,3,3 +U,3,9 -U,4,4")
	w.ok(err)
	w.equal(rows, []int64{2, 1, 2, 1})
	w.holds("1,9,1 3,9,3")
}

func TestALoaderCommitsOnTimeWhenItsInputGoesQuiet(t *testing.T) {
	w := newWritable(t, "id int64, a int64, b int64", keyedBy("id"))
	l, commits := w.loader(table.LoaderOptions{Every: time.Millisecond})
	w.ok(l.Write(t.Context(), textRows("_op,id,a,b +I,1,1,1 -U,1,1,1")))
	w.equal((<-commits).Rows, 1)
	w.holds("1,1,1")
	w.ok(l.Write(t.Context(), textRows("_op,id,a +U,1,2")))
	w.equal((<-commits).Rows, 2)
	w.holds("1,2,1")
}

func TestACommitOnTimeThatFailsIsSignalled(t *testing.T) {
	w := newWritable(t, "n int64", table.Spec{})
	l, _ := w.loader(table.LoaderOptions{Every: time.Millisecond, Stream: w.stream("s")})
	w.ok(l.Err())
	w.stream("s")
	w.ok(l.Write(t.Context(), textRows("n 1")))
	<-l.Failed()
	w.fails(l.Err(), table.ErrFenced)
	w.fails(l.Finish(t.Context()), table.ErrFenced)
}

func TestABadRowKeepsTheCommitsBeforeIt(t *testing.T) {
	w := newWritable(t, "n int64", table.Spec{})
	rows, err := w.load(table.LoaderOptions{EveryRows: 2}, "n 1", "n 2 3 4 5 x 7")
	w.badRow(err, 4, "n")
	w.equal(rows, []int64{2, 2})
	w.holds("1 2 3 4")
}

func TestStoppingCommitsWhatWaitsOnlyInALoadOfManyCommits(t *testing.T) {
	w := newWritable(t, "id int64", keyedBy("id"))
	for _, c := range []struct {
		every time.Duration
		want  string
	}{{0, ""}, {time.Hour, "1 2"}} {
		l, _ := w.loader(table.LoaderOptions{Every: c.every})
		w.ok(l.Write(t.Context(), textRows("_op,id +I,1 +I,2 -U,1")))
		w.ok(l.Stop(t.Context()))
		w.fails(l.Write(t.Context(), textRows("id 3")), table.ErrClosed)
		w.ok(l.Err())
		w.holds(c.want)
	}
}

func TestAResumedLoadSkipsWhatItHasAndRefusesOtherInput(t *testing.T) {
	w := newWritable(t, "a int64, b int64", table.Spec{})
	resume := func(batches ...string) ([]int64, error) {
		return w.load(table.LoaderOptions{Stream: w.stream("load"), Resume: true, EveryRows: 2}, batches...)
	}
	_, err := w.load(table.LoaderOptions{Stream: w.stream("load"), EveryRows: 3}, "a,b 1,1 2,2 3,3 4,x")
	w.badRow(err, 3, "b")
	w.equal(w.status(w.stream("load")).Position, 3)
	for _, other := range []string{"a,b 1,1 2,2 3,4 4,4", "a,b 2,2 1,1 3,3 4,4", "a,b 1,1 2,2"} {
		_, err = resume(other)
		w.fails(err, table.ErrConflict, `"load"`, "3 rows")
	}
	for _, want := range [][]int64{{2, 1}, {0}} {
		rows, err := resume("b:int64,a 1,1", "a,b 2,2 3,3 4,4 5,5 6,6")
		w.ok(err)
		w.equal(rows, want)
	}
	w.holds("1,1 2,2 3,3 4,4 5,5 6,6")
}

func TestALoadResumesAtTheRetractionItWasStoppedBefore(t *testing.T) {
	w := newWritable(t, "id int64, a int64, b int64", keyedBy("id"))
	const input = "_op,id,a,b +I,1,1,1 -U,1,1,1 +U,1,2,~ -U,1,2,1"
	l, _ := w.loader(table.LoaderOptions{Stream: w.stream("load"), Every: time.Hour})
	w.ok(l.Write(t.Context(), textRows(input)))
	w.ok(l.Stop(t.Context()))
	rows, err := w.load(table.LoaderOptions{Stream: w.stream("load"), Resume: true}, input+" +U,1,3,~")
	w.ok(err)
	w.equal(rows, []int64{2})
	w.holds("1,3,1")
}

func TestALoadGoesOnThroughSchemaChanges(t *testing.T) {
	w := newWritable(t, "id int64, a string", keyedBy("id"))
	l, _ := w.loader(table.LoaderOptions{EveryRows: 1})
	w.ok(l.Write(t.Context(), textRows("id,a 1,x")))
	_, err := w.Alter(t.Context(), table.RenameColumn("a", "b"))
	w.ok(err)
	w.ok(l.Write(t.Context(), textRows("id,a 2,y")))
	w.ok(l.Write(t.Context(), textRows("id,b 3,z")))
	w.ok(l.Finish(t.Context()))
	w.holds("1,x 2,y 3,z")
}

func TestALoadKeepsItsColumnsWhenTheirNamesPassToOthers(t *testing.T) {
	rename, number := table.RenameColumn, table.AddColumn(arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Int64}, "")
	for want, alterations := range map[string][]table.Alteration{
		"1,A,B 2,A,B":   {rename("a", "x"), rename("b", "a"), rename("x", "b")},
		"1,A,B, 2,A,B,": {rename("a", "old"), number},
		"1,B, 2,B,":     {table.DropColumn("a"), number},
		"2,A,B 1,A,B":   {rename("a", "c")},
	} {
		for _, evolve := range []bool{false, true} {
			w := newWritable(t, "id int64, a string, b string", keyedBy("id"))
			l, _ := w.loader(table.LoaderOptions{EveryRows: 1, WriterOptions: table.WriterOptions{Evolve: evolve}})
			w.ok(l.Write(t.Context(), textRows("id,a,b 1,A,B")))
			_, err := w.Alter(t.Context(), alterations...)
			w.ok(err)
			w.ok(l.Write(t.Context(), textRows("id,a,b 2,A,B")))
			w.ok(l.Finish(t.Context()))
			w.holds(want)
		}
	}
}

func TestALoaderRefusesOptionsThatContradictEachOther(t *testing.T) {
	w, elsewhere := newWritable(t, "id int64", keyedBy("id")), newWritable(t, "id int64", keyedBy("id"))
	s := w.stream("s")
	for name, o := range map[string]table.LoaderOptions{
		"negative rows":            {EveryRows: -1},
		"overwrite in parts":       {EveryRows: 1, WriterOptions: overwriting("")},
		"transaction in parts":     {Every: time.Second, WriterOptions: readAt(0)},
		"epoch in parts":           {EveryRows: 1, Stream: s, Checkpoint: epoch(1)},
		"epoch without a stream":   {Checkpoint: epoch(1)},
		"resume without a stream":  {Resume: true},
		"resumed overwrite":        {Resume: true, Stream: s, WriterOptions: overwriting("")},
		"prepare without an epoch": {Stream: s, Prepare: true},
		"another table's stream":   {Stream: elsewhere.stream("s")},
	} {
		t.Log(name)
		_, err := w.NewLoader(t.Context(), o)
		w.fails(err, table.ErrInvalid)
	}
}
