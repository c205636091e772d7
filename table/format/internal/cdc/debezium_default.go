package cdc

import (
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// defaultOf returns the default that the schema gives a field, for a new column of type to. It warns of one that it does not take.
func (d *debezium) defaultOf(name string, to schema.Type, warnings *target.Warnings) schema.Default {
	t, c := d.schema.row.fields[name], schema.Column{Name: name, Type: to}
	if t.initial == nil {
		return c.Default
	}
	v := column.New(to)
	initial, err := jsonscan.Parse(t.initial)
	if err == nil {
		err = d.appendValue(v, &field{name: name}, initial)
	}
	if err == nil {
		err = text.SetDefault(&c, v)
	}
	isTimeOrUUID := to.IsTime() || t.exact == schema.Time || t.exact == schema.UUID || t.zonedTime
	if isTimeOrUUID && c.Default.Set && strings.Trim(strings.TrimPrefix(c.Default.Text, "1970-01-01"), "0-:.TZ") == "" {
		err = fmt.Errorf("%s is what Debezium sends for a function such as now()", c.Default.Text)
	}
	if err != nil {
		warnings.Once("default "+name, fmt.Sprintf("the new column %q does not get its source's default, so earlier rows are NULL in it: %v", name, err))
		return schema.Default{}
	}
	return c.Default
}
