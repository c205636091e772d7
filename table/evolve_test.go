package table_test

import (
	"testing"

	"github.com/tarnlake/tarn/table"
)

var evolving = table.WriterOptions{Evolve: true}

func (w *writable) hasColumns(want ...string) {
	w.t.Helper()
	s, err := w.Schema(w.t.Context())
	w.ok(err)
	var got []string
	for _, f := range s.Fields() {
		got = append(got, f.Name+" "+table.TypeName(f))
	}
	w.equal(got, want)
}

func TestEvolvingAddsAndWidensColumnsInTheSameCommit(t *testing.T) {
	w := newWritable(t, "id int32, n int32", keyedBy("id"))
	w.put("id,n 1,1 2,2")
	w.ok(w.try(evolving, "id,n 3,3", "_op,id -U,2", "_op,id:int64,note +U,2,hi", "id,n:int64 5000000000,6000000000"))
	w.hasColumns("id int64", "n int64", "note string")
	w.holds("1,1, 2,2,hi 3,3, 5000000000,6000000000,")
	w.equal(w.described().Commit, 2)
}

func TestAWriteThatFailsEvolvesNothing(t *testing.T) {
	w := newWritable(t, "id int64, n int32", keyedBy("id"))
	w.put("id,n 1,1")
	w.badRow(w.try(evolving, "id,n:int64,note 2,2,hi", "id,n:float64 3,0.5"), 0, "n")
	w.fails(w.try(table.WriterOptions{Evolve: true, ReadAt: new(int64(0))}, "id,n,note 1,2,hi"), table.ErrConflict)
	w.hasColumns("id int64", "n int32")
}

func TestABoundWritersNewColumnsJoinItsGroup(t *testing.T) {
	w := stitched(t)
	w.ok(w.try(table.WriterOptions{Evolve: true, Groups: []string{"stats"}}, "id,likes 1,7"))
	w.holds("1,,,,,7")
	w.ok(w.try(boundTo("stats"), "_op,id -D,1"))
	w.holds("")
}

func TestWritersMayEvolveATableAtOnce(t *testing.T) {
	for name, spec := range map[string]table.Spec{"keyed": keyedBy("id"), "keyless": {}} {
		t.Run(name, func(t *testing.T) {
			w := newWritable(t, "id int64", spec)
			first, second := w.start(evolving, "id,a:int32,b 1,1,b1"), w.start(evolving, "id,c,a:int64 2,c2,5000000000 3,c3,~")
			misfit := w.start(evolving, "id,b:int64 4,4")
			w.ok(w.finish(first))
			w.ok(w.finish(second))
			w.fails(w.finish(misfit), table.ErrConflict, `"b"`)
			w.hasColumns("id int64", "a int64", "b string", "c string")
			w.holds("1,1,b1, 2,5000000000,,c2 3,,,c3")
			w.equal(w.dataFiles(".log"), 2)
		})
	}
}

func TestALargeLoadMayEvolveTheTableMidwayAndBesideAnotherChange(t *testing.T) {
	for name, spec := range map[string]table.Spec{"keyed": keyedBy("id"), "keyless": {}} {
		t.Run(name, func(t *testing.T) {
			w := newWritableIn(t, tightBudget, "id int64, n int32", spec)
			writer := w.start(evolving)
			w.pour(writer, 0, 50_000, 1)
			w.ok(writer.Write(t.Context(), textRows("id,n,late 1,1,x")))
			w.ok(w.try(evolving, "id,n,other 2,1,y"))
			w.ok(w.finish(writer))
			w.holdsScrambled(50_002, 50_002)
			n, err := w.Count(t.Context(), table.Query{Where: "late = 'x' and id = 1 or other is not null"})
			w.ok(err)
			w.equal(n, 2)
		})
	}
}
