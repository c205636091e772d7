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
	if a, b, ok := sameButForCase(visible); ok {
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
	Type     string          `json:"type"`
	Doc      string          `json:"doc,omitempty"`
}

func (s Schema) json() schemaJSON {
	j := schemaJSON{Type: "struct", ID: s.ID}
	if !s.NullableKey {
		j.Identifiers = s.Key
	}
	for _, id := range s.Visible() {
		c := s.ByID(id)
		f := fieldJSON{ID: id, Name: c.Name, Required: slices.Contains(j.Identifiers, id), Type: typeName(c.Type)}
		if c.Type.Kind == schema.JSON {
			f.Doc = "JSON"
		}
		j.Fields = append(j.Fields, f)
	}
	return j
}

// firstPartitionField is the least id of a partition field.
const firstPartitionField = 1000

// partitionField is an identity partition.
type partitionField struct {
	Name      string          `json:"name"`
	Transform string          `json:"transform"`
	Source    schema.ColumnID `json:"source-id"`
	ID        int             `json:"field-id"`

	index int // in schema.Schema.Partition
}

// partitionFields leaves out float columns. Readers take an identity partition's value in place of the stored
// one, and a tarn partition holds both 0 and -0. The files' bounds prune them as well.
func (s Schema) partitionFields() []partitionField {
	fields := []partitionField{}
	for i, id := range s.Partition {
		if c := s.ByID(id); !c.Type.IsFloat() {
			fields = append(fields, partitionField{c.Name, "identity", id, firstPartitionField + len(fields), i})
		}
	}
	return fields
}

// shortDecimal is the highest precision that readers hold in 64 bits.
const shortDecimal = 18

// Misreads reports whether a reader would go wrong on a Parquet file that has the given columns, although the
// specification allows it. Trino 434 tests a filter against the statistics of the file's column of the same name,
// not id, and takes them to be of the table's type. So it fails or loses rows where a name has passed from one
// column to another, and where a widening changed how it holds a value. It also ignores case.
func (s Schema) Misreads(stored []schema.Column) bool {
	ids := map[string]schema.ColumnID{}
	for _, id := range s.Visible() {
		ids[strings.ToLower(s.ByID(id).Name)] = id
	}
	if _, _, ok := sameButForCase(stored); ok {
		return true
	}
	return slices.ContainsFunc(stored, func(then schema.Column) bool {
		now := s.ByID(then.ID)
		if now == nil || now.Hidden {
			return false
		}
		owner, taken := ids[strings.ToLower(then.Name)]
		return taken && owner != then.ID ||
			then.Type.Kind == schema.Float32 && now.Type.Kind == schema.Float64 ||
			then.Type.Precision <= shortDecimal && now.Type.Precision > shortDecimal
	})
}

// sameButForCase returns two names that a reader who ignores case cannot tell apart, if there are any.
func sameButForCase(columns []schema.Column) (a, b string, ok bool) {
	seen := make(map[string]string, len(columns))
	for _, c := range columns {
		lower := strings.ToLower(c.Name)
		if other, ok := seen[lower]; ok {
			return other, c.Name, true
		}
		seen[lower] = c.Name
	}
	return "", "", false
}
