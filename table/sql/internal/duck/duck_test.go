//go:build cgo

package duck_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
)

// fixture is a connection whose tables are batches in memory.
type fixture struct {
	*testing.T
	db     *duck.Database
	conn   *duck.Conn
	tables map[string]*duck.Source
}

func newFixture(t *testing.T) fixture {
	f := fixture{T: t, tables: map[string]*duck.Source{}}
	var err error
	f.db, err = duck.Open(duck.Config{Memory: 1 << 30, Threads: 2, Functions: []duck.Function{{Name: "stored", Parameters: []string{"name"}}}})
	f.must(err)
	t.Cleanup(func() { f.must(f.db.Close()) })
	return f
}

func connect(t *testing.T) fixture {
	f := newFixture(t)
	var err error
	f.conn, err = f.db.Connect(t.Context(), func(call duck.Call) (*duck.Source, error) {
		if source, ok := f.tables[fmt.Sprint(call.Arguments[0])]; ok {
			return source, nil
		}
		return nil, fault.NotFoundf("there is no table %v", call.Arguments[0])
	})
	f.must(err)
	t.Cleanup(f.conn.Close)
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) query(query string) (columns []duck.Column, batches []arrow.RecordBatch, _ error) {
	rows, err := f.conn.Query(query)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	for _, field := range rows.Schema.Fields() {
		t, err := schema.TypeOf(field)
		f.must(err)
		columns = append(columns, duck.Column{Name: field.Name, Type: t})
	}
	for batch, err := range rows.Batches() {
		if err != nil {
			return nil, nil, err
		}
		batch.Retain()
		batches = append(batches, batch)
	}
	return columns, batches, nil
}

// store makes a table of a query's rows.
func (f fixture) store(name, query string) {
	columns, batches, err := f.query(query)
	f.must(err)
	f.tables[name] = &duck.Source{Columns: columns, Read: func(_ context.Context, wanted []int) iter.Seq2[duck.Part, error] {
		return func(yield func(duck.Part, error) bool) {
			for _, batch := range batches {
				copied := &column.Batch{Rows: int(batch.NumRows())}
				for _, i := range wanted {
					v, stored := column.New(columns[i].Type), column.Borrow(batch.Column(i), columns[i].Type)
					if v.Type.Kind == schema.String {
						v.StartCoding()
						v.AppendStrings(stored)
					} else {
						v.AppendRange(stored, 0, stored.Len)
					}
					copied.Columns = append(copied.Columns, v)
				}
				if !yield(func(context.Context) (*column.Batch, error) { return copied, nil }, nil) {
					return
				}
			}
		}
	}}
}

// gives checks a query's rows, which are written with commas within them and spaces between them.
func (f fixture) gives(query, want string) []duck.Column {
	f.Helper()
	columns, batches, err := f.query(query)
	f.must(err)
	var lines []string
	for _, batch := range batches {
		for row := range int(batch.NumRows()) {
			cells := slices.Repeat([]string{"NULL"}, len(columns))
			for i, c := range columns {
				if v := column.Borrow(batch.Column(i), c.Type); !v.IsNull(row) {
					cells[i] = string(text.Append(nil, v, row))
				}
			}
			lines = append(lines, strings.Join(cells, ","))
		}
	}
	if got := strings.Join(lines, " "); got != want {
		f.Errorf("%s\n gives %s\nand not %s", query, got, want)
	}
	return columns
}

