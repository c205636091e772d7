//go:build cgo

package pushdown_test

import (
	"fmt"
	"testing"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
)

func TestAFilterKeepsEveryRowThatTheQueryCouldUse(t *testing.T) {
	db, err := duck.Open(duck.Config{Memory: 64 << 20, Threads: 1, Functions: []duck.Function{{Name: pushdown.TableAt, Parameters: []string{"name"}}}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	conn, err := db.Connect(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.Params = map[string]any{"p": int64(9)}
	columns := []pushdown.Column{
		{Name: "id", Label: "id", Type: schema.Of(schema.Int64)},
		{Name: "s", Label: "s", Type: schema.Of(schema.String)},
		{Name: "f", Label: "f", Type: schema.Of(schema.Float64)},
	}

	const none = " [] false"
	for query, want := range map[string]string{ // the filter, its parameters, and whether it is exact
		"from t where id = 7":                                               `"id" = ? [7] true`,
		"from t where id = $p":                                              `"id" = ? [9] true`,
		"from T x where 7 < x.ID and length(s) > 1":                         `"id" > ? [7] false`,
		"from t where not (id <> 7 and s not like 'a%')":                    `("id" = ? OR "s" LIKE ?) [7 a%] true`,
		"from table_at('t') where id in (1, '2')":                           `"id" IN ? [[1 2]] true`,
		"from t a, t b where a.id = 1 and b.id = 2":                         `("id" = ? OR "id" = ?) [1 2] false`,
		"from u left join t on t.id = 7":                                    `"id" = ? [7] true`,
		"from t where f > 0":                                                `"f" >= ? [-1e-30] false`,
		"from t where id = $p + 1":                                          `"id" = ? [10] true`,
		"from t where $p is null or s = lower('A')":                         `"s" = ? [a] true`,
		"from (select id as k from t) where k = 7":                          `"id" = ? [7] true`,
		"from u join t using (id) where id = 7":                             `"id" = ? [7] true`,
		"with t as (from main.t) from t where id = 7":                       `"id" = ? [7] true`,
		"from t where id = floor(random())":                                 none,
		"from t where id = 1 + nextval('s')":                                none,
		"from t where s = s.lower()":                                        none,
		"from t where id = 'x'::int and s = lower('A')":                     none,
		"from (from t using sample 3) where id = 7":                         none,
		"from t tablesample (3 rows) where id = 7":                          none,
		"from (from t limit 3) where id = 7":                                none,
		"from t positional join u where t.id = 7":                           none,
		"from (select id, random() as f from t) where f > 0":                none,
		"from (select unnest({a: 1, b: 2}), id from t) q(a, b) where b = 7": none,
		"from (select 1 as id, t.id, s as id_1 from t) where id_1 = 'a'":    none,
		"with c as (from t) from c where id = 7 union all from c":           none,
		"with t as (select 1 as id from main.t) from t where id = 7":        none,
		"from t where id = '7.4'":                                           none,
		"from t where id = 7 or length(s) > 1":                              none,
		"from t a, t b where a.id = 1":                                      none,
		"from t left join u on t.id = 7":                                    none,
		"from u left join t on true where t.id is null":                     none,
		"from t a(s, id) where id = 7":                                      none,
		"from t, query('from t') where t.id = 7":                            none,
	} {
		analysis := pushdown.Analyse(conn, query, conn.Params, nil)
		analysis.Bind("t", columns)
		analysis.Bind("u", columns[:1])
		f := analysis.Filter("t")
		if got := fmt.Sprintf("%s %v %v", f.Where, f.Params, f.Exact); got != want {
			t.Errorf("%s gives %s, want %s", query, got, want)
		}
	}
}
