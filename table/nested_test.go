package table_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/view"
)

// nestedTable writes rows as JSON objects, and checks them as the JSON of their values with spaces between.
type nestedTable struct{ *tabletest.Fixture }

func newNested(t *testing.T, columns string, spec table.Spec) nestedTable {
	return nestedTable{tabletest.New(t, columns, spec)}
}

func (w nestedTable) field(definition string) arrow.Field {
	s, err := table.ParseSchema(definition)
	w.OK(err)
	return s.Field(0)
}

func (w nestedTable) batch(columns string, rows ...string) arrow.RecordBatch {
	w.T.Helper()
	s, err := table.ParseSchema(columns)
	w.OK(err)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, s, strings.NewReader("["+strings.Join(rows, ",")+"]"))
	w.OK(err)
	return batch
}

func (w nestedTable) put(columns string, rows ...string) {
	w.T.Helper()
	w.OK(tabletest.ErrorOf(w.Write(w.T.Context(), w.batch(columns, rows...))))
}

func (w nestedTable) alter(alterations ...table.Alteration) error {
	return tabletest.ErrorOf(w.Alter(w.T.Context(), alterations...))
}

func (w nestedTable) texts(batch arrow.RecordBatch) []string {
	rows := make([]string, batch.NumRows())
	for i, f := range batch.Schema().Fields() {
		v, err := cast.Field(f, batch.Column(i), cast.Natural(f), false)
		w.OK(err)
		for row := range rows {
			rows[row] = strings.TrimSpace(rows[row] + " " + string(text.AppendJSON(nil, v, row)))
		}
	}
	return rows
}

func (w nestedTable) gives(batches iter.Seq2[arrow.RecordBatch, error], want ...string) {
	w.T.Helper()
	var got []string
	for batch, err := range batches {
		w.OK(err)
		got = append(got, w.texts(batch)...)
	}
	w.Equal(strings.Join(slices.Sorted(slices.Values(got)), "\n"), strings.Join(slices.Sorted(slices.Values(want)), "\n"))
}

func (w nestedTable) has(columns, where string, want ...string) {
	w.T.Helper()
	w.gives(w.Scan(w.T.Context(), table.Query{Columns: strings.Fields(columns), Where: where}), want...)
}

// beforeAndAfterCompaction runs a check on the logs, and then on the base file.
func (w nestedTable) beforeAndAfterCompaction(check func()) {
	check()
	w.OK(w.Compact(w.T.Context(), table.CompactOptions{}))
	check()
}

const events = "id int64, tags list<string>, who struct<name string, geo struct<lat float32>>"

func TestNullEmptyAndAListOfNullAreThreeValues(t *testing.T) {
	w := newNested(t, events, tabletest.KeyedBy("id"))
	w.put(events, `{"id":1}`, `{"id":2,"tags":[],"who":{}}`, `{"id":3,"tags":["x"],"who":{"geo":{}}}`, `{"id":4,"who":{"name":"n","geo":{"lat":1.5}}}`)
	w.put("id int64, tags list<string>", `{"id":3,"tags":[null]}`)
	w.beforeAndAfterCompaction(func() {
		w.has("", "id < 4", `1 null null`, `2 [] {"name":null,"geo":null}`, `3 [null] {"name":null,"geo":{"lat":null}}`)
		w.has("who.geo.lat who.geo id", "who.geo is not null", `null {"lat":null} 3`, `1.5 {"lat":1.5} 4`)
		w.has("id", "WHO.Geo.lat > 1 or (tags) is null and who is null", "1", "4")
		w.has("tags", `tags is not null and "who"."name" is null`, "[]", "[null]")
		for range 4 { // the last come from the row cache
			row, err := w.Get(t.Context(), table.Key{3}, "tags", "who.geo", "who.name")
			w.OK(err)
			w.Equal(w.texts(row), []string{`[null] {"lat":null} null`})
		}
	})
}

