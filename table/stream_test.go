package table_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
)

func epoch(n int64) table.Checkpoint { return table.Checkpoint{Epoch: &n} }

func (w *writable) stream(name string) *table.Stream {
	w.t.Helper()
	s, err := w.OpenStream(w.t.Context(), name, table.StreamOptions{})
	w.ok(err)
	return s
}

func (w *writable) epochWriter(s *table.Stream, o table.WriterOptions, batches ...string) *table.EpochWriter {
	w.t.Helper()
	writer, err := s.NewWriter(w.t.Context(), o)
	w.ok(err)
	w.t.Cleanup(func() { writer.Close() })
	for _, text := range batches {
		w.ok(writer.Write(w.t.Context(), textRows(text)))
	}
	return writer
}

func (w *writable) writeEpoch(s *table.Stream, n int64, batches ...string) (table.Commit, error) {
	return w.epochWriter(s, table.WriterOptions{}, batches...).Commit(w.t.Context(), epoch(n))
}

func (w *writable) prepare(s *table.Stream, n int64, batches ...string) {
	w.t.Helper()
	commit, err := w.epochWriter(s, table.WriterOptions{}, batches...).Prepare(w.t.Context(), epoch(n))
	w.ok(err)
	w.equal(commit.Prepared, true)
}

func (w *writable) status(s *table.Stream) table.StreamStatus {
	w.t.Helper()
	status, err := s.Status(w.t.Context())
	w.ok(err)
	return status
}

func TestAnEpochIsSkippedOnlyIfItHasTheSameChanges(t *testing.T) {
	w := newWritable(t, "id int32, a string, x float32", keyedBy("id"))
	s := w.stream("s")
	_, err := w.writeEpoch(s, 0, "_op,id,a,x +I,1,p,0.1 +I,2,,NaN -D,3,, +I,4,q,~")
	w.ok(err)
	wide, err := table.ParseSchema("id int64, x float64")
	w.ok(err)
	_, err = w.Alter(t.Context(), table.WidenColumn(wide.Field(0)), table.WidenColumn(wide.Field(1)))
	w.ok(err)
	for _, same := range [][]string{
		{"_op,id,a,x +I,1,p,0.1 +I,2,,NaN -D,3,, +I,4,q,~"},
		{"id:int64,a 4,q", "_op,id -U,3", "x:float64,a,id NaN,,2 0.1,p,1"},
		{"_op,id,a,x -D,3,ignored,1 -U,1,old,1", "_op,id,a,x +U,1,p,0.1 +U,2,,NaN +U,4,q,~"},
	} {
		commit, err := w.writeEpoch(s, 0, same...)
		w.ok(err)
		w.equal([]any{commit.Skipped, commit.Number, *commit.Epoch}, []any{true, 1, 0})
	}
	for _, other := range []string{
		"_op,id,a,x +I,1,p,0.2 +I,2,,NaN -D,3,, +I,4,q,~",
		"_op,id,a,x +I,1,q,0.1 +I,2,,NaN -D,3,, +I,4,p,~",
		"_op,id,a,x +I,1,p,0.1 +I,2,,NaN -D,3,, +I,4,q,",
		`_op,id,a,x +I,1,p,0.1 +I,2,"",NaN -D,3,, +I,4,q,~`,
		"_op,id,a,x +I,1,p,0.1 +I,2,,NaN +I,3,~,~ +I,4,q,~",
		"_op,id,a,x +I,1,p,0.1 +I,2,,NaN -D,3,, +I,4,q,~ +I,4,q,~",
		"id",
	} {
		_, err := w.writeEpoch(s, 0, other)
		w.fails(err, table.ErrConflict, "epoch 0")
	}
	w.equal(w.described().Commit, 2)
}

func TestWithoutAKeyANullIsTheSameChangeAsNoValue(t *testing.T) {
	w := newWritable(t, "a int64, b int64", table.Spec{})
	s := w.stream("s")
	_, err := w.writeEpoch(s, 1, "a,b 1, 1,")
	w.ok(err)
	commit, err := w.writeEpoch(s, 1, "a 1 1")
	w.ok(err)
	w.equal(commit.Skipped, true)
	_, err = w.writeEpoch(s, 1, "b 1 1")
	w.fails(err, table.ErrConflict)
}

func TestAnEpochThatWasPassedOverIsAConflict(t *testing.T) {
	w := newWritable(t, "n int64", table.Spec{})
	s := w.stream("s")
	commit, err := s.Write(t.Context(), nil, epoch(5))
	w.ok(err)
	w.equal([]any{commit.Number, commit.Skipped}, []any{1, false})
	_, err = w.writeEpoch(s, 4, "n 1")
	w.fails(err, table.ErrConflict, "epoch 4")
}

func TestASkippedEpochLeavesNoFile(t *testing.T) {
	w := newWritable(t, scrambledColumns, table.Spec{})
	s := w.stream("s")
	for range 2 {
		_, err := s.Write(t.Context(), scrambledRows(0, 5000, 1), epoch(1))
		w.ok(err)
	}
	w.equal(w.dataFiles(".log"), 1)
	w.holdsScrambled(5000, 5000)
}

func TestStateCommitsWithItsRowsOrNotAtAll(t *testing.T) {
	w := newWritable(t, "n int64", table.Spec{})
	s, state := w.stream("s"), []byte("offset-41")
	_, err := s.Write(t.Context(), textRows("n 1"), table.Checkpoint{State: state})
	w.ok(err)
	clear(state)
	_, err = s.Write(t.Context(), textRows("n oops"), table.Checkpoint{State: []byte("offset-42")})
	w.badRow(err, 0, "n")
	_, err = s.Write(t.Context(), textRows("n 2"), table.Checkpoint{State: make([]byte, 64<<10+1)})
	w.fails(err, table.ErrInvalid, "limit")
	_, err = s.Write(t.Context(), textRows("n 3"), table.Checkpoint{})
	w.ok(err)
	status := w.status(w.stream("s"))
	w.equal([]any{string(status.State), status.Commit, status.Epoch == nil}, []any{"offset-41", 2, true})
	w.holds("1 3")
}

