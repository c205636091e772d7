package table_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func declared(w *tabletest.Fixture, declaration string) arrow.Field {
	w.T.Helper()
	s, err := table.ParseSchema(declaration)
	w.OK(err)
	return s.Field(0)
}

func convert(w *tabletest.Fixture, declaration string) error {
	return tabletest.ErrorOf(w.Alter(w.T.Context(), table.ConvertColumn(declared(w, declaration))))
}

func typeOf(w *tabletest.Fixture, column int) string {
	s, err := w.Schema(w.T.Context())
	w.OK(err)
	return table.TypeName(s.Field(column))
}

// changesAfter gives each change as _commit,_op and its row.
func changesAfter(w *tabletest.Fixture, from int64, columns ...string) (rows []string, _ error) {
	for batch, err := range w.Changes(w.T.Context(), table.ChangeQuery{From: &from, Columns: columns, Mode: table.ModeUpsert}) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, tabletest.RowTexts(batch.Rows)...)
	}
	slices.Sort(rows)
	return rows, nil
}

func TestAConversionLosesNothing(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	for i, c := range []struct{ from, value, to, want, refusal string }{
		{from: "string", value: "-12", to: "int32", want: "-12"},
		{from: "string", value: "1.50", to: "float64", want: "1.5"},
		{from: "string", value: "NaN", to: "float32", want: "NaN"},
		{from: "string", value: "2024-03-01 10:00:00", to: "timestamp", want: "2024-03-01T10:00:00"},
		{from: "decimal(9,2)", value: "0.10", to: "float64", want: "0.1"},
		{from: "float64", value: "0.1", to: "decimal(3,2)", want: "0.1"},
		{from: "json", value: `"2024-03-01"`, to: "date", want: "2024-03-01"},
		{from: "int64", value: "7", to: "json", want: "7"},
		{from: "json", value: `{"a":[1,null]}`, to: "struct<a list<float32>, b string>", want: `{"a":[1,null],"b":null}`},
		{from: "list<string>", value: `["1",null]`, to: "list<int64>", want: "[1,null]"},
		{from: "map<string,int64>", value: `{"a":1}`, to: "struct<a float64>", want: `{"a":1}`},
		{from: "struct<a date>", value: `{"a":"2024-03-01"}`, to: "json", want: `{"a":"2024-03-01"}`},
		{from: "struct<a list<json>>", value: `{"a":["2024-03-01"]}`, to: "struct<a list<date>>", want: `{"a":["2024-03-01"]}`},
		{from: "struct<a float64>", value: `{"a":0.1}`, to: "struct<A float32>", refusal: "0.1"},
		{from: "json", value: `{"007":1}`, to: "map<int32,int32>", refusal: "007"},
		{from: "string", value: "00501", to: "int32", refusal: "00501"},
		{from: "string", value: "", to: "int32", refusal: `""`},
		{from: "string", value: "0.12345678901234567890", to: "float64", refusal: "0.12345678901234567890"},
		{from: "string", value: "2024-03-01 10:00:00.0000001", to: "timestamp", refusal: "0000001"},
		{from: "int64", value: "9007199254740993", to: "float64", refusal: "9007199254740993"},
		{from: "int64", value: "2", to: "bool", refusal: "2"},
		{from: "int64", value: "5", to: "date", refusal: "5"},
		{from: "float64", value: "0.1", to: "float32", refusal: "0.1"},
		{from: "float64", value: "2.5", to: "int64", refusal: "2.5"},
		{from: "decimal(9,2)", value: "1.25", to: "decimal(9,1)", refusal: "1.25"},
		{from: "decimal(9,2)", value: "1234.25", to: "decimal(5,2)", refusal: "1234.25"},
		{from: "decimal(30,20)", value: "0.12345678901234567891", to: "float64", refusal: "0.12345678901234567891"},
		{from: "timestamp", value: "2024-03-01 10:00:00", to: "date", refusal: "10:00"},
		{from: "json", value: `{"a":1,"b":2}`, to: "struct<a int64>", refusal: `"b"`},
		{from: "json", value: `[0.12345678901234567891]`, to: "list<float64>", refusal: "0.12345678901234567891"},
		{from: "list<float64>", value: `[0.5,0.1]`, to: "list<float32>", refusal: "0.1"},
	} {
		name := fmt.Sprint("c", i)
		w.OK(tabletest.ErrorOf(w.Alter(t.Context(), table.AddColumn(declared(w, name+" "+c.from), ""))))
		values, _, err := array.FromJSON(memory.DefaultAllocator, arrow.BinaryTypes.String, strings.NewReader(fmt.Sprintf("[%q]", c.value)))
		w.OK(err)
		ids := tabletest.Rows("id 1")
		fields := []arrow.Field{ids.Schema().Field(0), {Name: name, Type: arrow.BinaryTypes.String}}
		w.OK(tabletest.ErrorOf(w.Write(t.Context(), array.NewRecordBatch(arrow.NewSchema(fields, nil), []arrow.Array{ids.Column(0), values}, 1))))
		files, commit := w.DataFiles(""), w.Described().Commit
		if err := convert(w, name+" "+c.to); c.refusal != "" {
			w.Fails(err, table.ErrInvalid, name, c.refusal)
			w.Equal([]any{typeOf(w, i+1), w.DataFiles(""), w.Described().Commit}, []any{c.from, files, commit})
		} else {
			w.OK(err)
			w.Gets(table.Key{1}, c.want, name)
			w.Equal([]any{typeOf(w, i+1), w.Described().Commit}, []any{c.to, commit + 1})
		}
	}
	w.OK(tabletest.ErrorOf(w.Lake.Verify(t.Context())))
}

