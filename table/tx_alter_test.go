package table_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	. "github.com/tarnlake/tarn/table/internal/tabletest"
)

func addModelGroup(w *Fixture) {
	w.T.Helper()
	score := arrow.Field{Name: "score", Type: arrow.PrimitiveTypes.Int64}
	w.OK(ErrorOf(w.Alter(w.T.Context(), table.AddGroup("model", nil), table.AddColumn(score, "model"))))
}

var boundToModel = table.WriterOptions{Groups: []string{"model"}}

func TestATransactionAddsAGroup(t *testing.T) {
	inEitherRole(t, func(t *testing.T, w, _ *Fixture) {
		w.Put("id,n 1,1 2,2 3,3")
		tx := w.Begin(table.TxOptions{})
		in := w.In(tx, "t")
		w.OK(ErrorOf(in.Delete(t.Context(), "id = 1")))
		addModelGroup(in)
		w.OK(in.Try(boundToModel, "id,score 1,10 2,20 3,30"))
		w.OK(ErrorOf(in.Delete(t.Context(), "id = 2")))
		in.HasRows("1,,10 3,3,30")
		w.Put("id,n 3,4 5,5")
		commit(w, tx)
		w.HasRows("1,,10 3,4,30 5,5,")
	})
}

func TestAGroupIsAddedBesideATransaction(t *testing.T) {
	inEitherRole(t, func(t *testing.T, w, _ *Fixture) {
		w.Put("id,n 1,1 2,2 3,3")
		tx := w.Begin(table.TxOptions{})
		addModelGroup(w)
		w.OK(w.Try(boundToModel, "id,score 1,10 2,20 4,40"))
		w.OK(w.Compact(t.Context(), table.CompactOptions{}))
		in := w.In(tx, "t")
		in.Put("id,n 1,5")
		w.OK(ErrorOf(in.Delete(t.Context(), "id >= 2")))
		in.HasRows("1,5")
		commit(w, tx)
		w.HasRows("1,5,10 2,,20 4,,40")
	})
}

func TestATransactionThatWidensTheKeyIsStillChecked(t *testing.T) {
	for _, theirs := range []string{"2", "3"} {
		w := New(t, "id int32, n int64", KeyedBy("id"))
		w.Put("id,n 1,0")
		tx := w.Begin(table.TxOptions{})
		in := w.In(tx, "t")
		in.HasRows("1,0")
		w.OK(ErrorOf(in.Alter(t.Context(), table.WidenColumn(arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64}))))
		in.Put("id,n 2,1 4294967299,1") // its low 32 bits are 3
		addModelGroup(in)               // which writes those rows to a file
		w.Put("id,n " + theirs + ",7")
		if _, err := tx.Commit(t.Context()); theirs == "2" {
			w.Fails(err, table.ErrConflict, "id = 2")
		} else {
			w.OK(err)
			w.HasRows("1,0, 2,1, 3,7, 4294967299,1,")
		}
	}
}

func TestAnOverwriteSparesAPartitionThatOnlyAWidenedColumnHolds(t *testing.T) {
	for _, o := range []table.TxOptions{{}, {Plain: true}} {
		w := New(t, "id int64, day int32", table.Spec{Key: []string{"id", "day"}, PartitionBy: []string{"day"}})
		w.Put("id,day 1,3 1,4")
		tx := w.Begin(o)
		w.OK(ErrorOf(w.In(tx, "t").Delete(t.Context(), "day = 3")))
		w.OK(ErrorOf(w.Alter(t.Context(), table.WidenColumn(arrow.Field{Name: "day", Type: arrow.PrimitiveTypes.Int64}))))
		w.Put("id,day 1,4294967299") // its low 32 bits are 3
		commit(w, tx)
		w.HasRows("1,4 1,4294967299")
	}
}

func TestAnEpochIsStillSkippedOnceTheTableHasGainedAGroup(t *testing.T) {
	w, ctx := New(t, "id int64, n int64", KeyedBy("id")), t.Context()
	stream, err := w.OpenStream(ctx, "s", table.StreamOptions{})
	w.OK(err)
	write := func(batches ...string) (table.Commit, error) {
		tx := w.Begin(table.TxOptions{Plain: true, Stream: stream})
		w.OK(w.In(tx, "t").Try(table.WriterOptions{}, batches...))
		commits, err := tx.CommitWith(ctx, table.Checkpoint{Epoch: new(int64(1))})
		return commits["t"], err
	}
	epoch := []string{"id,n,_op 1,1,+I 2,2,-D", "id 3"}
	w.OK(ErrorOf(write(epoch...)))
	addModelGroup(w)
	again, err := write(epoch...)
	w.OK(err)
	w.Equal(again.Skipped, true)
	w.Fails(ErrorOf(write("id,n,_op 1,1,+I 4,2,-D", "id 3")), table.ErrConflict, "other changes")
}