func TestPathsThatLeadNowhereAreRefused(t *testing.T) {
	w := newNested(t, events+`, "a.b" int32, items list<struct<qty int32>>`, tabletest.KeyedBy("id"))
	w.put(`id int64, "a.b" int32`, `{"id":1,"a.b":2}`)
	w.has("a.b", `"a.b" = 2`, "2")
	for where, want := range map[string]string{
		"who.nane = 'x'": `did you mean "name"`, "who = 'x'": "IS NULL", "tags in ('a')": "IS NULL", "who is distinct from who": "IS NULL",
		"items.qty = 1": "use SQL", "who.name.first = 'x'": "expected", "who.geo.lat = 'north'": `"who.geo.lat" has the type float32`,
	} {
		w.Fails(tabletest.ErrorOf(w.Count(t.Context(), table.Query{Where: where})), table.ErrInvalid, want)
	}
	w.Fails(tabletest.LastError(w.Scan(t.Context(), table.Query{Columns: []string{"items.qty"}})), table.ErrInvalid, "inside a list")
	for want, a := range map[string]table.Alteration{
		"already a field":     table.AddColumn(w.field("who.name bool"), ""),
		"no struct":           table.AddColumn(w.field("who.home.city string"), ""),
		"have no field":       table.AddColumn(w.field("tags.x bool"), ""),
		"drop the struct":     table.DropColumn("who.geo.lat"),
		"cannot be renamed":   table.RenameColumn("tags.element", "x"),
		"another struct":      table.RenameColumn("who.name", "who.geo.name"),
		"cannot change from":  table.WidenColumn(w.field("items.qty string")),
		"only a whole column": table.Set("bloom", "who.name"),
	} {
		w.Fails(w.alter(a), table.ErrInvalid, want)
	}
}

func TestFieldsAreAlteredWithNoRewrite(t *testing.T) {
	const columns = "id int64, who struct<name string, age int32>, m map<string,list<struct<qty int32>>>"
	w := newNested(t, columns, tabletest.KeyedBy("id"))
	w.put(columns, `{"id":1,"who":{"name":"x","age":7},"m":[{"key":"k","value":[{"qty":1},null]}]}`)
	early := w.Start(table.WriterOptions{})
	w.OK(early.Write(t.Context(), w.batch(columns, `{"id":2,"who":{"name":"early","age":8}}`)))
	w.OK(w.alter(table.DropColumn("who.name"), table.AddColumn(w.field("who.name bool"), ""), table.RenameColumn("who.age", "who.years"),
		table.WidenColumn(w.field("who.years int64")), table.AddColumn(w.field(`m."a b" list<date>`), ""), table.DropColumn("m.value.element.qty")))
	w.OK(w.Finish(early))
	w.put("id int64, who struct<name bool, years int64>", `{"id":3,"who":{"name":true,"years":5000000000}}`)
	w.beforeAndAfterCompaction(func() {
		w.has("", "", `1 {"years":7,"name":null} {"k":[{"a b":null},null]}`, `2 {"years":8,"name":null} null`, `3 {"years":5000000000,"name":true} null`)
		w.has("id", "who.name is null and who.years > 7", "2")
		w.gives(w.Scan(t.Context(), table.Query{At: table.AtCommit(1)}), `1 {"name":"x","age":7} {"k":[{"qty":1},null]}`)
	})
}

