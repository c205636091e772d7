package cast

import (
	"slices"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// Vector checks v's values and returns them as type to. The result may be v, or share its memory. If exact,
// a string with digits finer than a microsecond is refused.
func Vector(v *column.Vector, to schema.Type, exact bool) (*column.Vector, error) {
	from := v.Type
	var out *column.Vector
	bad := -1
	switch {
	case from.IsNested() && from == to:
		return v, nil
	case from.IsNested():
		return Array(v.View(from.Arrow()), to, exact)
	case from.Width() == 0 && (to.Kind == schema.String || to.Kind == schema.Binary):
		return retyped(v, to), checkBytes(v, to.Kind == schema.String)
	case from.Kind == schema.Binary && to.Kind == schema.UUID:
		return UUIDs(v)
	case from.Kind == schema.UUID && to.Kind == schema.Binary:
		return build(vectorRows{v}, to.Kind, func(dst []byte, i int) []byte { return column.AppendOrdered(dst, v, i) })
	case from.Width() == 0:
		return parse(v, to, exact)
	case to.Kind == schema.String:
		return build(vectorRows{v}, to.Kind, func(dst []byte, i int) []byte { return text.Append(dst, v, i) })
	case to.Kind == schema.JSON:
		return build(vectorRows{v}, to.Kind, func(dst []byte, i int) []byte { return text.AppendJSON(dst, v, i) })
	case from == to && to.Kind != schema.Decimal:
		return v, nil
	case isNumber(from) && isNumber(to):
		out, bad = convertNumber(v, to)
	case from.IsTime() && to.IsTime():
		out, bad = convertTime(v, to)
	default:
		for i := range v.Len {
			if !v.IsNull(i) {
				return nil, refuse(i, "%s is %s, which cannot become %s; convert it first", text.Append(nil, v, i), text.WithArticle(from), text.WithArticle(to))
			}
		}
		out = column.New(to)
		out.AppendNulls(v.Len)
	}
	if bad >= 0 {
		return nil, refuse(bad, "%s does not fit %s without loss", text.Append(nil, v, bad), text.WithArticle(to))
	}
	return out, nil
}

func retyped(v *column.Vector, to schema.Type) *column.Vector {
	if v.Type == to {
		return v
	}
	shared := *v
	shared.Type = to
	return &shared
}

// mapRows returns a vector of type to with v's NULLs and the given values, and -1. If value refuses rows
// that are not NULL, it makes them NULL and returns the first.
func mapRows[T column.Fixed](v *column.Vector, to schema.Type, value func(row int) (T, bool)) (*column.Vector, int) {
	out := column.New(to)
	out.Extend(v.Len, 0)
	out.Valid = slices.Clone(v.Valid)
	values, bad := column.Values[T](out), -1
	for i := range values {
		var ok bool
		if values[i], ok = value(i); !ok && !v.IsNull(i) {
			out.SetNull(i)
			if bad < 0 {
				bad = i
			}
		}
	}
	return out, bad
}

func parse(v *column.Vector, to schema.Type, exact bool) (*column.Vector, error) {
	out := column.New(to)
	out.Reserve(v.Len, len(v.Data)-int(v.Offsets[0]))
	for i := range v.Len {
		if v.IsNull(i) {
			out.AppendNulls(1)
		} else if err := text.Parse(out, v.Bytes(i), text.Options{Exact: exact}); err != nil {
			return nil, &fault.Row{Row: i, Err: err}
		}
	}
	return out, nil
}

// checkBytes checks the size of each value and, if asked, that it is UTF-8.
func checkBytes(v *column.Vector, isText bool) error {
	if len(v.Data)-int(v.Offsets[0]) <= limit.ValueBytes && (!isText || allUTF8(v)) {
		return nil
	}
	for i := range v.Len {
		switch value := v.Bytes(i); {
		case v.IsNull(i):
		case len(value) > limit.ValueBytes:
			return refuse(i, "a value of %d bytes is over the limit of %d MiB", len(value), limit.ValueBytes>>20)
		case isText && !utf8.Valid(value):
			return refuse(i, "%.40q is not UTF-8; convert it, or use a binary column", value)
		}
	}
	return nil
}

// allUTF8 checks all values at once: each is UTF-8 if their concatenation is, and none starts mid-character.
func allUTF8(v *column.Vector) bool {
	all := v.Data[v.Offsets[0]:]
	if text.IsASCII(all) {
		return true
	}
	for _, start := range v.Offsets {
		if int(start) < len(v.Data) && !utf8.RuneStart(v.Data[start]) {
			return false
		}
	}
	return utf8.Valid(all)
}
