//go:build cgo

package sql

import (
	"cmp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// rowFilter builds a filter that passes the rows which have, in some columns, the values of one of the rows that were added.
type rowFilter struct {
	transforms map[string]schema.Transform // for such a column it passes the value's whole period
	terms      []string
	rows       int
}

// add adds a batch, unless that makes more than the most rows. It counts them either way.
func (f *rowFilter) add(batch arrow.RecordBatch, tested columns, most int) error {
	if f.rows += int(batch.NumRows()); f.rows > most {
		return nil
	}
	values, err := exactly(batch, tested)
	for row := 0; err == nil && row < int(batch.NumRows()); row++ {
		f.terms = append(f.terms, f.filterFor(tested, values, row))
	}
	return err
}

func (f *rowFilter) String() string {
	return "(" + cmp.Or(strings.Join(f.terms, " OR "), "false") + ")"
}

// filterFor returns a filter for one row's values.
func (f *rowFilter) filterFor(tested columns, values []*column.Vector, row int) string {
	tests := make([]string, len(tested))
	for i, c := range tested {
		switch v, t := values[i], f.transforms[c.Name]; {
		case v.IsNull(row):
			tests[i] = " IS NULL"
		case t == schema.Identity:
			tests[i] = " = " + quotedValue(v, row)
		default:
			first, last := t.Bounds(v.Type.Kind, v.Int(row))
			bounds := column.New(v.Type)
			bounds.AppendInt(first)
			bounds.AppendInt(last)
			tests[i] = " BETWEEN " + quotedValue(bounds, 0) + " AND " + quotedValue(bounds, 1)
		}
		tests[i] = lex.QuoteName(c.Name) + tests[i]
	}
	return strings.Join(tests, " AND ")
}

func quotedValue(v *column.Vector, row int) string {
	return lex.QuoteString(string(text.Append(nil, v, row)))
}
