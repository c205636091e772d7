package catalog

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/value"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/view"
)

// relation is a row of _tables in relations.sql.
type relation struct {
	OID     int64    `json:"oid"`
	Name    string   `json:"name"`
	Kind    string   `json:"kind"`
	Query   string   `json:"query,omitempty"`
	Key     []int    `json:"key"`
	Columns []column `json:"columns"`
}

type column struct {
	Name     string `json:"name"`
	Quoted   string `json:"quoted"`
	Number   int    `json:"number"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
	Required bool   `json:"required"`
	Initial  string `json:"initial,omitempty"`
}

// oidOf returns a table's OID, which is above those of PostgreSQL's own objects, and is followed by three that are free.
func oidOf(t *table.Table) int64 { return 16384 + 4*t.ID() }

// Lake returns Tables or Sizes, as a transaction sees them. With none, they are those of the newest moment.
func Lake(ctx context.Context, lake *table.Lake, tx *table.Tx, source Source) (_ string, err error) {
	if tx == nil {
		if tx, err = lake.Begin(ctx, table.TxOptions{}); err != nil {
			return "", err
		}
		defer tx.Close()
	}
	names, err := tx.Tables(ctx)
	if err != nil {
		return "", err
	}
	var data any
	if source == Sizes {
		data, err = sizes(ctx, lake, names)
	} else {
		data, err = relations(ctx, lake, tx, names)
	}
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(data)
	return string(text), err
}

func sizes(ctx context.Context, lake *table.Lake, names []string) (map[int64]int64, error) {
	bytes := map[int64]int64{}
	for _, name := range names {
		var d table.Description
		t, err := lake.Table(ctx, name)
		if err == nil {
			d, err = t.Describe(ctx)
		}
		if err == nil {
			bytes[oidOf(t)] = d.LiveBytes
		} else if !errors.Is(err, table.ErrNotFound) { // or else it is not committed yet, or has been dropped
			return nil, err
		}
	}
	return bytes, nil
}

func relations(ctx context.Context, lake *table.Lake, tx *table.Tx, names []string) ([]relation, error) {
	views, err := view.List(ctx, lake)
	if err != nil {
		return nil, err
	}
	all := make([]relation, len(names))
	for i, name := range names {
		t, err := tx.Table(ctx, name)
		if err != nil {
			return nil, err
		}
		spec, err := t.Spec(ctx)
		if err != nil {
			return nil, err
		}
		r := relation{OID: oidOf(t), Name: name, Kind: "r", Query: spec.Query, Key: []int{}}
		if at := slices.IndexFunc(views, func(v view.Status) bool { return v.Name == name }); at >= 0 {
			r.Kind, r.Query = "m", queryOf(views[at])
		} else if spec.Query != "" {
			r.Kind = "v"
		}
		for _, key := range spec.Key {
			r.Key = append(r.Key, 1+spec.Schema.FieldIndices(key)[0])
		}
		for at, f := range spec.Schema.Fields() {
			c := value.ColumnOf(f)
			r.Columns = append(r.Columns, column{f.Name, quoted(f.Name), at + 1, c.Type.OID, c.Modifier, !f.Nullable, defaultOf(f, c.Type)})
		}
		all[i] = r
	}
	return all, nil
}

func queryOf(v view.Status) string {
	groups := strings.Join(v.GroupBy, ", ")
	query := "SELECT " + groups + ", " + v.Select + " FROM " + quoted(v.From)
	if v.Where != "" {
		query += " WHERE " + v.Where
	}
	return query + " GROUP BY " + groups
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func quoted(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return dialect.QuoteName(name)
}

// defaultOf returns SQL for a column's default, or nothing.
func defaultOf(f arrow.Field, t *value.Type) string {
	text, ok := table.DefaultOf(f)
	if !ok || t.Category == "N" || t == value.Bool {
		return text
	}
	if t == value.Bytea {
		bytes, _ := base64.StdEncoding.DecodeString(text) // as DefaultOf has written it
		text = `\x` + hex.EncodeToString(bytes)
	}
	return dialect.QuoteString(text) + "::" + t.Spelling
}

var typesJSON = sync.OnceValue(func() string {
	rows := make([]map[string]any, len(value.Types))
	for i, t := range value.Types {
		none := new(value.Type)
		rows[i] = map[string]any{
			"oid": t.OID, "name": t.Name, "spelling": t.Spelling, "size": t.Size, "category": t.Category,
			"element": cmp.Or(t.Element, none).OID, "list": cmp.Or(t.Array, none).OID,
		}
	}
	text, _ := json.Marshal(rows) // of numbers and strings
	return string(text)
})
