//go:build cgo

package sql_test

import (
	gosql "database/sql"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/duckdb/duckdb-go/v2"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

var (
	seed    = flag.Uint64("seed", 1, "of the random tables and queries")
	queries = flag.Int("queries", 250, "how many random queries to compare")
)

// randomTables fills t, which has a key and an uneven history, and u, which has neither.
func randomTables(t *testing.T, g generator) fixture {
	var definitions []string
	for _, c := range everyType {
		definitions = append(definitions, c.name+" "+c.sqlType)
	}
	f := newFixture(t, fmt.Sprintf(`create table t (id int primary key, %s) with (buckets = 4);
		create table u (id bigint, %[1]s) partition by (flag)`, strings.Join(definitions, ", ")))
	f.exec(g.insert("u", 40, everyType))
	f.exec(g.insert("t", 120, everyType))
	f.must(f.table("t").Compact(t.Context(), table.CompactOptions{}))
	for range 4 {
		some := slices.DeleteFunc(slices.Clone(everyType), func(sample) bool { return g.IntN(2) == 0 })
		f.exec(g.insert("t", 25, some))
		f.exec(fmt.Sprintf("delete from t where id %% 17 = %d", g.IntN(17)))
	}
	return f
}

// export returns a DuckDB of its own that has copies of the tables, by way of Parquet.
func (f fixture) export(names ...string) *gosql.DB {
	peer, err := gosql.Open("duckdb", "?autoinstall_known_extensions=false")
	f.must(err)
	f.Cleanup(func() { peer.Close() })
	for _, name := range names {
		path := filepath.Join(f.TempDir(), name+".parquet")
		file, err := os.Create(path)
		f.must(err)
		fields, err := f.table(name).Schema(f.Context())
		f.must(err)
		w, err := format.NewWriter(file, fields, format.WriterOptions{Format: format.Parquet})
		f.must(err)
		for batch, err := range f.table(name).Scan(f.Context(), table.Query{}) {
			f.must(err)
			f.must(w.Write(batch))
		}
		f.must(w.Close())
		f.must(file.Close())
		_, err = peer.Exec("set global TimeZone = 'UTC'; create table " + name + " as from '" + path + "'")
		f.must(err)
	}
	return peer
}

func peerRows(peer *gosql.DB, query string, params []any) (texts []string, err error) {
	params = slices.Clone(params)
	for i, param := range params {
		if _, ok := param.(time.Time); ok { // or the driver would cut it to the type of the column that it meets
			params[i] = duckdb.Typed(param, duckdb.TYPE_TIMESTAMP_TZ)
		}
	}
	rows, err := peer.Query(query, params...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	return texts, rows.Err()
}

func (f fixture) ownRows(query string, params []any) (texts []string, read int64, _ error) {
	for result, err := range f.db.Run(f.Context(), query, params...) {
		if err != nil {
			return nil, 0, err
		}
		for batch, err := range result.Rows() {
			if err != nil {
				return nil, 0, err
			}
			for row := range int(batch.NumRows()) {
				texts = append(texts, strings.Clone(batch.Column(0).ValueStr(row)))
			}
		}
		read = result.Stats().Rows
	}
	slices.Sort(texts)
	return texts, read, nil
}

func TestRandomQueriesGiveWhatDuckDBGivesOnAnExport(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 0))}
	f := randomTables(t, g)
	peer := f.export("t", "u")
	whole, err := f.table("t").Count(t.Context(), table.Query{})
	f.must(err)
	var compared, filtered int
	for range *queries {
		g.params = new([]any)
		query := "select q::varchar from (" + g.query() + ") q"
		want, err := peerRows(peer, query, *g.params)
		if err != nil {
			continue // the generator mixes types freely
		}
		got, read, err := f.ownRows(query, *g.params)
		if err != nil && strings.Contains(err.Error(), "Conversion Error") {
			continue // DuckDB's own statistics spared it the value that cannot be cast
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s %v\ngives %d rows (%v), and not %d:\n%.300s\n%.300s", query, *g.params, len(got), err, len(want), fmt.Sprint(got), fmt.Sprint(want))
		}
		compared++
		if len(got) > 0 && read < whole {
			filtered++
		}
	}
	t.Logf("compared %d queries; %d had rows and a filter", compared, filtered)
	if compared < *queries/2 || filtered < *queries/10 {
		t.Error("too few of the queries test anything")
	}
}