func TestEvolvingWritersAgreeOnNewFields(t *testing.T) {
	w := newNested(t, "id int64, who struct<name string, old struct<a bool>>", tabletest.KeyedBy("id"))
	start := func(batches ...arrow.RecordBatch) *table.Writer {
		writer := w.Start(table.WriterOptions{Evolve: true})
		for _, batch := range batches {
			w.OK(writer.Write(t.Context(), batch))
		}
		return writer
	}
	first := start(w.batch("id int64, n int32, who struct<city string, age int32>", `{"id":1,"n":1,"who":{"city":"c","age":1}}`))
	second := start(
		w.batch("id int64, who struct<old struct<b string>>", `{"id":2,"who":{"old":{"b":"lost"}}}`),
		w.batch("id int64, who struct<age int32, pets list<string>>, l list<int32>", `{"id":3,"who":{"age":3,"pets":["p"]},"l":[3]}`),
		w.batch("id int64, who struct<age int64>", `{"id":4,"who":{"age":5000000000}}`))
	clash := start(w.batch("id int64, who struct<city bool>", `{"id":5}`))
	w.OK(w.alter(table.DropColumn("who.old")))
	w.OK(w.Finish(first))
	w.OK(w.Finish(second))
	w.Fails(w.Finish(clash), table.ErrConflict, "who.city")
	w.beforeAndAfterCompaction(func() {
		w.has("id n who.city who.age who.pets l", "", `1 1 "c" 1 null null`, `2 null null null null null`, `3 null null 3 ["p"] [3]`, `4 null null 5000000000 null null`)
	})
	err := tabletest.ErrorOf(w.Write(t.Context(), w.batch("id int64, who struct<new bool>", `{"id":1}`, `{"id":2,"who":{"new":true}}`)))
	w.BadRow(err, 1, "who")
}

func TestWritersEvolveFieldsBesideAConversion(t *testing.T) {
	w := newNested(t, "id int64, s struct<a int32, b int32>", tabletest.KeyedBy("id"))
	start := func(fields, row string) *table.Writer {
		writer := w.Start(table.WriterOptions{Evolve: true})
		w.OK(writer.Write(t.Context(), w.batch("id int64, s struct<"+fields+">", row)))
		return writer
	}
	converts := start("a float64", `{"id":1,"s":{"a":0.5}}`)
	adds := start("a int32, b int64, c list<uuid>", `{"id":2,"s":{"a":2,"b":5000000000,"c":[]}}`)
	both := start("b float64, d string", `{"id":3,"s":{"b":1.5,"d":"x"}}`)
	late := start("a float64", `{"id":4,"s":{"a":4.5}}`)
	for _, writer := range []*table.Writer{converts, adds, both} {
		w.OK(w.Finish(writer))
	}
	w.Equal(typeOf(w.Fixture, 1), "struct<a float64, b float64, c list<uuid>, d string>")
	w.beforeAndAfterCompaction(func() {
		w.has("id s.a s.b s.c s.d", "", `1 0.5 null null null`, `2 2 5000000000 [] null`, `3 null 1.5 null "x"`)
	})
	w.OK(w.alter(table.RenameColumn("s.a", "old"), table.RenameColumn("s.b", "a")))
	w.Fails(w.Finish(late), table.ErrConflict, "renamed")
}

func TestAFieldOfAnAggregateComesFromTheChosenValue(t *testing.T) {
	const columns = "id int64, who struct<a int32, b int32>"
	w := newNested(t, columns, table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"who": "first"}})
	for _, who := range []string{"null", `{"a":1}`, `{"a":2,"b":2}`} {
		w.put(columns, `{"id":1,"who":`+who+`}`)
	}
	w.beforeAndAfterCompaction(func() { w.has("who.a who.b", "who.b is null and who is not null", "1 null") })
}

