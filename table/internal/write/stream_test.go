package write_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func epoch(n int64) table.Checkpoint { return table.Checkpoint{Epoch: &n} }

func openStream(w *tabletest.Fixture, name string) *table.Stream {
	w.T.Helper()
	s, err := w.OpenStream(w.T.Context(), name, table.StreamOptions{})
	w.OK(err)
	return s
}

func epochWriter(w *tabletest.Fixture, s *table.Stream, o table.WriterOptions, batches ...string) *table.EpochWriter {
	w.T.Helper()
	writer, err := s.NewWriter(w.T.Context(), o)
	w.OK(err)
	w.T.Cleanup(func() { writer.Close() })
	for _, text := range batches {
		w.OK(writer.Write(w.T.Context(), tabletest.Rows(text)))
	}
	return writer
}

func writeEpoch(w *tabletest.Fixture, s *table.Stream, n int64, batches ...string) (table.Commit, error) {
	return epochWriter(w, s, table.WriterOptions{}, batches...).Commit(w.T.Context(), epoch(n))
}

func prepare(w *tabletest.Fixture, s *table.Stream, n int64, batches ...string) {
	w.T.Helper()
	commit, err := epochWriter(w, s, table.WriterOptions{}, batches...).Prepare(w.T.Context(), epoch(n))
	w.OK(err)
	w.Equal(commit.Prepared, true)
}

func statusOf(w *tabletest.Fixture, s *table.Stream) table.StreamStatus {
	w.T.Helper()
	status, err := s.Status(w.T.Context())
	w.OK(err)
	return status
}

func TestAnEpochIsSkippedOnlyIfItHasTheSameChanges(t *testing.T) {
	w := tabletest.New(t, "id int32, a string, x float32", tabletest.KeyedBy("id"))
	s := openStream(w, "s")
	_, err := writeEpoch(w, s, 0, "_op,id,a,x +I,1,p,0.1 +I,2,,NaN -D,3,, +I,4,q,~")
	w.OK(err)
	wide, err := table.ParseSchema("id int64, x float64")
	w.OK(err)
	_, err = w.Alter(t.Context(), table.WidenColumn(wide.Field(0)), table.WidenColumn(wide.Field(1)))
	w.OK(err)
	for _, same := range [][]string{
		{"_op,id,a,x +I,1,p,0.1 +I,2,,NaN -D,3,, +I,4,q,~"},
		{"id:int64,a 4,q", "_op,id -U,3", "x:float64,a,id NaN,,2 0.1,p,1"},
		{"_op,id,a,x -D,3,ignored,1 -U,1,old,1", "_op,id,a,x +U,1,p,0.1 +U,2,,NaN +U,4,q,~"},
	} {
		commit, err := writeEpoch(w, s, 0, same...)
		w.OK(err)
		w.Equal([]any{commit.Skipped, commit.Number, *commit.Epoch}, []any{true, 1, 0})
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
		_, err := writeEpoch(w, s, 0, other)
		w.Fails(err, table.ErrConflict, "epoch 0")
	}
	w.Equal(w.Described().Commit, 2)
}

func TestWithoutAKeyANullIsTheSameChangeAsNoValue(t *testing.T) {
	w := tabletest.New(t, "a int64, b int64", table.Spec{})
	s := openStream(w, "s")
	_, err := writeEpoch(w, s, 1, "a,b 1, 1,")
	w.OK(err)
	commit, err := writeEpoch(w, s, 1, "a 1 1")
	w.OK(err)
	w.Equal(commit.Skipped, true)
	_, err = writeEpoch(w, s, 1, "b 1 1")
	w.Fails(err, table.ErrConflict)
}

func TestAnEpochThatWasPassedOverIsAConflict(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
	s := openStream(w, "s")
	commit, err := s.Write(t.Context(), nil, epoch(5))
	w.OK(err)
	w.Equal([]any{commit.Number, commit.Skipped}, []any{1, false})
	_, err = writeEpoch(w, s, 4, "n 1")
	w.Fails(err, table.ErrConflict, "epoch 4")
}

