package write_test

import (
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

// newLoader returns a loader, and the channel on which it reports commits.
func newLoader(w *tabletest.Fixture, o table.LoaderOptions) (*table.Loader, chan table.Commit) {
	w.T.Helper()
	commits := make(chan table.Commit, 100)
	o.OnCommit = func(c table.Commit) { commits <- c }
	l, err := w.NewLoader(w.T.Context(), o)
	w.OK(err)
	w.T.Cleanup(func() { l.Close() })
	return l, commits
}

// load runs a whole load, and returns the rows of each commit that it reported.
func load(w *tabletest.Fixture, o table.LoaderOptions, batches ...string) (rows []int64, err error) {
	w.T.Helper()
	l, commits := newLoader(w, o)
	for i := 0; i < len(batches) && err == nil; i++ {
		err = l.Write(w.T.Context(), tabletest.Rows(batches[i]))
	}
	if err == nil {
		err = l.Finish(w.T.Context())
	}
	for len(commits) > 0 {
		rows = append(rows, (<-commits).Rows)
	}
	return rows, err
}

func TestALoaderCommitsEverySoManyRowsWhereverBatchesEnd(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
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
		rows, err := load(w, table.LoaderOptions{EveryRows: c.every}, c.batches...)
		w.OK(err)
		w.Equal(rows, c.want)
	}
	w.Equal(w.Described().Commit, 6)
}

func TestALoaderNeverCommitsInsideARetractionPair(t *testing.T) {
	w := tabletest.New(t, "id int64, a int64, b int64", tabletest.KeyedBy("id"))
	w.Put("id,a,b 1,1,1 2,2,2 3,3,3 4,4,4")
	rows, err := load(w, table.LoaderOptions{EveryRows: 1}, "_op,id,a -U,1,1", "_op,id,a +U,1,9 -U,2,2 -U,3,3 +U,3,9 -U,4,4")
	w.OK(err)
	w.Equal(rows, []int64{2, 1, 2, 1})
	w.HasRows("1,9,1 3,9,3")
}

func TestALoaderCommitsOnTimeWhenItsInputGoesQuiet(t *testing.T) {
	w := tabletest.New(t, "id int64, a int64, b int64", tabletest.KeyedBy("id"))
	l, commits := newLoader(w, table.LoaderOptions{Every: time.Millisecond})
	w.OK(l.Write(t.Context(), tabletest.Rows("_op,id,a,b +I,1,1,1 -U,1,1,1")))
	w.Equal((<-commits).Rows, 1)
	w.HasRows("1,1,1")
	w.OK(l.Write(t.Context(), tabletest.Rows("_op,id,a +U,1,2")))
	w.Equal((<-commits).Rows, 2)
	w.HasRows("1,2,1")
}

func TestACommitOnTimeThatFailsIsSignalled(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
	l, _ := newLoader(w, table.LoaderOptions{Every: time.Millisecond, Stream: openStream(w, "s")})
	w.OK(l.Err())
	openStream(w, "s")
	w.OK(l.Write(t.Context(), tabletest.Rows("n 1")))
	<-l.Failed()
	w.Fails(l.Err(), table.ErrFenced)
	w.Fails(l.Finish(t.Context()), table.ErrFenced)
}

func TestABadRowKeepsTheCommitsBeforeIt(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
	rows, err := load(w, table.LoaderOptions{EveryRows: 2}, "n 1", "n 2 3 4 5 x 7")
	w.BadRow(err, 4, "n")
	w.Equal(rows, []int64{2, 2})
	w.HasRows("1 2 3 4")
}

func TestStoppingCommitsWhatWaitsOnlyInALoadOfManyCommits(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	for _, c := range []struct {
		every time.Duration
		want  string
	}{{0, ""}, {time.Hour, "1 2"}} {
		l, _ := newLoader(w, table.LoaderOptions{Every: c.every})
		w.OK(l.Write(t.Context(), tabletest.Rows("_op,id +I,1 +I,2 -U,1")))
		w.OK(l.Stop(t.Context()))
		w.Fails(l.Write(t.Context(), tabletest.Rows("id 3")), table.ErrClosed)
		w.OK(l.Err())
		w.HasRows(c.want)
	}
}

