package filter

import (
	"database/sql/driver"
	"encoding"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// argument is a Go value and the literal that it stands for. That can depend on the column: a UUID is text to
// a string column and bytes to a binary one.
type argument struct {
	value   any
	literal literal
}

// binding is one ? and what it stands for.
type binding struct {
	token     lex.Token
	arguments []argument
	bare      bool // an IN list that lacks its parentheses
}

// bind takes a ? and returns its value, or nothing after an error. In an IN list a slice stands for its elements.
func (p *parser) bind(list, bare bool) []operand {
	t := p.Next()
	if len(p.bindings) == len(p.params) {
		p.failAt(t, "no parameter is left for it; there are %d", len(p.params))
		return nil
	}
	value := p.params[len(p.bindings)]
	arguments := []argument{{value: value}}
	if r := reflect.ValueOf(value); list && isSequence(r) && !isBytes(r) {
		arguments = make([]argument, r.Len())
		for i := range arguments {
			arguments[i].value = r.Index(i).Interface()
		}
	}
	p.bindings = append(p.bindings, binding{t, arguments, bare})
	operands := make([]operand, len(arguments))
	for i := range arguments {
		a := &arguments[i]
		var err error
		if a.literal, err = literalOf(a.value, schema.Of(schema.JSON), 0); err != nil {
			p.failAt(t, "parameter %d: %w", len(p.bindings), err)
			return nil
		}
		operands[i] = operand{token: t, literal: a.literal, argument: a}
	}
	return operands
}

// inlined returns the filter with each ? replaced by its literals.
func (p *parser) inlined() string {
	var out strings.Builder
	at := 0
	for _, b := range p.bindings {
		literals := make([]string, len(b.arguments))
		for i, a := range b.arguments {
			literals[i] = a.literal.String()
		}
		written := strings.Join(literals, ", ")
		if b.bare {
			written = "(" + written + ")"
		}
		out.WriteString(p.text[at:b.token.At])
		if at = b.token.At; at > 0 && !strings.Contains(" (", p.text[at-1:at]) {
			out.WriteByte(' ')
		}
		out.WriteString(written)
		if at = b.token.At + 1; at < len(p.text) && !strings.Contains(" ,)", p.text[at:at+1]) {
			out.WriteByte(' ')
		}
	}
	return out.String() + p.text[at:]
}

func isSequence(r reflect.Value) bool { return r.Kind() == reflect.Slice || r.Kind() == reflect.Array }

func isBytes(r reflect.Value) bool { return isSequence(r) && r.Type().Elem().Kind() == reflect.Uint8 }

// literalOf reads a Go value as cast.Value does, but keeps what a column of type t could not hold.
func literalOf(value any, t schema.Type, depth int) (literal, error) {
	const mostIndirections = 16
	r := reflect.ValueOf(value)
	switch {
	case !r.IsValid() || r.Kind() == reflect.Pointer && r.IsNil():
		return literal{}, nil
	case depth > mostIndirections:
		return literal{}, fmt.Errorf("a %T refers to itself, or leads through too many pointers", value)
	case isBytes(r) && (t.Kind == schema.Binary || t.Kind == schema.UUID):
		return castLiteral(value, t)
	}
	if t.Kind == schema.Time {
		switch x := value.(type) {
		case time.Duration:
			return literal{timeOfDayLiteral, string(cast.AppendClock(nil, int64(x), arrow.Nanosecond))}, nil
		case time.Time, *time.Time, arrow.Time64:
			return castLiteral(x, t)
		}
	}
	switch x := value.(type) {
	case time.Time:
		return timeLiteral(x, t), nil
	case *time.Time:
		return timeLiteral(*x, t), nil
	case arrow.Date32:
		return literal{dateLiteral, string(text.AppendDate(nil, int64(x)))}, nil
	case arrow.Timestamp:
		return literal{timestampLiteral, string(text.AppendTimestamp(nil, int64(x)))}, nil
	case *big.Rat:
		if digits, finite := x.FloatPrec(); finite {
			return literal{numberLiteral, x.FloatString(digits)}, nil
		}
		return literal{}, fmt.Errorf("%s has no exact decimal form", x)
	case driver.Valuer:
		inner, err := x.Value()
		if err != nil {
			return literal{}, err
		}
		return literalOf(inner, t, depth+1)
	}
	marshaler, hasText := value.(encoding.TextMarshaler)
	switch {
	case r.CanInt():
		return literal{numberLiteral, strconv.FormatInt(r.Int(), 10)}, nil
	case r.CanUint():
		return literal{numberLiteral, strconv.FormatUint(r.Uint(), 10)}, nil
	case r.CanFloat():
		return floatLiteral(r.Float(), r.Type().Bits(), t), nil
	case r.Kind() == reflect.Bool:
		return literal{boolLiteral, strconv.FormatBool(r.Bool())}, nil
	case r.Kind() == reflect.String:
		return literal{stringLiteral, r.String()}, nil
	case hasText && t.Kind != schema.JSON:
		content, err := marshaler.MarshalText()
		return literal{stringLiteral, string(content)}, err
	case r.Kind() == reflect.Pointer && !hasText:
		return literalOf(r.Elem().Interface(), t, depth+1)
	case isBytes(r) && !hasText:
		return castLiteral(value, schema.Of(schema.Binary))
	default:
		return castLiteral(value, t)
	}
}

func floatLiteral(x float64, bits int, t schema.Type) literal {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0): // as a string, since a column may be called nan
		return literal{stringLiteral, strconv.FormatFloat(x, 'g', -1, 64)}
	case x == math.Trunc(x) && !t.IsFloat():
		return literal{numberLiteral, strconv.FormatFloat(x, 'f', 0, 64)}
	case t.IsFloat():
		bits = 64
	}
	return literal{numberLiteral, strconv.FormatFloat(x, 'g', -1, bits)}
}

func timeLiteral(at time.Time, t schema.Type) literal {
	const layout = "-01-02T15:04:05.999999999"
	if hour, minute, second := at.Clock(); t.Kind == schema.Date && hour+minute+second+at.Nanosecond() == 0 {
		at = time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, time.UTC)
	}
	at = at.UTC()
	year := fmt.Sprintf("%04d", at.Year())
	if at.Year() < 0 || at.Year() > 9999 {
		year = fmt.Sprintf("%+05d", at.Year())
	}
	return literal{instantLiteral, year + at.Format(layout) + "Z"}
}

func castLiteral(value any, t schema.Type) (literal, error) {
	v := column.Get(t)
	defer v.Free()
	err := cast.Value(v, value, true)
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		err = bad.Err
	}
	switch {
	case err != nil || v.IsNull(0):
		return literal{}, err
	case t.Kind == schema.Binary:
		return literal{bytesLiteral, string(v.Bytes(0))}, nil
	default:
		return literal{stringLiteral, string(text.Append(nil, v, 0))}, nil
	}
}