func TestASkippedEpochLeavesNoFile(t *testing.T) {
	w := tabletest.New(t, tabletest.ScrambledColumns, table.Spec{})
	s := openStream(w, "s")
	for range 2 {
		_, err := s.Write(t.Context(), tabletest.ScrambledRows(0, 5000, 1), epoch(1))
		w.OK(err)
	}
	w.Equal(w.DataFiles(".log"), 1)
	w.HasScrambled(5000, 5000)
}

func TestStateCommitsWithItsRowsOrNotAtAll(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
	s, state := openStream(w, "s"), []byte("offset-41")
	_, err := s.Write(t.Context(), tabletest.Rows("n 1"), table.Checkpoint{State: state})
	w.OK(err)
	clear(state)
	_, err = s.Write(t.Context(), tabletest.Rows("n oops"), table.Checkpoint{State: []byte("offset-42")})
	w.BadRow(err, 0, "n")
	_, err = s.Write(t.Context(), tabletest.Rows("n 2"), table.Checkpoint{State: make([]byte, 64<<10+1)})
	w.Fails(err, table.ErrInvalid, "limit")
	_, err = s.Write(t.Context(), tabletest.Rows("n 3"), table.Checkpoint{})
	w.OK(err)
	status := statusOf(w, openStream(w, "s"))
	w.Equal([]any{string(status.State), status.Commit, status.Epoch == nil}, []any{"offset-41", 2, true})
	w.HasRows("1 3")
}

func TestPreparedEpochsAreInvisibleAndCommittedOnceInOrder(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
	s := openStream(w, "s")
	prepare(w, s, 1, "n 1")
	prepare(w, s, 2, "n 9")
	prepare(w, s, 2, "n 2 2")
	prepare(w, s, 3, "n 3")
	w.HasRows("")
	w.Equal(statusOf(w, s).Prepared, []int64{1, 2, 3})
	_, err := writeEpoch(w, s, 4, "n 4")
	w.Fails(err, table.ErrConflict)

	commits, err := s.Commit(t.Context(), 2)
	w.OK(err)
	w.Equal([]any{len(commits), commits[1].Number, commits[1].Rows, *commits[1].Epoch}, []any{2, 2, 2, 2})
	commits, err = w.CommitEpoch(t.Context(), "s", 2)
	w.OK(err)
	w.Equal(len(commits), 0)
	w.OK(w.AbortEpoch(t.Context(), "s", 3))
	_, err = s.Commit(t.Context(), 3)
	w.Fails(err, table.ErrNotFound, "epoch 3")
	w.HasRows("1 2 2")
}

func TestAPreparedEpochOutlastsCleaningGrowthClaimsAndSchemaChanges(t *testing.T) {
	w := tabletest.New(t, "id int64, n int64", tabletest.KeyedBy("id"))
	w.Put("id,n 0,5")
	writer := epochWriter(w, openStream(w, "s"), evolving)
	w.OK(writer.Write(t.Context(), tabletest.ScrambledRows(0, 5000, 1)))
	_, err := writer.Prepare(t.Context(), epoch(1))
	w.OK(err)
	w.OK(w.Grow(t.Context()))
	w.OK(w.Try(evolving, "id,other 0,x"))
	_, err = w.OpenStream(t.Context(), "owner", table.StreamOptions{Claim: true})
	w.OK(err)
	_, err = w.Clean(t.Context(), table.CleanOptions{Retain: new(time.Duration(0))})
	w.OK(err)
	_, err = w.CommitEpoch(t.Context(), "s", 1)
	w.OK(err)
	w.HasScrambled(5000, 5000)
}

func TestOnlyAPlainWriteWithAnEpochCanBePrepared(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	s := openStream(w, "s")
	for _, c := range []struct {
		options    table.WriterOptions
		checkpoint table.Checkpoint
	}{{overwriting(""), epoch(1)}, {readAt(0), epoch(1)}, {}, {checkpoint: epoch(-1)}} {
		_, err := epochWriter(w, s, c.options, "id 1").Prepare(t.Context(), c.checkpoint)
		w.Fails(err, table.ErrInvalid)
	}
}