func TestAConversionKeepsWhatAColumnIsFor(t *testing.T) {
	w := tabletest.New(t, "id int64, ts string, n int64, s string default 'none'", table.Spec{
		Key: []string{"id"}, OrderBy: "ts", Groups: []table.Group{{Name: "g", Columns: []string{"n"}}}, Aggregates: map[string]string{"n": "sum"},
	})
	w.Put("id,ts,n,_op 1,9,1,+I 1,10,2,+I 2,soon,,-D")
	w.Fails(convert(w, "id string"), table.ErrInvalid, "key")
	w.Fails(convert(w, "ts float64"), table.ErrInvalid, "ordering")
	w.Fails(convert(w, "n string"), table.ErrInvalid, "sum")
	w.Fails(convert(w, "s int32"), table.ErrInvalid, "default", "none")
	w.Fails(convert(w, "s string"), table.ErrInvalid, "already")
	w.Fails(convert(w, "ts int32"), table.ErrInvalid, "tombstone", "soon")
	w.Put("id,_op 2,-D")
	w.OK(convert(w, "ts int32"))
	w.OK(convert(w, "n decimal(5,2)"))
	w.HasRows("1,9,3,none")
	w.Put("id,ts,n 1,10,0.25")
	w.HasRows("1,10,3.25,none")
	w.Equal(typeOf(w, 2), "decimal(38,2)")
}

func TestHistoryIsReadAcrossAConversionWhereItFits(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, n string, who json", tabletest.KeyedBy("id")), t.Context()
	w.Put(`id,n 1,many`)
	w.Put(`id,n 1,1`)
	w.Put(`id,n,who 2,20,{"age":7}`)
	w.OK(convert(w, "n int32"))
	w.OK(convert(w, "who struct<age int32>"))
	w.OK(convert(w, "who.age string"))
	w.Gives(w.Scan(ctx, table.Query{At: table.AtCommit(1), Where: "n = 'many'"}), "1,many,")
	rows, err := changesAfter(w, 2, "n", "who.age")
	w.OK(err)
	w.Equal(rows, "[3,+I,20,7]")
	w.Fails(tabletest.ErrorOf(changesAfter(w, 0)), table.ErrInvalid, "commit 1", `"n"`, "many")
	w.OK(tabletest.ErrorOf(changesAfter(w, 0, "id")))
	w.Fails(tabletest.ErrorOf(w.Restore(ctx, table.AtCommit(1))), table.ErrInvalid, `"n"`, "many")
	w.OK(tabletest.ErrorOf(w.Restore(ctx, table.AtCommit(2))))
	w.Gives(w.Scan(ctx, table.Query{Where: "n < 2"}), "1,1,")
}