func TestAFilterOnAFieldReadsOnlyThePagesThatMayPass(t *testing.T) {
	const columns = "id int64, who struct<n int64, note string>"
	w := newNested(t, columns, tabletest.KeyedBy("id"))
	var rows []string
	for i := range 40_000 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"who":{"n":%d,"note":"%x"}}`, i, i*1000+i*i%997, uint64(i)*0x9e3779b97f4a7c15))
	}
	w.put(columns, rows...)
	w.OK(w.Compact(t.Context(), table.CompactOptions{}))
	read := func(q table.Query) int64 {
		q.Stats = new(table.ScanStats)
		w.OK(tabletest.LastError(w.Scan(t.Context(), q)))
		return q.Stats.BytesRead
	}
	all, field := read(table.Query{Columns: []string{"who"}}), read(table.Query{Columns: []string{"who.n"}})
	if few := read(table.Query{Columns: []string{"who.n"}, Where: "who.n < 5000"}); field > all/4 || few > field/4 {
		t.Errorf("the struct takes %d bytes, the field %d, and a few of its rows %d", all, field, few)
	}
}

func TestAReplayOfNestedRowsMustBeTheSame(t *testing.T) {
	const columns = "id int64, l list<list<int32>>"
	w := newNested(t, columns, tabletest.KeyedBy("id"))
	stream, err := w.OpenStream(t.Context(), "s", table.StreamOptions{})
	w.OK(err)
	write := func(list string) error {
		return tabletest.ErrorOf(stream.Write(t.Context(), w.batch(columns, `{"id":1,"l":`+list+`}`), table.Checkpoint{Epoch: new(int64(1))}))
	}
	w.OK(write("[[1,2],[]]"))
	w.OK(w.alter(table.WidenColumn(w.field("l list<list<int64>>"))))
	w.OK(write("[[1,2],[]]"))
	w.OK(w.alter(table.ConvertColumn(w.field("l list<list<float64>>"))))
	w.OK(write("[[1,2],[]]"))
	for _, other := range []string{"[[2,1],[]]", "[[1],[2]]", "[[1,2],null]", "[[1,2],[null]]", "[[1,2]]"} {
		w.Fails(write(other), table.ErrConflict)
	}
}

func TestAViewFollowsFields(t *testing.T) {
	const columns = "id int64, who struct<city string, age int32>, tags list<string>"
	w := newNested(t, columns, tabletest.KeyedBy("id"))
	w.put(columns, `{"id":1,"who":{"city":"a","age":1},"tags":[]}`, `{"id":2,"who":{"city":"a","age":2}}`, `{"id":3}`)
	for _, spec := range []view.Spec{{GroupBy: []string{"who"}, Select: "count(*)"}, {GroupBy: []string{"id"}, Select: "max(tags)"}} {
		spec.From = "t"
		w.Fails(tabletest.ErrorOf(view.Create(t.Context(), w.Lake, "bad", spec)), table.ErrInvalid)
	}
	v, err := view.Create(t.Context(), w.Lake, "v", view.Spec{
		From: "t", GroupBy: []string{"who.city"}, Select: "max(who.age) as oldest, count(tags) as tagged", Where: "who.age > 0",
	})
	w.OK(err)
	w.Fails(w.alter(table.DropColumn("who.age")), table.ErrInvalid, "who.age")
	w.OK(w.alter(table.RenameColumn("who.age", "years"), table.AddColumn(w.field("who.age string"), ""), table.RenameColumn("who", "person")))
	w.put("id int64, person struct<city string, years int32>", `{"id":2,"person":{"city":"b","years":5}}`)
	w.OK(tabletest.ErrorOf(view.Refresh(t.Context(), v)))
	w.gives(v.Scan(t.Context(), table.Query{}), `"a" 1 1`, `"b" 5 0`)

	w.OK(w.alter(table.ConvertColumn(w.field("person.years float64"))))
	w.put("id int64, person struct<city string, years float64>", `{"id":3,"person":{"city":"b","years":5.5}}`)
	w.OK(w.alter(table.ConvertColumn(w.field("person struct<years decimal(3,1), city binary>"))))
	w.OK(tabletest.ErrorOf(view.Refresh(t.Context(), v)))
	w.gives(v.Scan(t.Context(), table.Query{}), `"YQ==" 1.0 1`, `"Yg==" 5.5 0`)
	w.Fails(w.alter(table.ConvertColumn(w.field("person json"))), table.ErrInvalid, `view "v"`)
}

func TestATransactionReadsItsOwnNestedRowsAndFields(t *testing.T) {
	const columns = "id int64, who struct<name string, age int32>, tags list<string>"
	w := newNested(t, columns, tabletest.KeyedBy("id"))
	w.put(columns, `{"id":1,"who":{"name":"x","age":1},"tags":["a"]}`, `{"id":2,"who":{"name":"y","age":2}}`)
	tx := w.Begin(table.TxOptions{})
	in := nestedTable{w.In(tx, "t")}
	in.put("id int64, who struct<age int32>", `{"id":1,"who":{"age":10}}`)
	in.OK(in.alter(table.RenameColumn("who.age", "years"), table.AddColumn(w.field("who.pets list<string>"), "")))
	in.put("id int64, who struct<pets list<string>>", `{"id":3,"who":{"pets":[]}}`)
	in.OK(tabletest.ErrorOf(in.Delete(t.Context(), "who.years = 2")))
	want := []string{`1 {"name":null,"years":10,"pets":null} ["a"]`, `3 {"name":null,"years":null,"pets":[]} null`}
	in.has("", "", want...)
	w.has("who.age", "", "1", "2")
	commit(w.Fixture, tx)
	w.beforeAndAfterCompaction(func() { w.has("", "", want...) })
}

func TestAPlainTransactionEvolvesFieldsBesideAnotherWriter(t *testing.T) {
	w := newNested(t, "id int64, who struct<name string>", tabletest.KeyedBy("id"))
	evolve := func(f *tabletest.Fixture, columns, row string) {
		writer := f.Start(table.WriterOptions{Evolve: true})
		w.OK(writer.Write(t.Context(), w.batch(columns, row)))
		w.OK(f.Finish(writer))
	}
	tx := w.Begin(table.TxOptions{Plain: true})
	in := w.In(tx, "t")
	evolve(in, "id int64, who struct<a int32>", `{"id":1,"who":{"a":1}}`)
	evolve(in, "id int64, who struct<b list<bool>>", `{"id":2,"who":{"b":[true]}}`)
	evolve(w.Fixture, "id int64, who struct<c string>", `{"id":3,"who":{"c":"c"}}`)
	commit(w.Fixture, tx)
	w.has("id who.a who.b who.c", "", "1 1 null null", "2 null [true] null", `3 null null "c"`)
}

func TestLongListsComeInBatchesThatFitTheMemory(t *testing.T) {
	const columns, rows, long, huge, budget = "id int64, l list<int64>", 3000, 40_000, 1_500_000, 16 << 20
	length := func(id int64) int {
		switch {
		case id == 7:
			return huge // which no share of the budget holds
		case id >= 1000 && id < 1100:
			return long
		}
		return int(id % 3)
	}
	w := newNested(t, columns, tabletest.KeyedBy("id"))
	reopen(w.Fixture, engine.Options{Memory: budget})
	b := array.NewRecordBuilder(memory.DefaultAllocator, w.batch(columns).Schema())
	for _, step := range []int64{1, 2} {
		for id := int64(0); id < rows; id += step {
			b.Field(0).(*array.Int64Builder).Append(id)
			b.Field(1).(*array.ListBuilder).Append(true)
			b.Field(1).(*array.ListBuilder).ValueBuilder().(*array.Int64Builder).AppendValues(slices.Repeat([]int64{id}, length(id)), nil)
		}
		w.OK(tabletest.ErrorOf(w.Write(t.Context(), b.NewRecordBatch())))
	}
	check := func(batch arrow.RecordBatch, err error) int {
		w.OK(err)
		lists := batch.Column(int(batch.NumCols()) - 1).(*array.List)
		values := lists.ListValues().(*array.Int64).Int64Values()
		if 8*(len(values)%huge) > budget/4 {
			t.Errorf("a batch of %d rows has %d values", batch.NumRows(), len(values))
		}
		for row, id := range batch.Column(int(batch.NumCols()) - 2).(*array.Int64).Int64Values() {
			if from, to := lists.ValueOffsets(row); !slices.Equal(values[from:to], slices.Repeat([]int64{id}, length(id))) {
				t.Fatalf("row %d has other values", id)
			}
		}
		return lists.Len()
	}
	w.beforeAndAfterCompaction(func() {
		var scanned, changed int
		for batch, err := range w.Scan(t.Context(), table.Query{}) {
			scanned += check(batch, err)
		}
		for batch, err := range w.Changes(t.Context(), table.ChangeQuery{From: new(int64(0))}) {
			changed += check(batch.Rows, err)
		}
		w.Equal([]int{scanned, changed, check(w.Get(t.Context(), table.Key{7}))}, []int{rows, rows, 1})
	})
	w.OK(tabletest.ErrorOf(w.Lake.Verify(t.Context())))
}