func TestOpeningAStreamFencesItsEarlierWriterAndACoordinatorFencesNoOne(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
	zombie := openStream(w, "s")
	prepare(w, zombie, 1, "n 1")
	late := epochWriter(w, zombie, table.WriterOptions{}, "n 9")
	s := openStream(w, "s")
	_, err := late.Prepare(t.Context(), epoch(2))
	w.Fails(err, table.ErrFenced)
	_, err = zombie.Commit(t.Context(), 1)
	w.Fails(err, table.ErrFenced)
	w.Fails(zombie.Abort(t.Context(), 1), table.ErrFenced)
	_, err = w.CommitEpoch(t.Context(), "s", 1)
	w.OK(err)
	_, err = writeEpoch(w, s, 2, "n 2")
	w.OK(err)
	w.HasRows("1 2")
}

func TestAClaimedGroupHasOneWriterUntilItsStreamIsDropped(t *testing.T) {
	w := stitched(t)
	claim := table.StreamOptions{Groups: []string{"stats"}, Claim: true}
	s, err := w.OpenStream(t.Context(), "counters", claim)
	w.OK(err)
	_, err = s.Write(t.Context(), tabletest.Rows("id,views 1,10 2,20"), table.Checkpoint{})
	w.OK(err)
	_, err = s.Write(t.Context(), tabletest.Rows("id,note 1,x"), table.Checkpoint{})
	w.BadRow(err, 0, "note")
	w.Equal(statusOf(w, s).Claims, []string{"stats"})

	w.Fails(w.Try(table.WriterOptions{}, "id,views 1,0"), table.ErrConflict, "counters")
	_, err = w.OpenStream(t.Context(), "other", claim)
	w.Fails(err, table.ErrConflict, "counters")
	w.Put("_op,id,note +I,1,hi -D,2,")

	w.OK(w.DropStream(t.Context(), "counters"))
	w.Put("id,views 1,11")
	w.HasRows("1,,,11,hi")
	_, err = s.Status(t.Context())
	w.Fails(err, table.ErrNotFound)
}

func TestAStreamThatCannotBeOpenedIsNotMade(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
	for name, o := range map[string]table.StreamOptions{"": {}, strings.Repeat("s", 256): {}, "s": {Groups: []string{"nope"}}} {
		_, err := w.OpenStream(t.Context(), name, o)
		w.Fails(err, table.ErrInvalid)
	}
	streams, err := w.Streams(t.Context())
	w.OK(err)
	w.Equal(len(streams), 0)
}

func TestAnEpochOlderThanTheHistoryIsStillCompared(t *testing.T) {
	w := tabletest.New(t, "n int64", table.Spec{})
	s := openStream(w, "s")
	for n := range int64(300) { // enough for the records of commits to be removed
		_, err := writeEpoch(w, s, 2*n, "n 1")
		w.OK(err)
	}
	_, err := w.Clean(t.Context(), table.CleanOptions{Retain: new(time.Duration(0))})
	w.OK(err)
	commit, err := writeEpoch(w, s, 2, "n 1")
	w.OK(err)
	w.Equal([]any{commit.Number, commit.Skipped}, []any{2, true})
	_, err = writeEpoch(w, s, 2, "n 1 2")
	w.Fails(err, table.ErrConflict, "epoch 2")
	_, err = writeEpoch(w, s, 3, "n 1")
	w.Fails(err, table.ErrConflict, "passed over epoch 3")
}

func TestAReplayMatchesWhetherOrNotEitherWriteEvolved(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	w.OK(w.Try(evolving, "id,added 0,x"))
	s := openStream(w, "s")
	for n, options := range [][2]table.WriterOptions{{{}, evolving}, {evolving, {}}} {
		for attempt, o := range options {
			commit, err := epochWriter(w, s, o, "id,added 1,x 2,").Commit(t.Context(), epoch(int64(n)))
			w.OK(err)
			w.Equal(commit.Skipped, attempt == 1)
		}
		_, err := epochWriter(w, s, options[1], "id,added 1,x 2,y").Commit(t.Context(), epoch(int64(n)))
		w.Fails(err, table.ErrConflict, "other changes")
	}
}