func TestWritersThatBeganBeforeAConversionCommitIfTheirValuesFit(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, n string", tabletest.KeyedBy("id")), t.Context()
	stream, err := w.OpenStream(ctx, "s", table.StreamOptions{})
	w.OK(err)
	prepare := func(rows string) {
		writer, err := stream.NewWriter(ctx, table.WriterOptions{})
		w.OK(err)
		defer writer.Close()
		w.OK(writer.Write(ctx, tabletest.Rows(rows)))
		w.OK(tabletest.ErrorOf(writer.Prepare(ctx, table.Checkpoint{Epoch: new(int64(1))})))
	}
	fits, misfits := w.Start(table.WriterOptions{ReadAt: new(int64(0))}, "id,n 1,10"), w.Start(table.WriterOptions{}, "id,n 2,few")
	tx := w.Begin(table.TxOptions{})
	w.In(tx, "t").Put("id,n 4,40")
	prepare("id,n 3,lots")
	w.Fails(convert(w.Joined(), "n int32"), table.ErrInvalid, "prepared epoch 1", "lots")
	prepare("id,n 3,30")
	w.OK(convert(w.Joined(), "n int32"))
	w.OK(w.Finish(fits))
	w.Fails(w.Finish(misfits), table.ErrConflict, `"n"`, "few")
	w.OK(tabletest.ErrorOf(tx.Commit(ctx)))
	w.OK(tabletest.ErrorOf(stream.Commit(ctx, 1)))
	replay, err := stream.Write(ctx, tabletest.Rows("id,n 3,30"), table.Checkpoint{Epoch: new(int64(1))})
	w.OK(err)
	w.Equal(replay.Skipped, true)
	w.Gives(w.Scan(ctx, table.Query{Where: "n > 9"}), "1,10 3,30 4,40")
	w.ForgetHistory()
	w.Equal(w.DataFiles(""), 1)
}

func TestATransactionConvertsItsOwnRows(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, n string", tabletest.KeyedBy("id")), t.Context()
	w.Put("id,n 1,many 2,2")
	tx := w.Begin(table.TxOptions{})
	in := w.In(tx, "t")
	in.Put("id,n 1,100")
	earlier := in.Start(table.WriterOptions{}, "id,n 4,4")
	w.OK(convert(in, "n int32"))
	w.OK(w.Finish(earlier))
	w.OK(in.Try(table.WriterOptions{Evolve: true}, "id,n:float64 3,0.5"))
	in.Gives(in.Scan(ctx, table.Query{Where: "n < 50"}), "2,2 3,0.5 4,4")
	w.OK(w.Compact(ctx, table.CompactOptions{}))
	w.OK(w.Grow(ctx))
	w.HasRows("1,many 2,2")
	w.OK(tabletest.ErrorOf(tx.Commit(ctx)))
	w.HasRows("1,100 2,2 3,0.5 4,4")
	w.Equal([]any{typeOf(w, 1), w.Described().Commit}, "[float64 2]")

	tx = w.Begin(table.TxOptions{Plain: true})
	w.OK(convert(w.In(tx, "t"), "n string"))
	w.Put("id,n 5,5")
	w.Fails(tabletest.ErrorOf(tx.Commit(ctx)), table.ErrConflict, "converts")
	w.OK(tabletest.ErrorOf(w.Lake.Verify(ctx)))
	w.ForgetHistory()
	w.Equal(w.DataFiles(""), w.Described().BaseFiles)
}

func TestATransactionConvertsATableThatItCreates(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, n string", table.Spec{}), t.Context()
	spec, err := w.Spec(ctx)
	w.OK(err)
	tx := w.Begin(table.TxOptions{})
	made := w.With(tx.Create(ctx, "u", spec))
	made.Put("id,n 1,7")
	w.OK(tabletest.ErrorOf(made.Alter(ctx, table.AddColumn(declared(w, "m int32 default 5"), ""), table.ConvertColumn(declared(w, "n int32")))))
	made.Put("id,n,m 2,8,6")
	w.OK(convert(made, "m string"))
	w.OK(tabletest.ErrorOf(tx.Commit(ctx)))
	made = w.With(w.Lake.Table(ctx, "u"))
	made.Gives(made.Scan(ctx, table.Query{Where: "n > 0 and m > '0'"}), "1,7,5 2,8,6")
	rows, err := changesAfter(made, 0)
	w.OK(err)
	w.Equal(rows, "[1,+I,1,7,5 1,+I,2,8,6]")
}

func TestAConversionOfAPartitionColumnRenamesItsPartitions(t *testing.T) {
	w, ctx := tabletest.New(t, "p string default '3', n int64", table.Spec{PartitionBy: []string{"p"}}), t.Context()
	w.Put("p,n 1.5,1 1.50,2 10,3 ~,4 ,5")
	w.Put("n 6")
	earlier, overwrite := w.Start(table.WriterOptions{}, "p,n 10,7"), w.Start(table.WriterOptions{Overwrite: true, Where: "p = '3'"})
	w.OK(convert(w, "p float64"))
	w.OK(w.Finish(earlier))
	w.Fails(w.Finish(overwrite), table.ErrConflict, "partition column")
	w.Gives(w.Scan(ctx, table.Query{Where: "p > 2"}), "10,3 3,4 3,6 10,7")
	w.Gives(w.Scan(ctx, table.Query{Where: "p > '2'", At: table.AtCommit(2)}), "3,4 3,6")
	w.OK(tabletest.ErrorOf(w.Restore(ctx, table.AtCommit(1))))
	w.OK(tabletest.ErrorOf(w.Delete(ctx, "p = 1.5")))
	w.HasRows("10,3 3,4 ,5")
	w.OK(tabletest.ErrorOf(w.Lake.Verify(ctx)))
}

