package pushdown

import (
	"slices"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// unit is what a time is rounded down to: a number of months, or else a length of time.
type unit struct {
	months int
	length time.Duration
}

// units has those of date_trunc. Go counts time from a Monday, which is where DuckDB's weeks begin.
var units = map[string]unit{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1}, "week": {length: 7 * 24 * time.Hour},
	"day": {length: 24 * time.Hour}, "hour": {length: time.Hour}, "minute": {length: time.Minute}, "second": {length: time.Second},
}

// timeKinds has the types of time by their names in a cast.
var timeKinds = map[string]schema.Kind{
	"date": schema.Date, "timestamp": schema.Timestamp, "datetime": schema.Timestamp,
	"timestamptz": schema.TimestampTZ, "timestamp with time zone": schema.TimestampTZ,
}

// ceiling returns the first whole unit that is not before a time.
func (u unit) ceiling(at time.Time) time.Time {
	before := at.Add(-time.Microsecond)
	if u.months == 0 {
		return before.Truncate(u.length).Add(u.length)
	}
	return time.Date(before.Year(), time.Month(((int(before.Month())-1)/u.months+1)*u.months+1), 1, 0, 0, 0, 0, time.UTC)
}

// value returns an expression as a field, if it is a column or a struct's field, perhaps cast to another type of time or
// rounded down. Otherwise it returns nil.
func (t *tracer) value(s *scope, n node) *field {
	if whole, part, ok := extraction(n); ok {
		return t.value(s, whole).within([]string{part.name})
	}
	name, arguments := n.name("function_name"), n.arguments()
	switch class := n.text("class"); {
	case class == "COLUMN_REF":
		if item := s.aliased(n); item != nil {
			return t.value(&scope{fields: s.fields, items: s.items}, item)
		}
		return s.column(n)
	case class == "CAST":
		kind, ok := timeKinds[n.child("type_expr").name("type_name")]
		if f := t.timeValue(s, n.child("child")); f != nil && ok && n.child("type_expr")["children"] == nil {
			if kind == schema.Date {
				f.floor(units["day"], false)
			}
			f.t = schema.Of(kind)
			return f
		}
	case class != "FUNCTION":
	case len(arguments) == 1 && name == "year":
		return t.timeValue(s, arguments[0]).floor(units["year"], true)
	case len(arguments) == 2:
		part, _ := t.constant(arguments[0]).(string)
		u, ok := units[strings.TrimSuffix(syntax.Fold(part), "s")]
		if year := u == units["year"] && (name == "date_part" || name == "datepart"); year || ok && (name == "date_trunc" || name == "datetrunc") {
			return t.timeValue(s, arguments[1]).floor(u, year)
		}
	}
	return nil
}

// timeValue returns a copy of an expression's field for a function to be applied to, or nil if it is no time.
func (t *tracer) timeValue(s *scope, n node) *field {
	f := t.value(s, n).as("")
	if kind := f.t.Kind; len(f.origins) == 0 || kind != schema.Date && kind != schema.Timestamp && kind != schema.TimestampTZ {
		return nil
	}
	for i := range f.origins {
		f.origins[i].nullable = true // as is the year of infinity, and a TRY_CAST that fails
	}
	return f
}

// floor rounds a field, which may be nil, down to a unit, and perhaps turns it into the number of its year.
func (f *field) floor(u unit, year bool) *field {
	if f == nil {
		return nil
	}
	for i := range f.origins {
		o := &f.origins[i]
		o.floors, o.year = append(slices.Clip(o.floors), u), year
	}
	if year {
		f.t = schema.Of(schema.Int64)
	}
	return f
}

// compareRounded turns a comparison of a rounded time into a range of the column: a time that is rounded down is at
// least x just when it is at least x rounded up.
func compareRounded(o origin, op operator, value any) Filter {
	at, ok := value.(time.Time)
	if year, isNumber := value.(int64); isNumber && year >= 1 && year <= 9999 {
		at, ok = time.Date(int(year), 1, 1, 0, 0, 0, 0, time.UTC), true
	}
	if !ok || op == less|greater {
		return Filter{}
	}
	bound := func(test string, beyond bool) Filter {
		limit := at
		if beyond {
			limit = limit.Add(time.Microsecond)
		}
		for _, u := range slices.Backward(o.floors) {
			limit = u.ceiling(limit)
		}
		if limit.Year() > 9999 {
			return Filter{}
		}
		return o.predicate(test, limit)
	}
	var bounds []Filter
	if op&less == 0 {
		bounds = append(bounds, bound(">= ?", op == greater))
	}
	if op&greater == 0 {
		bounds = append(bounds, bound("< ?", op != less))
	}
	f := And(bounds...)
	if o.year { // to DuckDB the year of a timestamptz in 44 BC is 44
		f = or(f, o.predicate("< ?", time.Time{}))
	}
	return f
}
