//go:build cgo

package duck

import (
	"github.com/apache/arrow-go/v18/arrow"
	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/schema"
)

// ParamType is the type of a parameter: one of a column's, or an interval.
type ParamType struct {
	schema.Type
	Interval bool
}

// Name returns the type's name in SQL.
func (t ParamType) Name() string {
	if t.Interval {
		return "INTERVAL"
	}
	return TypeName(t.Type)
}

// Field returns a field of the type.
func (t ParamType) Field(name string) arrow.Field {
	if t.Interval {
		return arrow.Field{Name: name, Type: arrow.FixedWidthTypes.MonthDayNanoInterval, Nullable: true}
	}
	return t.Type.Field(name)
}

// Signature is what DuckDB learns of a query by binding it. It stops at the first parameter whose type it cannot tell.
type Signature struct {
	Params map[string]ParamType // those that it could tell
	Schema *arrow.Schema        // nil if it stopped, or if the columns depend on the parameters' values
}

// Signature binds a query without values for its parameters, and does not run it.
func (c *Conn) Signature(text string) (Signature, error) {
	statement, err := c.prepareUnbound(text)
	if err != nil {
		return Signature{}, err
	}
	r := &Rows{conn: c, exact: c.ExactTypes, statement: statement}
	defer r.Close()
	s := Signature{Params: map[string]ParamType{}}
	for i := range api.NParams(statement) {
		if id := api.ParamType(statement, i+1); id != api.TypeInvalid && id != api.TypeAny && id != api.TypeSQLNull {
			column := resultColumnOf(api.ParamLogicalType(statement, i+1), true)
			s.Params[api.ParameterName(statement, i+1)] = ParamType{column.Type, id == api.TypeInterval}
		}
	}
	if names, known := r.describeStatement(); known {
		s.Schema = r.schemaOf(names)
	}
	return s, nil
}