func TestAResumedLoadSkipsWhatItHasAndRefusesOtherInput(t *testing.T) {
	w := tabletest.New(t, "a int64, b int64", table.Spec{})
	resume := func(batches ...string) ([]int64, error) {
		return load(w, table.LoaderOptions{Stream: openStream(w, "load"), Resume: true, EveryRows: 2}, batches...)
	}
	_, err := load(w, table.LoaderOptions{Stream: openStream(w, "load"), EveryRows: 3}, "a,b 1,1 2,2 3,3 4,x")
	w.BadRow(err, 3, "b")
	w.Equal(statusOf(w, openStream(w, "load")).Position, 3)
	for _, other := range []string{"a,b 1,1 2,2 3,4 4,4", "a,b 2,2 1,1 3,3 4,4", "a,b 1,1 2,2"} {
		_, err = resume(other)
		w.Fails(err, table.ErrConflict, `"load"`, "3 rows")
	}
	for _, want := range [][]int64{{2, 1}, {0}} {
		rows, err := resume("b:int64,a 1,1", "a,b 2,2 3,3 4,4 5,5 6,6")
		w.OK(err)
		w.Equal(rows, want)
	}
	w.HasRows("1,1 2,2 3,3 4,4 5,5 6,6")
}

func TestALoadResumesAtTheRetractionItWasStoppedBefore(t *testing.T) {
	w := tabletest.New(t, "id int64, a int64, b int64", tabletest.KeyedBy("id"))
	const input = "_op,id,a,b +I,1,1,1 -U,1,1,1 +U,1,2,~ -U,1,2,1"
	l, _ := newLoader(w, table.LoaderOptions{Stream: openStream(w, "load"), Every: time.Hour})
	w.OK(l.Write(t.Context(), tabletest.Rows(input)))
	w.OK(l.Stop(t.Context()))
	rows, err := load(w, table.LoaderOptions{Stream: openStream(w, "load"), Resume: true}, input+" +U,1,3,~")
	w.OK(err)
	w.Equal(rows, []int64{2})
	w.HasRows("1,3,1")
}

func TestALoadGoesOnThroughSchemaChanges(t *testing.T) {
	w := tabletest.New(t, "id int64, a string", tabletest.KeyedBy("id"))
	l, _ := newLoader(w, table.LoaderOptions{EveryRows: 1})
	w.OK(l.Write(t.Context(), tabletest.Rows("id,a 1,x")))
	_, err := w.Alter(t.Context(), table.RenameColumn("a", "b"))
	w.OK(err)
	w.OK(l.Write(t.Context(), tabletest.Rows("id,a 2,y")))
	w.OK(l.Write(t.Context(), tabletest.Rows("id,b 3,z")))
	w.OK(l.Finish(t.Context()))
	w.HasRows("1,x 2,y 3,z")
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
			w := tabletest.New(t, "id int64, a string, b string", tabletest.KeyedBy("id"))
			l, _ := newLoader(w, table.LoaderOptions{EveryRows: 1, WriterOptions: table.WriterOptions{Evolve: evolve}})
			w.OK(l.Write(t.Context(), tabletest.Rows("id,a,b 1,A,B")))
			_, err := w.Alter(t.Context(), alterations...)
			w.OK(err)
			w.OK(l.Write(t.Context(), tabletest.Rows("id,a,b 2,A,B")))
			w.OK(l.Finish(t.Context()))
			w.HasRows(want)
		}
	}
}

func TestALoaderRefusesOptionsThatContradictEachOther(t *testing.T) {
	w, elsewhere := tabletest.New(t, "id int64", tabletest.KeyedBy("id")), tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	s := openStream(w, "s")
	for name, o := range map[string]table.LoaderOptions{
		"negative rows":            {EveryRows: -1},
		"overwrite in parts":       {EveryRows: 1, WriterOptions: overwriting("")},
		"transaction in parts":     {Every: time.Second, WriterOptions: readAt(0)},
		"epoch in parts":           {EveryRows: 1, Stream: s, Checkpoint: epoch(1)},
		"epoch without a stream":   {Checkpoint: epoch(1)},
		"resume without a stream":  {Resume: true},
		"resumed overwrite":        {Resume: true, Stream: s, WriterOptions: overwriting("")},
		"prepare without an epoch": {Stream: s, Prepare: true},
		"another table's stream":   {Stream: openStream(elsewhere, "s")},
	} {
		t.Log(name)
		_, err := w.NewLoader(t.Context(), o)
		w.Fails(err, table.ErrInvalid)
	}
}
