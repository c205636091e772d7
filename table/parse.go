package table

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/schema"
)

// ParseSchema reads names and types, such as `id int64, "unit price" decimal(9,2)`. The types are bool, int32,
// int64, float32, float64, decimal(p,s), string, binary, date, timestamp, timestamptz and json.
func ParseSchema(text string) (*arrow.Schema, error) {
	columns, err := schema.ParseColumns(text)
	if err != nil {
		return nil, err
	}
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = c.Type.Field(c.Name)
	}
	return arrow.NewSchema(fields, nil), nil
}

// TypeName returns the name, as ParseSchema reads it, of the type of a column for f, or "" if no type holds f.
func TypeName(f arrow.Field) string {
	t, err := schema.TypeOf(f)
	if err != nil {
		return ""
	}
	return t.String()
}

// ParseSize reads a number of bytes as settings give it, such as "256MiB" or "1.5GB".
func ParseSize(text string) (int64, error) { return schema.ParseSize(text) }

// ParseDuration reads a duration as settings give it, such as "90s", "1h30m" or "7d".
func ParseDuration(text string) (time.Duration, error) { return schema.ParseDuration(text) }
