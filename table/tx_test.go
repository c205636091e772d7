package table_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/table"
	. "github.com/tarnlake/tarn/table/internal/tabletest"
)

// inEitherRole runs a test with the tables t and u, in the owner of the timeline and in another opening.
func inEitherRole(t *testing.T, test func(t *testing.T, a, b *Fixture)) {
	for _, role := range []string{"owner", "joined"} {
		t.Run(role, func(t *testing.T) {
			a := New(t, "id int64, n int64", KeyedBy("id"))
			if role == "joined" {
				a = a.Joined()
			}
			test(t, a, a.Sibling("u"))
		})
	}
}

func commit(w *Fixture, tx *table.Tx) map[string]table.Commit {
	w.T.Helper()
	commits, err := tx.Commit(w.T.Context())
	w.OK(err)
	return commits
}

func folders(w *Fixture) int {
	entries, err := os.ReadDir(filepath.Join(w.Dir, "data"))
	w.OK(err)
	return len(entries)
}

func TestATransactionReadsItsMomentAndItsOwnWrites(t *testing.T) {
	inEitherRole(t, func(t *testing.T, a, b *Fixture) {
		a.Put("id,n 1,10 2,20")
		tx := a.Begin(table.TxOptions{})
		b.Put("id,n 9,9")
		ta, tb := a.In(tx, "t"), a.In(tx, "u")
		for range 3 { // the row cache keeps what is asked for again
			a.Gets(table.Key{1}, "1,10")
		}
		a.Equal(ta.Put("id,n 1,11 3,30"), table.Commit{Rows: 2})
		before := ta.Pinned(table.At{})
		for range 3 {
			ta.Gets(table.Key{1}, "1,11")
		}
		a.Gets(table.Key{1}, "1,10")
		a.OK(ErrorOf(ta.Delete(t.Context(), "n >= 20")))
		tb.Put("id,n 1,1")
		ta.HasRows("1,11")
		tb.HasRows("1,1")
		a.HasRows("1,10 2,20")

		a.Equal(commit(a, tx), map[string]table.Commit{"t": {Number: 2, Rows: 4}, "u": {Number: 2, Rows: 1}})
		a.HasRows("1,11")
		b.HasRows("1,1 9,9")
		a.Gives(before.Scan(t.Context(), table.Query{}), "1,11 2,20 3,30")
		a.Equal(a.DataFiles(""), 0)
		a.Fails(ErrorOf(ta.Count(t.Context(), table.Query{})), table.ErrClosed, "transaction has ended")
	})
}

func TestAFailedWriteSpoilsTheTransaction(t *testing.T) {
	inEitherRole(t, func(t *testing.T, a, b *Fixture) {
		tx := a.Begin(table.TxOptions{})
		a.In(tx, "t").Put("id,n 1,1")
		a.BadRow(ErrorOf(a.In(tx, "u").Write(t.Context(), Rows("id,n 1,1 ,2"))), 1, "id")
		a.Fails(ErrorOf(tx.Commit(t.Context())), table.ErrInvalid, "commits nothing", `column "id"`)
		a.HasRows("")
		b.HasRows("")
	})
}

func TestAConflictNamesItsTableAndLeavesNothing(t *testing.T) {
	inEitherRole(t, func(t *testing.T, a, b *Fixture) {
		begin := func(o table.TxOptions, read bool) *table.Tx {
			tx := a.Begin(o)
			if read {
				a.OK(ErrorOf(a.In(tx, "t").Count(t.Context(), table.Query{})))
			}
			a.In(tx, "t").Put("id,n 1,1")
			a.In(tx, "u").Put("id,n 7,1")
			return tx
		}
		reading, blind, plain := begin(table.TxOptions{}, true), begin(table.TxOptions{}, false), begin(table.TxOptions{Plain: true}, true)
		a.Put("id,n 2,2")
		b.Put("id,n 7,2")
		b.ForgetHistory()
		a.Fails(ErrorOf(reading.Commit(t.Context())), table.ErrConflict, `table "u"`, "id = 7", `"n"`)
		a.HasRows("2,2")
		commit(a, blind)
		commit(a, plain)
		b.HasRows("7,1")
	})
}