func TestAConversionCatchesUpWithWriters(t *testing.T) {
	w := tabletest.New(t, "id int64, n int64", table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"n": "sum"}, Buckets: 2})
	other, stop, written := w.Joined(), make(chan struct{}), 0
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; ; written++ {
			select {
			case <-stop:
				return
			default:
			}
			if _, err := other.Write(t.Context(), tabletest.Rows("id,n 1,1")); err != nil {
				t.Error(err)
				return
			}
		}
	})
	w.Put("id,n 1,0")
	err := errors.Join(convert(w, "n float64"), convert(other, "n decimal(38,1)"), convert(w, "n int64"))
	close(stop)
	writer.Wait()
	w.OK(err)
	w.HasRows(fmt.Sprint("1,", written))
}

func TestEvolvingConvertsNumbersOnlyWhereItMust(t *testing.T) {
	w, evolve := tabletest.New(t, "id int64, n int64, big int64", tabletest.KeyedBy("id")), table.WriterOptions{Evolve: true}
	w.Put("id,n,big 1,4,9007199254740993")
	w.OK(w.Try(evolve, "id,n:float64 2,5"))
	w.Equal(typeOf(w, 1), "int64")
	w.Fails(w.Try(evolve, "id,n:float64,big:float64 3,0.5,0.5"), table.ErrInvalid, "9007199254740993")
	w.BadRow(w.Try(evolve, "id:float64 0.5"), 0, "id")
	w.Equal([]any{typeOf(w, 1), w.Described().Commit}, "[int64 2]")
	rival := w.Start(evolve, "id,n:float64 5,0.25")
	w.OK(w.Try(evolve, "id,n:int64,new:int64 3,6,1", "id,n:float64,new:float64 4,2.5,1.5"))
	w.OK(w.Finish(rival))
	w.HasRows("1,4,9007199254740993, 2,5,, 3,6,,1 4,2.5,,1.5 5,0.25,,")
	w.Equal([]any{typeOf(w, 1), w.Described().Commit}, "[float64 4]")
}

func TestAConversionIsOfMoreRowsThanFitInMemory(t *testing.T) {
	const rows = 60_000
	w := tabletest.NewWithMemory(t, 1<<20, tabletest.ScrambledColumns, tabletest.KeyedBy("id"))
	evolving := w.Start(table.WriterOptions{Evolve: true})
	w.WriteScrambled(evolving, 0, rows, 2)
	w.OK(evolving.Write(t.Context(), tabletest.Rows("id,n:float64 0,0.5")))
	w.OK(w.Finish(evolving))
	w.Fails(convert(w, "n int64"), table.ErrInvalid, "0.5")
	earlier := w.Start(table.WriterOptions{})
	w.WriteScrambled(earlier, rows, 2*rows, 2)
	w.Put("id,n 0,2")
	w.OK(convert(w, "n int64"))
	w.OK(w.Finish(earlier))
	w.HasScrambled(2*rows, 4*rows)
}

func TestADefaultCostsNoRewriteAndIsNoTermOfAnAggregate(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, cost decimal(9,2) default 5", table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"cost": "sum"}}), t.Context()
	w.Put("id,cost 1,~ 2,~ 3,")
	w.ForgetHistory()
	w.OK(tabletest.ErrorOf(w.Alter(ctx, table.AddColumn(declared(w, "tags list<int32> default '[1]'"), ""))))
	w.Equal(w.DataFiles(""), 1)
	w.Put("id,cost 2,0.25")
	w.HasRows("1,5,[1] 2,0.25,[1] 3,,[1]")
	w.Gives(w.Scan(ctx, table.Query{Where: "tags is not null and cost = 5", Columns: []string{"id"}}), "1")
	w.BadRow(tabletest.ErrorOf(w.Write(ctx, tabletest.Rows("id,cost 1,100000000000000000000000000"))), 0, "cost")
	w.Fails(convert(w, "tags json default '[2]'"), table.ErrInvalid, "cannot be changed")
	for declaration, reason := range map[string]string{"n int32 default 'x'": `"x"`, "n int32 default now()": "now()", "n string default 'a": "quotes"} {
		w.Fails(tabletest.ErrorOf(table.ParseSchema(declaration)), table.ErrInvalid, reason)
	}
}
