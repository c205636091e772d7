package value

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Builder gathers the rows of COPY ... FROM in batches for a table. What has no Go type of its own goes as the text that the table reads.
type Builder struct {
	Rows, Bytes int // since the last batch

	columns []Column
	records *array.RecordBuilder
}

// NewBuilder returns a builder of rows that have some columns.
func NewBuilder(columns []Column) *Builder {
	native := map[*Type]arrow.DataType{
		Bool: arrow.FixedWidthTypes.Boolean, Int4: arrow.PrimitiveTypes.Int64, Int8: arrow.PrimitiveTypes.Int64,
		Float4: arrow.PrimitiveTypes.Float64, Float8: arrow.PrimitiveTypes.Float64, Bytea: arrow.BinaryTypes.Binary,
	}
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		if fields[i] = (arrow.Field{Name: c.Name, Type: native[c.Type], Nullable: true}); fields[i].Type == nil {
			fields[i].Type = arrow.BinaryTypes.String
		}
	}
	return &Builder{columns: columns, records: array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))}
}

// Add adds a row. After an error the builder is of no more use.
func (b *Builder) Add(cells [][]byte, inBinary bool) error {
	for i, cell := range cells {
		t := b.columns[i].Type
		value, err := t.Decode(cell, inBinary)
		if err == nil {
			err = appendValue(b.records.Field(i), t, value)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", b.columns[i].Name, err)
		}
		b.Bytes += len(cell) + 8
	}
	b.Rows++
	return nil
}

func appendValue(to array.Builder, t *Type, value any) error {
	switch x := value.(type) {
	case nil:
		to.AppendNull()
	case bool:
		to.(*array.BooleanBuilder).Append(x)
	case int64:
		to.(*array.Int64Builder).Append(x)
	case []byte:
		to.(*array.BinaryBuilder).Append(x)
	case string:
		to.(*array.StringBuilder).Append(x)
	case float64:
		if t == Numeric {
			return t.errText(fmt.Sprint(x))
		}
		to.(*array.Float64Builder).Append(x)
	case []any:
		text, err := json.Marshal(forJSON(t.Element, x))
		to.(*array.StringBuilder).BinaryBuilder.Append(text)
		return err
	}
	return nil
}

// forJSON changes the elements of an array into what marshals as the JSON of a list.
func forJSON(element *Type, list []any) []any {
	for i, value := range list {
		switch x := value.(type) {
		case []any:
			forJSON(element, x)
		case float64:
			if math.IsNaN(x) || math.IsInf(x, 0) {
				list[i] = strconv.FormatFloat(x, 'g', -1, 64)
			}
		case string:
			if element == JSON {
				list[i] = json.RawMessage(x)
			}
		}
	}
	return list
}

// Batch returns the rows since its last call.
func (b *Builder) Batch() arrow.RecordBatch {
	b.Rows, b.Bytes = 0, 0
	return b.records.NewRecordBatch()
}