func TestTransfersSideBySideKeepTheTotalForEveryReader(t *testing.T) {
	inEitherRole(t, func(t *testing.T, a, b *Fixture) {
		a.Put("id,n 1,0")
		b.Put("id,n 1,0")
		balance := func(row arrow.RecordBatch, err error) int64 {
			if err != nil {
				t.Error(err)
				return 0
			}
			return row.Column(1).(*array.Int64).Value(0)
		}
		const workers, each = 4, 40
		var writers, readers sync.WaitGroup
		for range workers {
			writers.Go(func() {
				for range each {
					_, err := a.Lake.Transact(t.Context(), func(tx *table.Tx) (err error) {
						for name, amount := range map[string]int64{"t": -1, "u": 1} {
							in := a.In(tx, name)
							n := balance(in.Get(t.Context(), table.Key{1})) + amount
							err = errors.Join(err, ErrorOf(in.Write(t.Context(), Rows(fmt.Sprintf("id,n 1,%d", n)))))
						}
						return err
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		for _, pair := range [][2]*Fixture{{a, b}, {b, a}} {
			readers.Go(func() {
				for first := int64(0); first < workers*each && !t.Failed(); {
					first = balance(pair[0].Get(t.Context(), table.Key{1}))
					second := balance(pair[1].Get(t.Context(), table.Key{1}))
					if first = max(first, -first); max(second, -second) < first {
						t.Errorf("after %d transfers in one table, the other had %d", first, second)
					}
				}
			})
		}
		writers.Wait()
		readers.Wait()
		a.HasRows("1,-160")
		b.HasRows("1,160")
	})
}

func TestTablesAreCreatedAlteredRenamedAndDroppedInOneStep(t *testing.T) {
	inEitherRole(t, func(t *testing.T, a, b *Fixture) {
		ctx := t.Context()
		a.Put("id,n 1,1")
		a.Sibling("gone")
		spec, _ := a.Spec(ctx)
		change := func() *table.Tx {
			tx := a.Begin(table.TxOptions{})
			a.OK(errors.Join(tx.Rename(ctx, "t", "x"), tx.Rename(ctx, "u", "t"), tx.Rename(ctx, "x", "u"), tx.Drop(ctx, "gone")))
			made := a.With(tx.Create(ctx, "gone", spec))
			made.Put("id,n 5,5")
			a.OK(ErrorOf(made.Alter(ctx, table.DropColumn("n"), table.AddColumn(arrow.Field{Name: "s", Type: arrow.BinaryTypes.String}, ""))))
			made.Put("id,s 6,six")
			made.HasRows("5, 6,six")
			a.OK(tx.Rename(ctx, "gone", "new"))
			a.In(tx, "u").Put("id,n 2,2")
			a.Fails(ErrorOf(tx.Create(ctx, "t", spec)), table.ErrExists)
			a.Fails(ErrorOf(tx.Table(ctx, "gone")), table.ErrNotFound)
			a.Equal(fmt.Sprint(tx.Tables(ctx)), "[new t u] <nil>")
			return tx
		}
		a.OK(change().Close())
		a.Equal(fmt.Sprint(a.Lake.Tables(ctx)), "[gone t u] <nil>")
		a.Equal(folders(a), 3)

		a.Equal(commit(a, change()), map[string]table.Commit{"new": {Number: 1, Rows: 2}, "u": {Number: 2, Rows: 1}})
		a.Equal(fmt.Sprint(a.Lake.Tables(ctx)), "[new t u] <nil>")
		a.With(a.Lake.Table(ctx, "u")).HasRows("1,1 2,2")
		made := a.With(a.Lake.Table(ctx, "new"))
		made.HasRows("5, 6,six")
		a.OK(ErrorOf(a.Lake.Verify(ctx)))
		made.ForgetHistory()
		made.HasRows("5, 6,six")
		a.Equal(folders(a), 3)
	})
}

func TestAChangeToTheCatalogMeanwhileIsAConflict(t *testing.T) {
	type catalog interface {
		Table(ctx context.Context, name string) (*table.Table, error)
		Create(ctx context.Context, name string, spec table.Spec) (*table.Table, error)
		Drop(ctx context.Context, name string) error
		Rename(ctx context.Context, from, to string) error
	}
	ctx := t.Context()
	do := func(w *Fixture, in catalog, what string) {
		spec, _ := w.Spec(ctx)
		u := w.With(in.Table(ctx, "u"))
		switch what {
		case "write":
			u.Put("id,n 1,1")
		case "overwrite":
			w.OK(u.Try(table.WriterOptions{Overwrite: true}))
		case "alter":
			w.OK(ErrorOf(u.Alter(ctx, table.RenameColumn("n", "m"))))
		case "create":
			w.OK(ErrorOf(in.Create(ctx, "v", spec)))
		case "rename":
			w.OK(in.Rename(ctx, "u", "v"))
		case "read and drop":
			u.HasRows("")
			fallthrough
		case "drop":
			w.OK(in.Drop(ctx, "u"))
		}
	}
	for _, c := range []struct{ mine, theirs, conflict string }{
		{"write", "drop", `"u" was dropped`}, {"drop", "drop", `"u" was dropped`}, {"rename", "drop", `"u" was dropped`},
		{"drop", "rename", `"u" was renamed to "v"`}, {"rename", "rename", `"u" was renamed`}, {"alter", "alter", `"u" was altered`},
		{"create", "create", `"v" already exists`}, {"rename", "create", `"v" already exists`}, {"create", "rename", `"v" already exists`},
		{"read and drop", "write", `wrote to table "u"`}, {"overwrite", "write", `wrote to table "u"`},
		{"write", "rename", ""}, {"write", "alter", ""}, {"alter", "write", ""}, {"rename", "write", ""}, {"drop", "write", ""},
	} {
		t.Run(c.mine+" after "+c.theirs, func(t *testing.T) {
			w := New(t, "id int64, n int64", KeyedBy("id")).Joined()
			w.Sibling("u")
			tx := w.Begin(table.TxOptions{})
			do(w, w.Lake, c.theirs)
			w.In(tx, "t").Put("id,n 3,3")
			do(w, tx, c.mine)
			if _, err := tx.Commit(ctx); c.conflict == "" {
				w.OK(err)
				w.HasRows("3,3")
			} else {
				w.Fails(err, table.ErrConflict, c.conflict)
				w.HasRows("")
			}
			w.OK(ErrorOf(w.Lake.Verify(ctx)))
		})
	}
}

func TestATransactionMayBeLargerThanMemory(t *testing.T) {
	const rows = 60_000
	a := NewWithMemory(t, 1<<20, ScrambledColumns, KeyedBy("id"))
	b := a.Sibling("u")
	fill := func() *table.Tx {
		tx := a.Begin(table.TxOptions{})
		ta, tb := a.In(tx, "t"), a.In(tx, "u")
		large := ta.Start(table.WriterOptions{})
		ta.WriteScrambled(large, 0, rows, 1)
		a.OK(ta.Finish(large))
		for from := 0; from < rows/4; from += 100 {
			a.OK(errors.Join(ErrorOf(ta.Write(t.Context(), ScrambledRows(from, from+100, 2))), ErrorOf(tb.Write(t.Context(), ScrambledRows(from, from+100, 1)))))
		}
		a.OK(a.Grow(t.Context()))
		a.ForgetHistory()
		ta.HasScrambled(rows, rows+rows/4)
		return tx
	}
	a.OK(fill().Close())
	a.Equal(a.DataFiles(""), 0)
	commit(a, fill())
	a.HasScrambled(rows, rows+rows/4)
	b.HasScrambled(rows/4, rows/4)
}

func TestManySmallStatementsBecomeOneSmallCommit(t *testing.T) {
	w := New(t, "id int64, n int64", KeyedBy("id"))
	tx := w.Begin(table.TxOptions{})
	in := w.In(tx, "t")
	for i := range 2000 {
		in.Put(fmt.Sprintf("id,n %d,%d", i%500, i))
		in.Gets(table.Key{i % 500}, fmt.Sprint(i), "n")
	}
	w.Equal(commit(w, tx)["t"], table.Commit{Number: 1, Rows: 2000})
	w.Equal(fmt.Sprint(w.Count(t.Context(), table.Query{Where: "n >= 1500"})), "500 <nil>")
	w.Equal(w.DataFiles(""), 0)
}

func TestOneCheckpointVouchesForSeveralTables(t *testing.T) {
	inEitherRole(t, func(t *testing.T, a, b *Fixture) {
		ctx := t.Context()
		state := a.Sibling("state")
		stream, err := state.OpenStream(ctx, "source", table.StreamOptions{})
		a.OK(err)
		write := func(epoch *int64, first, second string) (map[string]table.Commit, error) {
			tx := a.Begin(table.TxOptions{Plain: true, Stream: stream})
			a.In(tx, "t").Put(first)
			a.OK(a.In(tx, "u").Try(table.WriterOptions{Overwrite: true, Evolve: true}, second))
			b.Put("id,n 9,9") // an overwrite of a plain transaction clears this too
			return tx.CommitWith(ctx, table.Checkpoint{Epoch: epoch, State: []byte(first)})
		}
		commits, err := write(new(int64(1)), "id,n 1,1", "id,n 2,2")
		a.OK(err)
		a.Equal([]int64{commits["t"].Number, commits["u"].Number, commits["state"].Number, *commits["state"].Epoch}, []int64{1, 2, 1, 1})
		b.HasRows("2,2")

		commits, err = write(new(int64(1)), "id,n 1,1", "id,n 2,2")
		a.OK(err)
		a.Equal([]bool{commits["t"].Skipped, commits["u"].Skipped, commits["state"].Skipped}, []bool{true, true, true})
		b.HasRows("2,2 9,9")
		a.Fails(ErrorOf(write(new(int64(1)), "id,n 2,2", "id,n 1,1")), table.ErrConflict, "other changes")

		a.OK(ErrorOf(write(nil, "id,n 3,3", "id,s 4,four")))
		b.HasRows("4,,four")
		status, err := stream.Status(ctx)
		a.OK(err)
		a.Equal(string(status.State), "id,n 3,3")

		a.OK(ErrorOf(state.OpenStream(ctx, "source", table.StreamOptions{})))
		a.Fails(ErrorOf(write(nil, "id,n 5,5", "id,n 5,5")), table.ErrFenced)
		a.HasRows("1,1 3,3")
	})
}

func TestAPlainTransactionEvolvesBesideAnotherWriter(t *testing.T) {
	w := New(t, "id int64", KeyedBy("id"))
	tx := w.Begin(table.TxOptions{Plain: true})
	in, evolve := w.In(tx, "t"), table.WriterOptions{Evolve: true}
	first := in.Start(evolve, "id,a 1,a")
	w.OK(in.Try(evolve, "id,b 2,b"))
	w.OK(in.Finish(first))
	in.HasRows("1,,a 2,b,")
	w.OK(w.Try(evolve, "id,c 3,c"))
	commit(w, tx)
	w.HasRows("1,,,a 2,,b, 3,c,,")
}

func TestATransactionOutlivesTheOwner(t *testing.T) {
	owner := New(t, "id int64, n int64", KeyedBy("id"))
	owner.Sibling("u").Put("id,n 1,1")
	owner.Sibling("gone").Put("id,n 4,4")
	w := owner.Joined()
	tx := w.Begin(table.TxOptions{})
	spec, _ := w.Spec(t.Context())
	w.With(tx.Create(t.Context(), "new", spec)).Put("id,n 3,3")
	owner.With(owner.Lake.Table(t.Context(), "u")).Put("id,n 2,2")
	w.OK(errors.Join(owner.Lake.Rename(t.Context(), "u", "v"), owner.Lake.Drop(t.Context(), "gone"), owner.Lake.Close()))

	w.Sibling("other").ForgetHistory()
	w.With(w.Lake.Table(t.Context(), "v")).ForgetHistory()
	w.Equal(fmt.Sprint(tx.Tables(t.Context())), "[gone new t u] <nil>")
	w.In(tx, "u").HasRows("1,1")
	w.In(tx, "gone").HasRows("4,4")
	w.In(tx, "u").Put("id,n 5,5")
	commit(w, tx)
	w.With(w.Lake.Table(t.Context(), "v")).HasRows("1,1 2,2 5,5")
	w.With(w.Lake.Table(t.Context(), "new")).HasRows("3,3")
}

func TestWhatCannotBePartOfATransactionIsRefused(t *testing.T) {
	w, ctx := New(t, "id int64", KeyedBy("id")), t.Context()
	tx := w.Begin(table.TxOptions{})
	in := w.In(tx, "t")
	for _, err := range []error{
		in.Maintain(ctx), in.Compact(ctx, table.CompactOptions{}), in.Ack(ctx, "c", 0), in.DropStream(ctx, "s"),
		ErrorOf(in.AddTag(ctx, "x", table.At{})), ErrorOf(in.Restore(ctx, table.AtCommit(0))), ErrorOf(in.Describe(ctx)),
		ErrorOf(in.OpenStream(ctx, "s", table.StreamOptions{})), LastError(in.Log(ctx)), LastError(in.Changes(ctx, table.ChangeQuery{})),
	} {
		w.Fails(err, table.ErrInvalid, "cannot be part of a transaction")
	}
	w.Fails(ErrorOf(tx.CommitWith(ctx, table.Checkpoint{State: []byte("x")})), table.ErrInvalid, "needs a stream")
}

func TestAnOverwriteOfOneGroupLeavesTheOthersAlone(t *testing.T) {
	w := New(t, "id int64, a int64, b int64", table.Spec{Key: []string{"id"}, Groups: []table.Group{{Name: "theirs", Columns: []string{"b"}}}})
	theirs, truncate := table.WriterOptions{Groups: []string{"theirs"}}, table.WriterOptions{Overwrite: true, Groups: []string{"default"}}
	w.Put("id,a 1,1 2,2 3,3")
	w.OK(w.Try(theirs, "id,b 1,10"))
	w.Fails(w.Try(truncate), table.ErrInvalid, "bound to groups")

	tx := w.Begin(table.TxOptions{Plain: true})
	in := w.In(tx, "t")
	in.Put("id,a 4,4")
	w.OK(in.Try(truncate, "id,a 5,5"))
	w.OK(w.Try(theirs, "id,b 2,20"))
	commit(w, tx)
	w.HasRows("1,,10 2,,20 5,5,")
}

func TestAnOverwriteOfTheOnlyGroupReadsNothingAndNeedsTheDefinitionToStay(t *testing.T) {
	w := New(t, "id int64, a int64", KeyedBy("id"))
	truncate := func() *table.Tx {
		tx := w.Begin(table.TxOptions{Plain: true})
		w.OK(w.In(tx, "t").Try(table.WriterOptions{Overwrite: true, Groups: []string{"default"}}))
		return tx
	}
	w.Put("id,a 1,1")
	w.Equal(commit(w, truncate())["t"], table.Commit{Number: 2})
	w.HasRows("")

	tx := truncate()
	w.OK(ErrorOf(w.Alter(t.Context(), table.RenameColumn("a", "b"))))
	w.Fails(ErrorOf(tx.Commit(t.Context())), table.ErrConflict, `"t" was altered`)
}

func TestRowsThatCarryNoColumnOutlastAnAlteration(t *testing.T) {
	w := New(t, "a int64", table.Spec{})
	tx := w.Begin(table.TxOptions{})
	in := w.In(tx, "t")
	w.OK(ErrorOf(in.Write(t.Context(), array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, 3))))
	w.OK(ErrorOf(in.Alter(t.Context(), table.RenameColumn("a", "b"))))
	in.Put("b 1")
	w.Equal(fmt.Sprint(in.Count(t.Context(), table.Query{})), "4 <nil>")
	commit(w, tx)
	w.Equal(fmt.Sprint(w.Count(t.Context(), table.Query{Where: "b is null"})), "3 <nil>")
}

func TestAnEpochThatCreatedATableIsSkippedWhenItIsWrittenAgain(t *testing.T) {
	w, ctx := New(t, "id int64", KeyedBy("id")), t.Context()
	spec, _ := w.Spec(ctx)
	stream, err := w.OpenStream(ctx, "source", table.StreamOptions{})
	w.OK(err)
	for _, again := range []bool{false, true} {
		tx := w.Begin(table.TxOptions{Plain: true, Stream: stream})
		if !again {
			w.OK(ErrorOf(tx.Create(ctx, "new", spec)))
		}
		w.In(tx, "new").Put("id 1")
		commits, err := tx.CommitWith(ctx, table.Checkpoint{Epoch: new(int64(1))})
		w.OK(err)
		w.Equal(commits["new"], table.Commit{Number: 1, Rows: map[bool]int64{false: 1}[again], Skipped: again})
	}
}
