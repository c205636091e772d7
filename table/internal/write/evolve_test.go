package write_test

import (
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

var evolving = table.WriterOptions{Evolve: true}

func hasColumns(w *tabletest.Fixture, want ...string) {
	w.T.Helper()
	s, err := w.Schema(w.T.Context())
	w.OK(err)
	var got []string
	for _, f := range s.Fields() {
		got = append(got, f.Name+" "+table.TypeName(f))
	}
	w.Equal(got, want)
}

func TestEvolvingAddsAndWidensColumnsInTheSameCommit(t *testing.T) {
	w := tabletest.New(t, "id int32, n int32", tabletest.KeyedBy("id"))
	w.Put("id,n 1,1 2,2")
	w.OK(w.Try(evolving, "id,n 3,3", "_op,id -U,2", "_op,id:int64,note +U,2,hi", "id,n:int64 5000000000,6000000000"))
	hasColumns(w, "id int64", "n int64", "note string")
	w.HasRows("1,1, 2,2,hi 3,3, 5000000000,6000000000,")
	w.Equal(w.Described().Commit, 2)
}

func TestAWriteThatFailsEvolvesNothing(t *testing.T) {
	w := tabletest.New(t, "id int64, n int32", tabletest.KeyedBy("id"))
	w.Put("id,n 1,1")
	w.BadRow(w.Try(evolving, "id,n:int64,note 2,2,hi", "id,n 3,half"), 0, "n")
	w.Fails(w.Try(table.WriterOptions{Evolve: true, ReadAt: new(int64(0))}, "id,n,note 1,2,hi"), table.ErrConflict)
	hasColumns(w, "id int64", "n int32")
}

func TestABoundWritersNewColumnsJoinItsGroup(t *testing.T) {
	w := stitched(t)
	w.OK(w.Try(table.WriterOptions{Evolve: true, Groups: []string{"stats"}}, "id,likes 1,7"))
	w.HasRows("1,,,,,7")
	w.OK(w.Try(boundTo("stats"), "_op,id -D,1"))
	w.HasRows("")
}

func TestWritersMayEvolveATableAtOnce(t *testing.T) {
	for name, spec := range map[string]table.Spec{"keyed": tabletest.KeyedBy("id"), "keyless": {}} {
		t.Run(name, func(t *testing.T) {
			w := tabletest.New(t, "id int64", spec)
			first, second := w.Start(evolving, "id,a:int32,b 1,1,b1"), w.Start(evolving, "id,c,a:int64 2,c2,5000000000 3,c3,~")
			misfit := w.Start(evolving, "id,b:int64 4,4")
			w.OK(w.Finish(first))
			w.OK(w.Finish(second))
			w.Fails(w.Finish(misfit), table.ErrConflict, `"b"`)
			hasColumns(w, "id int64", "a int64", "b string", "c string")
			w.HasRows("1,1,b1, 2,5000000000,,c2 3,,,c3")
			w.Equal(w.DataFiles(".log"), 2)
		})
	}
}

func TestALargeLoadMayEvolveTheTableMidwayAndBesideAnotherChange(t *testing.T) {
	for name, spec := range map[string]table.Spec{"keyed": tabletest.KeyedBy("id"), "keyless": {}} {
		t.Run(name, func(t *testing.T) {
			w := tabletest.NewWithMemory(t, tightBudget, "id int64, n int32", spec)
			writer := w.Start(evolving)
			w.WriteScrambled(writer, 0, 50_000, 1)
			w.OK(writer.Write(t.Context(), tabletest.Rows("id,n,late 1,1,x")))
			w.OK(w.Try(evolving, "id,n,other 2,1,y"))
			w.OK(w.Finish(writer))
			w.HasScrambled(50_002, 50_002)
			n, err := w.Count(t.Context(), table.Query{Where: "late = 'x' and id = 1 or other is not null"})
			w.OK(err)
			w.Equal(n, 2)
		})
	}
}
