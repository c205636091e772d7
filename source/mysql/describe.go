package mysql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/source/internal/catalog"
)

// tableName is the name of a table, as the server stores it.
type tableName struct{ schema, name string }

// id is made of the name, since a table has nothing that outlasts a rename.
func (n tableName) id() string {
	sum := sha256.Sum256([]byte(n.schema + "\x00" + n.name))
	return hex.EncodeToString(sum[:12])
}

// Fold returns a name as the server stores it.
func (s *server) Fold(name string) string {
	if s.foldsNames {
		return strings.ToLower(name)
	}
	return name
}

func (s *server) stored(schema, name string) tableName {
	return tableName{s.Fold(schema), s.Fold(name)}
}

func (s *server) Tables(ctx context.Context, match func(schema, name string) bool) ([]*catalog.Table, error) {
	return describe(ctx, s, "table_schema NOT IN ('mysql', 'sys', 'performance_schema')", match)
}

// describe describes the tables that meet a condition, and match. A table's Private names its engine, unless that is InnoDB.
func describe(ctx context.Context, q querier, condition string, match func(schema, name string) bool) (tables []*catalog.Table, _ error) {
	rows, err := q.query(ctx, "SELECT table_schema, table_name, engine FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND "+condition)
	if err != nil {
		return nil, err
	}
	byName := map[tableName]*catalog.Table{}
	var schemas, names []string
	for _, row := range rows {
		if n := (tableName{row[0], row[1]}); match(n.schema, n.name) {
			t := &catalog.Table{ID: n.id(), Schema: n.schema, Name: n.name}
			if row[2] != "InnoDB" {
				t.Private, _ = json.Marshal(row[2]) // a string always can be
			}
			tables, byName[n] = append(tables, t), t
			schemas, names = append(schemas, quoteText(n.schema)), append(names, quoteText(n.name))
		}
	}
	if len(tables) == 0 {
		return nil, nil
	}
	where := " WHERE table_schema IN (" + strings.Join(slices.Compact(schemas), ", ") + ") AND table_name IN (" + strings.Join(names, ", ") + ")"
	// A unique key of columns that cannot be NULL stands in for a missing primary key, and the server marks its columns alike.
	columns, err := q.query(ctx, "SELECT table_schema, table_name, column_name, column_type, column_key FROM information_schema.columns"+where+" ORDER BY ordinal_position")
	if err != nil {
		return nil, err
	}
	for _, row := range columns {
		if t := byName[tableName{row[0], row[1]}]; t != nil {
			if row[4] == "PRI" {
				t.Key = append(t.Key, len(t.Columns))
			}
			t.Columns = append(t.Columns, catalog.Column{ID: len(t.Columns), Name: row[2], Type: parseType(row[3]).tarnType(), SourceType: row[3]})
		}
	}
	keys, err := q.query(ctx, "SELECT table_schema, table_name, column_name FROM information_schema.statistics"+where+" AND index_name = 'PRIMARY' ORDER BY seq_in_index DESC")
	for _, row := range keys {
		if t := byName[tableName{row[0], row[1]}]; t != nil {
			if i := slices.Index(t.Key, findColumn(t, row[2])); i > 0 {
				first := t.Key[i]
				t.Key = slices.Insert(slices.Delete(t.Key, i, i+1), 0, first)
			}
		}
	}
	slices.SortFunc(tables, func(a, b *catalog.Table) int { return cmp.Compare(a.FullName(), b.FullName()) })
	return slices.DeleteFunc(tables, func(t *catalog.Table) bool { return len(t.Columns) == 0 }), err // those were dropped meanwhile
}

// findColumn returns the place of a column, whose name may be in any case, or -1.
func findColumn(t *catalog.Table, name string) int {
	return slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
}

// matchColumns returns where each column of one description is in another, whose columns may be in another order. It returns nil
// unless their names, types and key are the same.
func matchColumns(from, to *catalog.Table) (places []int) {
	if len(from.Columns) != len(to.Columns) {
		return nil
	}
	for i, c := range from.Columns {
		place := i
		if to.Columns[i].Name != c.Name {
			place = findColumn(to, c.Name)
		}
		if place < 0 || to.Columns[place].Type != c.Type || to.IsKey(place) != from.IsKey(i) {
			return nil
		}
		places = append(places, place)
	}
	return places
}