// The table has a partition for each value of a type. The SELECT runs on an export, so that no filter of tarn's decides it.
func TestRandomDeletesOfPartitionsRemoveWhatASelectGives(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 2))}
	var compared, partial int
	for _, c := range everyType {
		if c.sqlType == "json" {
			continue // it cannot partition
		}
		f := newFixture(t, fmt.Sprintf("create table t (id int, %s %s) partition by (%[1]s)", c.name, c.sqlType))
		full := table.AtCommit(f.exec(g.insert("t", 60, []sample{c})).Number)
		peer := f.export("t")
		for range *queries / 16 {
			g.params, g.only = new([]any), &c
			where := g.condition(g.IntN(2), "", "t.")
			const rows = "select t::varchar from t"
			want, selectErr := peerRows(peer, rows+" except all "+rows+" where "+where, *g.params)
			commit, err := f.db.Exec(t.Context(), "delete from t where "+where, *g.params...)
			if err != nil && (selectErr != nil || strings.Contains(err.Error(), "Conversion Error")) {
				continue // as above
			}
			got, _, readErr := f.ownRows(rows, nil)
			f.must(readErr)
			if err != nil || selectErr != nil && len(got) < 60 || selectErr == nil && !slices.Equal(got, want) {
				t.Errorf("delete where %s %v leaves %d rows (%v), and the SELECT %d (%v)", where, *g.params, len(got), err, len(want), selectErr)
			}
			compared++
			if len(got) > 0 && len(got) < 60 {
				partial++
			}
			if !commit.Skipped && err == nil {
				_, err = f.table("t").Restore(t.Context(), full)
				f.must(err)
			}
		}
	}
	t.Logf("compared %d deletes; %d left some of the rows", compared, partial)
	if partial < *queries/4 {
		t.Error("too few of the deletes test anything")
	}
}

// The rows fill several of DuckDB's vectors, and several batches of a result.
func TestEveryTypeComesBackAsItIsStored(t *testing.T) {
	f := randomTables(t, generator{Rand: rand.New(rand.NewPCG(*seed, 1))})
	f.exec("insert into t select t.* replace (id + 1000 * i as id) from t, range(400) r(i)")
	const digest = "select (count(*), sum(hash(t::varchar)))::varchar from t"
	want, err := peerRows(f.export("t"), digest, nil)
	f.must(err)
	if got, _, err := f.ownRows(digest, nil); err != nil || !slices.Equal(got, want) {
		t.Errorf("DuckDB sees %v (%v) in the table, and %v in its export", got, err, want)
	}
	fields, err := f.table("t").Schema(t.Context())
	f.must(err)
	lines := func(batches iter.Seq2[arrow.RecordBatch, error]) []string {
		var out strings.Builder
		w, err := format.NewWriter(&out, fields, format.WriterOptions{Format: format.JSONL})
		f.must(err)
		for batch, err := range batches {
			f.must(err)
			for i, field := range batch.Schema().Fields() {
				if table.TypeName(field) != table.TypeName(fields.Field(i)) {
					t.Fatalf("%v comes back as %v", fields.Field(i), field)
				}
			}
			f.must(w.Write(batch))
		}
		f.must(w.Close())
		return slices.Sorted(strings.Lines(out.String()))
	}
	if !slices.Equal(lines(f.db.Query(t.Context(), "from t")), lines(f.table("t").Scan(t.Context(), table.Query{}))) {
		t.Error("a query and a scan give different rows")
	}
}