func TestPreparedEpochsAreInvisibleAndCommittedOnceInOrder(t *testing.T) {
	w := newWritable(t, "n int64", table.Spec{})
	s := w.stream("s")
	w.prepare(s, 1, "n 1")
	w.prepare(s, 2, "n 9")
	w.prepare(s, 2, "n 2 2")
	w.prepare(s, 3, "n 3")
	w.holds("")
	w.equal(w.status(s).Prepared, []int64{1, 2, 3})
	_, err := w.writeEpoch(s, 4, "n 4")
	w.fails(err, table.ErrConflict)

	commits, err := s.Commit(t.Context(), 2)
	w.ok(err)
	w.equal([]any{len(commits), commits[1].Number, commits[1].Rows, *commits[1].Epoch}, []any{2, 2, 2, 2})
	commits, err = w.CommitEpoch(t.Context(), "s", 2)
	w.ok(err)
	w.equal(len(commits), 0)
	w.ok(w.AbortEpoch(t.Context(), "s", 3))
	_, err = s.Commit(t.Context(), 3)
	w.fails(err, table.ErrNotFound, "epoch 3")
	w.holds("1 2 2")
}

func TestAPreparedEpochOutlastsCleaningGrowthClaimsAndSchemaChanges(t *testing.T) {
	w := newWritable(t, "id int64, n int64", keyedBy("id"))
	w.put("id,n 0,5")
	writer := w.epochWriter(w.stream("s"), evolving)
	w.ok(writer.Write(t.Context(), scrambledRows(0, 5000, 1)))
	_, err := writer.Prepare(t.Context(), epoch(1))
	w.ok(err)
	w.ok(w.Grow(t.Context()))
	w.ok(w.try(evolving, "id,other 0,x"))
	_, err = w.OpenStream(t.Context(), "owner", table.StreamOptions{Claim: true})
	w.ok(err)
	_, err = w.Clean(t.Context(), table.CleanOptions{Retain: new(time.Duration(0))})
	w.ok(err)
	_, err = w.CommitEpoch(t.Context(), "s", 1)
	w.ok(err)
	w.holdsScrambled(5000, 5000)
}

func TestOnlyAPlainWriteWithAnEpochCanBePrepared(t *testing.T) {
	w := newWritable(t, "id int64", keyedBy("id"))
	s := w.stream("s")
	for _, c := range []struct {
		options    table.WriterOptions
		checkpoint table.Checkpoint
	}{{overwriting(""), epoch(1)}, {readAt(0), epoch(1)}, {}, {checkpoint: epoch(-1)}} {
		_, err := w.epochWriter(s, c.options, "id 1").Prepare(t.Context(), c.checkpoint)
		w.fails(err, table.ErrInvalid)
	}
}

func TestOpeningAStreamFencesItsEarlierWriterAndACoordinatorFencesNoOne(t *testing.T) {
	w := newWritable(t, "n int64", table.Spec{})
	zombie := w.stream("s")
	w.prepare(zombie, 1, "n 1")
	late := w.epochWriter(zombie, table.WriterOptions{}, "n 9")
	s := w.stream("s")
	_, err := late.Prepare(t.Context(), epoch(2))
	w.fails(err, table.ErrFenced)
	_, err = zombie.Commit(t.Context(), 1)
	w.fails(err, table.ErrFenced)
	w.fails(zombie.Abort(t.Context(), 1), table.ErrFenced)
	_, err = w.CommitEpoch(t.Context(), "s", 1)
	w.ok(err)
	_, err = w.writeEpoch(s, 2, "n 2")
	w.ok(err)
	w.holds("1 2")
}

func TestAClaimedGroupHasOneWriterUntilItsStreamIsDropped(t *testing.T) {
	w := stitched(t)
	claim := table.StreamOptions{Groups: []string{"stats"}, Claim: true}
	s, err := w.OpenStream(t.Context(), "counters", claim)
	w.ok(err)
	_, err = s.Write(t.Context(), textRows("id,views 1,10 2,20"), table.Checkpoint{})
	w.ok(err)
	_, err = s.Write(t.Context(), textRows("id,note 1,x"), table.Checkpoint{})
	w.badRow(err, 0, "note")
	w.equal(w.status(s).Claims, []string{"stats"})

	w.fails(w.try(table.WriterOptions{}, "id,views 1,0"), table.ErrConflict, "counters")
	_, err = w.OpenStream(t.Context(), "other", claim)
	w.fails(err, table.ErrConflict, "counters")
	w.put("_op,id,note +I,1,hi -D,2,")

	w.ok(w.DropStream(t.Context(), "counters"))
	w.put("id,views 1,11")
	w.holds("1,,,11,hi")
	_, err = s.Status(t.Context())
	w.fails(err, table.ErrNotFound)
}

func TestAStreamThatCannotBeOpenedIsNotMade(t *testing.T) {
	w := newWritable(t, "n int64", table.Spec{})
	for name, o := range map[string]table.StreamOptions{"": {}, strings.Repeat("s", 256): {}, "s": {Groups: []string{"nope"}}} {
		_, err := w.OpenStream(t.Context(), name, o)
		w.fails(err, table.ErrInvalid)
	}
	streams, err := w.Streams(t.Context())
	w.ok(err)
	w.equal(len(streams), 0)
}
