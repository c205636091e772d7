package icebergmeta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Schema is one version of a table's columns.
type Schema struct {
	ID int
	*schema.Schema
}

// The columns of a position delete file.
const (
	PathColumn     schema.ColumnID = 2147483546
	PositionColumn schema.ColumnID = 2147483545
)

// metadataColumns are the names under which Iceberg's readers offer columns of their own.
var metadataColumns = []string{"_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number"}

// Check refuses a schema that Iceberg's readers cannot take, and names the column at fault.
func Check(s *schema.Schema) error {
	visible := slices.DeleteFunc(slices.Clone(s.Columns), func(c schema.Column) bool { return c.Hidden })
	for _, c := range visible {
		if slices.Contains(metadataColumns, strings.ToLower(c.Name)) {
			return fault.Invalidf("Iceberg reserves the name of column %q for a metadata column; rename it", c.Name)
		}
	}
	if a, b, ok := sameButForCase(fieldsOf(visible)); ok && a == b {
		return fault.Invalidf("%q is both a name with a dot and the path of a field, which Iceberg's readers cannot tell apart; rename one", a)
	} else if ok {
		return fault.Invalidf("columns %q and %q differ only in case, which Iceberg's readers ignore; rename one", a, b)
	}
	return nil
}

var typeNames = map[schema.Kind]string{
	schema.Bool: "boolean", schema.Int32: "int", schema.Int64: "long", schema.Float32: "float", schema.Float64: "double",
	schema.String: "string", schema.JSON: "string", schema.Binary: "binary",
	schema.Date: "date", schema.Timestamp: "timestamp", schema.TimestampTZ: "timestamptz", schema.Time: "time", schema.UUID: "uuid",
}

func typeName(t schema.Type) string {
	if t.Kind == schema.Decimal {
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	}
	return typeNames[t.Kind]
}

type schemaJSON struct {
	Type        string            `json:"type"`
	ID          int               `json:"schema-id"`
	Identifiers []schema.ColumnID `json:"identifier-field-ids,omitempty"`
	Fields      []fieldJSON       `json:"fields"`
}

type fieldJSON struct {
	ID       schema.ColumnID `json:"id"`
	Name     string          `json:"name"`
	Required bool            `json:"required"`
	Type     any             `json:"type"` // see typeJSON
	Doc      string          `json:"doc,omitempty"`
}

func fieldOf(f schema.Field) fieldJSON {
	j := fieldJSON{ID: f.ID, Name: f.Name, Type: typeJSON(f.Type)}
	if f.Type.Kind == schema.JSON {
		j.Doc = "JSON"
	}
	return j
}

// typeJSON returns a type's name, or for a nested type an object.
func typeJSON(t schema.Type) any {
	switch f := t.Fields(); t.Kind {
	case schema.List:
		return map[string]any{"type": "list", "element-id": f[0].ID, "element": typeJSON(f[0].Type), "element-required": false}
	case schema.Map:
		return map[string]any{
			"type": "map", "key-id": f[0].ID, "key": typeJSON(f[0].Type), "value-id": f[1].ID, "value": typeJSON(f[1].Type), "value-required": false,
		}
	case schema.Struct:
		fields := make([]fieldJSON, len(f))
		for i := range f {
			fields[i] = fieldOf(f[i])
		}
		return map[string]any{"type": "struct", "fields": fields}
	default:
		return typeName(t)
	}
}

func (s Schema) json() schemaJSON {
	j := schemaJSON{Type: "struct", ID: s.ID}
	if !s.NullableKey {
		j.Identifiers = s.Key
	}
	for _, id := range s.Visible() {
		c := s.ByID(id)
		f := fieldOf(schema.Field{ID: id, Name: c.Name, Type: c.Type})
		f.Required = slices.Contains(j.Identifiers, id)
		j.Fields = append(j.Fields, f)
	}
	return j
}

// shortDecimal is the highest precision that readers hold in 64 bits.
const shortDecimal = 18

// Misreads reports whether a reader would go wrong on a Parquet file that has the given columns, although the
// specification allows it. Trino 434 tests a filter against the statistics of the file's column of the same name,
// not id, and takes them to be of the table's type. So it fails or loses rows where a name has passed from one
// column to another, and where a widening changed how it holds a value. It also ignores case.
//
// The same goes for the fields of a struct. If a file has none of those that are left, readers take the struct for NULL.
// And version 2 of Iceberg has no defaults, so a column that a file lacks is NULL to every reader.
func (s Schema) Misreads(stored []schema.Column) bool {
	visible := slices.DeleteFunc(slices.Clone(s.Columns), func(c schema.Column) bool { return c.Hidden })
	for _, c := range visible {
		if c.Default.Set && !slices.ContainsFunc(stored, func(then schema.Column) bool { return then.ID == c.ID }) {
			return true
		}
	}
	_, _, alike := sameButForCase(fieldsOf(stored))
	return alike || misreads(fieldsOf(stored), fieldsOf(visible), false)
}

func misreads(stored, current []schema.Field, nested bool) bool {
	ids, types := map[string]schema.ColumnID{}, map[schema.ColumnID]schema.Type{}
	for _, f := range current {
		ids[strings.ToLower(f.Name)], types[f.ID] = f.ID, f.Type
	}
	left := false
	for _, then := range stored {
		now, kept := types[then.ID]
		owner, taken := ids[strings.ToLower(then.Name)]
		if taken && owner != then.ID && (kept || nested) || kept && (then.Type.Kind == schema.Float32 && now.Kind == schema.Float64 ||
			then.Type.Precision <= shortDecimal && now.Precision > shortDecimal ||
			now.IsNested() && misreads(then.Type.Fields(), now.Fields(), true)) {
			return true
		}
		left = left || kept
	}
	return nested && !left
}

func fieldsOf(columns []schema.Column) []schema.Field {
	fields := make([]schema.Field, len(columns))
	for i, c := range columns {
		fields[i] = schema.Field{ID: c.ID, Name: c.Name, Type: c.Type}
	}
	return fields
}

// sameButForCase returns two names or paths that a reader who ignores case cannot tell apart, if there are any.
func sameButForCase(fields []schema.Field) (a, b string, ok bool) {
	seen := make(map[string]string, len(fields))
	var add func(parent string, fields []schema.Field) bool
	add = func(parent string, fields []schema.Field) bool {
		return slices.ContainsFunc(fields, func(f schema.Field) bool {
			b = parent + f.Name
			lower := strings.ToLower(b)
			if a, ok = seen[lower]; ok {
				return true
			}
			seen[lower] = b
			return add(b+".", f.Type.Fields())
		})
	}
	add("", fields)
	return a, b, ok
}
