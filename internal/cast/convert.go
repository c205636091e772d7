package cast

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// Column is Schema.Convert, and converts the column's default too.
func Column(s *schema.Schema, name string, to schema.Type) (*schema.Schema, error) {
	next, err := s.Convert(name, to)
	if err != nil {
		return nil, err
	}
	for _, step := range next.After(s) {
		if c := next.ByID(step.Column); step.Default.Set {
			v, err := Lossless(text.DefaultValue(step.Default, step.From), c.Type)
			if err != nil {
				return nil, fault.Invalidf("the default of %w", Misfit{c.Name, c.Type, err})
			}
			return next, text.SetDefault(c, v)
		}
	}
	return next, nil
}

// Misfit is a value that a converted column cannot hold. It is of class fault.ErrInvalid.
type Misfit struct {
	Column string
	To     schema.Type
	Cause  error
}

func (m Misfit) Error() string {
	return fmt.Sprintf("column %q does not fit the type %s: %v", m.Column, m.To, m.Cause)
}

func (Misfit) Unwrap() error { return fault.ErrInvalid }

// Through appends values of the named column to dst, after some of its conversions. read appends them, to a vector of the type
// before the first. A value that does not fit is a Misfit.
func Through(dst *column.Vector, name string, steps schema.Conversions, read func(*column.Vector) error) error {
	if len(steps) == 0 {
		return read(dst)
	}
	stored := column.Get(steps[0].From)
	defer stored.Free()
	if err := read(stored); err != nil {
		return err
	}
	v := stored
	for _, step := range steps {
		if v.Type != step.From { // it was widened in between, or its fields were altered
			wider := column.New(step.From)
			wider.AppendConverted(v)
			v = wider
		}
		var err error
		if v, err = Lossless(v, step.To); err != nil {
			return Misfit{name, step.To, err}
		}
	}
	dst.AppendConverted(v)
	return nil
}

// Given is the read of Through for values that are in memory.
func Given(values *column.Vector) func(*column.Vector) error {
	return func(dst *column.Vector) error {
		dst.AppendConverted(values)
		return nil
	}
}

// Lossless is Vector for stored values, of which nothing may be lost: no digit is rounded or cut, and text such as 00501 does
// not become a number. The error names one value.
func Lossless(v *column.Vector, to schema.Type) (*column.Vector, error) {
	v = unquoteFor(v, to)
	out, err := Vector(v, to, true)
	if unknown, ok := errors.AsType[*text.UnknownField](err); ok {
		return nil, fmt.Errorf("the field %q has a value, and the new type lacks it", unknown.Name)
	}
	if bad, ok := errors.AsType[*fault.Row](err); ok && v.Type.Width() > 0 {
		return nil, lost(v, bad.Row)
	} else if ok {
		return nil, bad.Err
	}
	if err == nil {
		err = checkKept(v, out)
	}
	return out, err
}

// unquoteFor returns v with text in the place of the JSON, at any depth, that is to become a date, a UUID or the like.
func unquoteFor(v *column.Vector, to schema.Type) *column.Vector {
	if v.Type.Kind == schema.JSON && to.Width() > 0 {
		return unquoted(v)
	} else if v.Type.Kind != to.Kind || !v.Type.IsNested() {
		return v
	}
	out, fields := *v, slices.Clone(v.Type.Fields())
	out.Children = slices.Clone(v.Children)
	for i, f := range fields {
		if at := to.FindField(f.Name); at >= 0 {
			out.Children[i] = unquoteFor(v.Children[i], to.Fields()[at].Type)
			fields[i].Type = out.Children[i].Type
		}
	}
	out.Type, _ = schema.NestedOf(to.Kind, fields) // a string may stand wherever JSON does
	return &out
}

// unquoted returns JSON values as text, in which a string has no quotes.
func unquoted(v *column.Vector) *column.Vector {
	out := column.New(schema.Of(schema.String))
	for row := range v.Len {
		if value := v.Bytes(row); v.IsNull(row) || string(value) == "null" {
			out.AppendNulls(1)
		} else {
			out.AppendBytes(bytes.TrimSuffix(bytes.TrimPrefix(value, []byte(`"`)), []byte(`"`)))
		}
	}
	return out
}

func lost(v *column.Vector, row int) error {
	return fmt.Errorf("the value %.80s would not stay as it is", text.AppendJSON(nil, v, row))
}

// checkKept refuses what Vector lets pass in making out of v.
func checkKept(v, out *column.Vector) error {
	if !out.Type.IsNested() {
		for row := 0; out.Type.IsNumber() && row < v.Len; row++ {
			if !v.IsNull(row) && !out.IsNull(row) && !keepsNumber(v, out, row) {
				return lost(v, row)
			}
		}
		return nil
	}
	if v.Type.Kind != out.Type.Kind {
		spelled, err := Vector(v, withNumbersAsText(out.Type), true)
		if err != nil {
			return err
		}
		v = spelled
	}
	for i, f := range v.Type.Fields() {
		if at := out.Type.FindField(f.Name); at >= 0 {
			if err := checkKept(v.Children[i], out.Children[at]); err != nil {
				return err
			}
		}
	}
	return nil
}

func withNumbersAsText(t schema.Type) schema.Type {
	return t.MapFields(func(f schema.Field) schema.Field {
		switch {
		case !f.Type.IsNumber():
			f.Type = withNumbersAsText(f.Type)
		case t.Kind == schema.Map && f.Name == schema.KeyName:
			f.Type = schema.Of(schema.String)
		default:
			f.Type = schema.Of(schema.JSON)
		}
		return f
	})
}

// keepsNumber reports whether a number of out still says what its row of v did.
func keepsNumber(v, out *column.Vector, row int) bool {
	var spelled []byte
	switch {
	case v.Type.IsFloat() && out.Type.IsFloat():
		return v.Float(row) == out.Float(row) || math.IsNaN(v.Float(row))
	case v.Type.Kind == schema.Decimal && v.Type.Scale > 0 && out.Type.IsFloat():
		spelled = text.Append(nil, v, row)
	case v.Type.Width() == 0 && !v.Type.IsNested():
		spelled = bytes.Trim(v.Bytes(row), ` "`)
	default:
		return true
	}
	if digits := bytes.TrimLeft(spelled, "+-"); len(digits) > 1 && digits[0] == '0' && digits[1]-'0' <= 9 {
		return false
	}
	if !out.Type.IsFloat() {
		return true
	}
	number, err := new(text.Parser).Number(spelled, out.Type)
	if err != nil { // a word, such as NaN
		return true
	}
	was, is := text.DigitsOf(number), text.DigitsOf(strconv.AppendFloat(nil, out.Float(row), 'e', -1, 8*out.Type.Width()))
	return was.Exponent == is.Exponent && was.Whole+was.Fraction == is.Whole+is.Fraction
}

// Fitting returns v as type to, with NULL for each value that Vector refuses. Neither type is nested.
func Fitting(v *column.Vector, to schema.Type) *column.Vector {
	if isNumber(v.Type) && isNumber(to) {
		out, _ := convertNumber(v, to)
		return out
	}
	if out, err := Vector(v, to, true); err == nil {
		return out
	}
	out, one := column.New(to), column.New(v.Type)
	for row := range v.Len {
		one.Reset(v.Type)
		one.AppendRange(v, row, row+1)
		if value, err := Vector(one, to, true); err == nil {
			out.AppendRange(value, 0, 1)
		} else {
			out.AppendNulls(1)
		}
	}
	return out
}
