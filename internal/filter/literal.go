package filter

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

type literalKind uint8

const (
	nullLiteral literalKind = iota
	boolLiteral
	numberLiteral
	stringLiteral // read as the type that it is compared with
	bytesLiteral
	timeOfDayLiteral
	uuidLiteral
	dateLiteral
	timestampLiteral
	instantLiteral
)

// literal is a value as it was written. It stays text until it meets a column, so nothing is rounded.
type literal struct {
	kind literalKind
	text string
}

func (l literal) isTime() bool { return l.kind >= dateLiteral }

// String returns the literal in the syntax of a filter.
func (l literal) String() string {
	switch l.kind {
	case nullLiteral:
		return "NULL"
	case boolLiteral, numberLiteral:
		return l.text
	case bytesLiteral:
		return "X'" + hex.EncodeToString([]byte(l.text)) + "'"
	}
	prefix := [...]string{timeOfDayLiteral: "TIME ", uuidLiteral: "UUID ", dateLiteral: "DATE ", timestampLiteral: "TIMESTAMP ", instantLiteral: "TIMESTAMPTZ "}[l.kind]
	return prefix + lex.QuoteString(l.text)
}

// span places a literal that is not NULL among the values of a type.
func (l literal) span(t schema.Type) (span, error) {
	isString := l.kind == stringLiteral
	switch categoryOf(t) {
	case booleans:
		if value, ok := text.Bool([]byte(l.text)); !ok || l.kind == bytesLiteral {
			return span{}, errors.New("compare it with TRUE or FALSE")
		} else if value {
			return spanOf(t, "\x01"), nil
		}
		return spanOf(t, "\x00"), nil
	case numbers:
		if s, ok := numberSpan(t, strings.TrimSpace(l.text)); ok && (isString || l.kind == numberLiteral) {
			return s, nil
		}
		return span{}, errors.New("compare it with a number")
	case times:
		if !isString && !l.isTime() {
			return span{}, errors.New("compare it with a date or time in single quotes, such as '2024-03-01'")
		}
		return l.timeSpan(t)
	case timesOfDay:
		if !isString && l.kind != timeOfDayLiteral {
			return span{}, errors.New("compare it with a time of day in single quotes, such as '14:05'")
		}
		floor, exact, err := l.micros(schema.Time)
		return integerSpan(floor, exact), err
	case uuids:
		if l.kind == bytesLiteral && len(l.text) == t.Width() {
			return spanOf(t, l.text), nil
		}
		if value, ok := text.UUID([]byte(strings.TrimSpace(l.text))); ok && (isString || l.kind == uuidLiteral) {
			return spanOf(t, string(column.AppendUUID(nil, value))), nil
		}
		return span{}, errors.New("compare it with a UUID in single quotes")
	}
	switch {
	case !isString && l.kind != bytesLiteral:
		return span{}, errors.New("compare it with a string in single quotes")
	case !isString || t.Kind == schema.String:
		return spanOf(t, l.text), nil
	}
	v, err := l.parse(t.Kind, true)
	defer v.Free()
	switch {
	case err == nil:
		return spanOf(t, string(v.Bytes(0))), nil
	case t.Kind == schema.JSON: // equal to no value, but still a bound
		return spanOf(t, l.text), nil
	default:
		return span{}, err
	}
}

// parse reads the literal as a written value is read. The caller frees the vector.
func (l literal) parse(k schema.Kind, exact bool) (*column.Vector, error) {
	v := column.Get(schema.Of(k))
	return v, text.Parse(v, []byte(l.text), text.Options{Exact: exact})
}

func (l literal) integer(k schema.Kind, exact bool) (int64, error) {
	v, err := l.parse(k, exact)
	defer v.Free()
	if err != nil {
		return 0, err
	}
	return v.Int(0), nil
}

func (l literal) timeSpan(t schema.Type) (span, error) {
	if t.Kind != schema.Date {
		floor, exact, err := l.micros(t.Kind)
		return integerSpan(floor, exact), err
	}
	if day, err := l.integer(schema.Date, true); err == nil {
		return integerSpan(day, true), nil
	}
	floor, exact, err := l.micros(schema.TimestampTZ)
	day, rest := floorDivide(floor, microsPerDay)
	return integerSpan(day, exact && rest == 0), err
}

// micros returns the last microsecond at or before a time, and whether that is the time itself. A string is
// read as the given kind.
func (l literal) micros(k schema.Kind) (floor int64, exact bool, err error) {
	switch l.kind {
	case dateLiteral:
		if _, err := l.integer(schema.Date, true); err != nil {
			return 0, false, err
		}
		k = schema.Timestamp
	case timestampLiteral:
		k = schema.Timestamp
	case instantLiteral:
		k = schema.TimestampTZ
	}
	if floor, err = l.integer(k, true); err == nil {
		return floor, true, nil
	}
	floor, err = l.integer(k, false)
	return floor, false, err
}

// namedType returns a type that holds a literal whose type was named, as in DATE '2024-03-01', or else the zero Type.
func (l literal) namedType() schema.Type {
	switch {
	case l.isTime():
		return schema.Of(schema.TimestampTZ)
	case l.kind == timeOfDayLiteral:
		return schema.Of(schema.Time)
	case l.kind == uuidLiteral:
		return schema.Of(schema.UUID)
	}
	return schema.Type{}
}

// compare orders two literals that are not NULL.
func (l literal) compare(m literal) (int, error) {
	switch t := cmp.Or(l.namedType(), m.namedType()); {
	case l.kind == m.kind && !t.Valid() && l.kind != numberLiteral:
		return strings.Compare(l.text, m.text), nil
	case l.kind == numberLiteral || m.kind == numberLiteral:
		a, aok := parseNumber(l.text)
		if b, bok := parseNumber(m.text); aok && bok {
			return a.compare(b), nil
		}
	case t.Valid():
		a, aerr := l.span(t)
		if b, berr := m.span(t); aerr == nil && berr == nil {
			return cmp.Or(strings.Compare(a.from, b.from), strings.Compare(a.to, b.to)), nil
		}
	}
	return 0, fmt.Errorf("it cannot be compared with %s", excerpt(l.String()))
}
