//go:build cgo

package pushdown_test

import (
	"fmt"
	"testing"

	"github.com/tarnlake/tarn/internal/lex"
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
	columns := []pushdown.Column{
		{Name: "id", Label: "id", Type: schema.Of(schema.Int64)},
		{Name: "s", Label: "s", Type: schema.Of(schema.String)},
		{Name: "f", Label: "f", Type: schema.Of(schema.Float64)},
	}

	const none = " [] false"
	for query, want := range map[string]string{ // the filter, its parameters, and whether it is exact
		"from t where id = 7":                            `"id" = ? [7] true`,
		"from t where id = $p":                           `"id" = ? [9] true`,
		"from T x where 7 < x.ID and length(s) > 1":      `"id" > ? [7] false`,
		"from t where not (id <> 7 and s not like 'a%')": `("id" = ? OR "s" LIKE ?) [7 a%] true`,
		"from table_at('t') where id in (1, '2')":        `"id" IN ? [[1 2]] true`,
		"from t a, t b where a.id = 1 and b.id = 2":      `("id" = ? OR "id" = ?) [1 2] false`,
		"from u left join t on t.id = 7":                 `"id" = ? [7] true`,
		"from t where f > 0":                             `"f" >= ? [-1e-30] false`,
		"from t where id = '7.4'":                        none,
		"from t where id = 7 or length(s) > 1":           none,
		"from t a, t b where a.id = 1":                   none,
		"from t left join u on t.id = 7":                 none,
		"from u left join t on true where t.id is null":  none,
		"from t a(s, id) where id = 7":                   none,
		"from t, query('from t') where t.id = 7":         none,
	} {
		tree, err := conn.Strings("SELECT json_serialize_sql("+lex.QuoteString(query)+", skip_null := true, skip_empty := true)", 1)
		if err != nil {
			t.Fatal(err)
		}
		f := pushdown.Analyse(tree[0][0], map[string]any{"p": int64(9)}).Filter("t", columns)
		if got := fmt.Sprintf("%s %v %v", f.Where, f.Params, f.Exact); got != want {
			t.Errorf("%s gives %s, want %s", query, got, want)
		}
	}
}
