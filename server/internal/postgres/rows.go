//go:build cgo

package postgres

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
	"github.com/tarnlake/tarn/server/internal/postgres/value"
)

var (
	emptyQuery = &pgproto3.EmptyQueryResponse{}
	suspended  = &pgproto3.PortalSuspended{}

	errColumnsChanged = sqlstate.NotSupported.Errorf("cached plan must not change result type")
)

// formats has none for all values as text, one for all, or one for each.
type formats []int16

func (f formats) inBinary(i int) bool {
	return len(f) > 0 && f[min(i, len(f)-1)] == pgproto3.BinaryFormat
}

// columnsOf returns the columns of a schema, if there is one.
func columnsOf(schema *arrow.Schema) []value.Column {
	if schema == nil {
		return nil
	}
	columns := make([]value.Column, schema.NumFields())
	for i := range columns {
		columns[i] = value.ColumnOf(schema.Field(i))
	}
	return columns
}

func (w *wire) sendColumns(columns []value.Column, f formats) {
	if columns == nil {
		w.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, c := range columns {
		fields[i] = pgproto3.FieldDescription{Name: []byte(c.Name), DataTypeOID: c.Type.OID, DataTypeSize: c.Type.Size, TypeModifier: c.Modifier}
		if f.inBinary(i) {
			fields[i].Format = pgproto3.BinaryFormat
		}
	}
	w.send(&pgproto3.RowDescription{Fields: fields})
}

func (w *wire) sendTag(tag string) {
	start := w.begin('C')
	w.out = append(append(w.out, tag...), 0)
	_ = w.end(start) // w.err keeps it
}

// sendRows sends up to so many rows of one portal, in the formats of another or the same. They must have the types that its
// client was told, which an ALTER may have changed. So may a NULL parameter, but then the column is NULL in any type.
func (s *session) sendRows(from, as *portal, columns []value.Column, limit int64) (int64, error) {
	var changed []int
	if as.told != nil && len(as.told) != len(columns) {
		return 0, errColumnsChanged
	}
	for i, c := range as.told {
		if c.Type != columns[i].Type {
			changed = append(changed, i)
		}
	}
	return s.eachRow(from, limit, func(vectors []value.Vector, row int) error {
		if slices.ContainsFunc(changed, func(i int) bool { return !vectors[i].IsNull(row) }) {
			return errColumnsChanged
		}
		start := s.begin('D')
		s.out = be.AppendUint16(s.out, uint16(len(vectors)))
		for i, v := range vectors {
			s.out = v.AppendSized(s.out, row, as.formats.inBinary(i))
		}
		return s.end(start)
	})
}