func TestResultsHaveOnlyTheTypesOfColumns(t *testing.T) {
	f := connect(t)
	for expression, want := range map[string]string{
		"-1::tinyint": "int32 -1", "255::utinyint": "int32 255", "-3::smallint": "int32 -3", "65535::usmallint": "int32 65535",
		"4294967295::uinteger": "int64 4294967295", "18446744073709551615::ubigint": "decimal(20,0) 18446744073709551615",
		"sum(-7)": "decimal(38,0) -7", "-1.5": "decimal(2,1) -1.5", "null": "string NULL", "[1, null]": "json [1,null]",
		"{'a': 1}": `json {"a":1}`, "interval 2 day": "string 2 days", "time '10:00'": "string 10:00:00",
		"'a'::enum('a')": "string a", "timestamp_ns '1969-12-31 23:59:59.9999999'": "timestamp 1969-12-31T23:59:59.999999",
		"timestamp_s '2024-03-01'": "timestamp 2024-03-01T00:00:00", "'2024-03-01 01:00+01'::timestamptz": "timestamptz 2024-03-01T00:00:00Z",
		"-" + strings.Repeat("9", 38) + "::hugeint": "decimal(38,0) -" + strings.Repeat("9", 38),
	} {
		kind, value, _ := strings.Cut(want, " ")
		f.gives("select 0, "+expression, "0,"+value)
		if c := f.gives("select "+expression+" as x limit 0", "")[0]; c.Name != "x" || c.Type.String() != kind {
			t.Errorf("%s gives the column %v", expression, c)
		}
	}
	f.gives("select [i] from range(3) r(i) order by i desc", "[2] [1] [0]")
	for _, sign := range []string{"", "-"} {
		_, _, err := f.query("select " + sign + "1" + strings.Repeat("0", 38) + "::hugeint")
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "38 digits") {
			t.Errorf("an integer of 39 digits gives %v", err)
		}
	}
}

// A column of few distinct strings reaches DuckDB as a dictionary, and one of many as they are.
func TestStringsOfEveryNumberAndLengthArriveWhole(t *testing.T) {
	const rows = `select i, nullif(repeat('é', i % 7), 'é') as few, (i // 40)::varchar as growing,
		'the same start ' || i % 5 || ' and the same end' as alike, repeat(chr(0), i % 20) as zeros, md5(i::varchar) as many from range(50000) r(i)`
	f := connect(t)
	f.store("t", rows)
	f.gives("select count(*) from ((from t except all "+rows+") union all ("+rows+" except all from t))", "0")
	f.gives("select few, count(*) from t where length(few) < 3 or few is null group by 1 order by 1", ",7143 éé,7143 NULL,7143")
	f.gives("select count(*), min(n), max(n) from (select count(*) as n from t group by growing)", "1250,40,40")
	f.store("copy", "from t")
	f.gives("select count(*) from t natural join copy", "42857")
}

func TestAnErrorOfATableFunctionKeepsItsClass(t *testing.T) {
	if _, _, err := connect(t).query("from missing"); !errors.Is(err, fault.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

// DuckDB runs the first query on one thread, so that parts are read ahead, and the second on all.
func TestEachPartIsReadOnceAndItsErrorEndsTheQuery(t *testing.T) {
	const parts = 40
	f, damaged := connect(t), errors.New("the part is damaged")
	for _, failing := range []int64{0, 1, 2, parts / 2, parts - 1, parts} {
		columns := []duck.Column{{Name: "n", Type: schema.Of(schema.Int64)}}
		f.tables["t"] = &duck.Source{Columns: columns, Read: func(context.Context, []int) iter.Seq2[duck.Part, error] {
			return func(yield func(duck.Part, error) bool) {
				for n := range int64(parts) {
					if !yield(partWith(n, n == failing, damaged), nil) {
						return
					}
				}
			}
		}}
		for _, query := range []string{"from t", "select n from t group by n"} {
			_, batches, err := f.query(query)
			if failing < parts && !errors.Is(err, damaged) || failing == parts && (err != nil || batches[0].NumRows() != parts) {
				t.Errorf("%s gives %v (%v) if part %d fails", query, batches, err, failing)
			}
		}
	}
	f.gives("select count(*), count(distinct n) from t", "40,40")
}

// partWith returns a part that has one number, or that fails.
func partWith(n int64, fails bool, err error) duck.Part {
	return func(context.Context) (*column.Batch, error) {
		if fails {
			return nil, err
		}
		v := column.New(schema.Of(schema.Int64))
		v.AppendInt(n)
		return &column.Batch{Rows: 1, Columns: []*column.Vector{v}}, nil
	}
}
