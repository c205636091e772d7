//go:build cgo

package sql

import (
	"cmp"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// fieldOf returns the field of a column's definition, with its DEFAULT worked out.
func (r *run) fieldOf(c syntax.Column) (arrow.Field, error) {
	f, to := c.Type.Field(c.Name), duck.TypeName(c.Type)
	if c.Default == nil {
		return f, nil
	}
	if c.Type.IsNumber() && !c.Type.IsFloat() { // which DuckDB would round
		to = "VARCHAR"
	}
	value := "CAST((" + c.Default.String() + ") AS " + to + ")"
	if c.Type.IsNested() {
		value = cmp.Or(c.Default.AsString(false), duck.CheckedCast("("+c.Default.String()+")", c.Name, c.Type))
	}
	rows, err := r.conn.Query("SELECT "+value, c.Name)
	if err != nil {
		return f, err
	}
	err = forEachBatch(rows, func(batch arrow.RecordBatch) error {
		v, err := cast.Field(batch.Schema().Field(0), batch.Column(0), c.Type, false)
		if bad, ok := errors.AsType[*fault.Row](err); ok {
			return fault.Invalidf("the default of column %q: %w", c.Name, bad.Err)
		}
		if err == nil && !v.IsNull(0) {
			f = table.WithDefault(f, string(text.Append(nil, v, 0)))
		}
		return err
	})
	return f, err
}

// defaultOf returns the text of a column's default, if it has one.
func defaultOf(spec table.Spec, name string) (string, bool) {
	if at := spec.Schema.FieldIndices(name); at != nil {
		return table.DefaultOf(spec.Schema.Field(at[0]))
	}
	return "", false
}

// defaultText returns SQL for a column's default.
func defaultText(spec table.Spec, c pushdown.Column) string {
	value, ok := defaultOf(spec, c.Name)
	quoted := lex.QuoteString(value)
	switch {
	case !ok:
		return "NULL"
	case c.Type.Kind == schema.Binary:
		return "from_base64(" + quoted + ")"
	case c.Type.IsNested():
		return duck.FromJSON(quoted, c.Name, c.Type)
	}
	return "CAST(" + quoted + " AS " + duck.TypeName(c.Type) + ")"
}
