package schema

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
)

// Transform rounds a date or a timestamp down to the start of a period, in UTC. The numbers are stored.
type Transform uint8

// The transforms.
const (
	Identity Transform = iota // leaves a value of any type as it is
	Hour
	Day
	Month
	Year
)

var transformNames = [...]string{Identity: "identity", Hour: "hour", Day: "day", Month: "month", Year: "year"}

// String returns the transform's name, which is also Iceberg's.
func (t Transform) String() string { return transformNames[t] }

// ParseTransform reads hour, day, month or year, in any case.
func ParseTransform(name string) (Transform, error) {
	if at := slices.Index(transformNames[:], strings.ToLower(name)); at > 0 {
		return Transform(at), nil
	}
	return Identity, fault.Invalidf("%.40q is not a period; use hour, day, month or year", name)
}

// Check refuses a column that the transform does not fit.
func (t Transform) Check(c *Column) error {
	switch {
	case t != Identity && !c.Type.IsTime():
		return fault.Invalidf("%s takes a date or a timestamp, and column %q is a %s", t, c.Name, c.Type)
	case t == Hour && c.Type.Kind == Date:
		return fault.Invalidf("column %q is a date, which has no hour; use day, month or year", c.Name)
	}
	return nil
}

// Of spells the transform of a column, as in day(ts).
func (t Transform) Of(column string) string {
	if t == Identity {
		return column
	}
	return t.String() + "(" + column + ")"
}

// CutTransform reads a column's name, or a transform of one such as day(ts) or day("a b"). Text that is the name of a column
// always means that column. It does not check that the column inside a transform exists.
func CutTransform(text string, isColumn func(string) bool) (column string, t Transform, err error) {
	name, rest, opened := strings.Cut(text, "(")
	column, closed := strings.CutSuffix(rest, ")")
	if !opened || !closed || isColumn(text) {
		return text, Identity, nil
	}
	if !isColumn(column) {
		column = unquote(strings.TrimSpace(column))
	}
	t, err = ParseTransform(strings.TrimSpace(name))
	return column, t, err
}

// Spell returns the text that CutTransform reads as the transform of a column.
func (t Transform) Spell(column string, isColumn func(string) bool) string {
	if t != Identity && isColumn(t.Of(column)) {
		column = lex.QuoteName(column)
	}
	return t.Of(column)
}

const (
	microsPerHour = int64(time.Hour / time.Microsecond)
	secondsPerDay = 24 * 60 * 60
)

// Bounds returns the first and the last value of the period that holds x, which is of a kind that the transform fits: days or
// microseconds since 1970. Each infinity is a period of its own.
func (t Transform) Bounds(k Kind, x int64) (first, last int64) {
	tick, infinity := 24*microsPerHour, int64(math.MaxInt64) // tick is the unit that the period is counted in
	if k == Date {
		tick, infinity = 1, math.MaxInt32
	} else if t == Hour {
		tick = microsPerHour
	}
	if t == Identity || x >= infinity || x <= -infinity {
		return x, x
	}
	from := floorDivide(x, tick)
	to := from + 1
	if t >= Month {
		year, month, _ := time.Unix(from*secondsPerDay, 0).UTC().Date()
		months := time.Month(1)
		if t == Year {
			month, months = time.January, 12
		}
		from, to = dayOf(year, month), dayOf(year, month+months)
	}
	first, last = 1-infinity, infinity-1 // where the type ends within the period
	if from >= first/tick {
		first = from * tick
	}
	if to <= last/tick {
		last = to*tick - 1
	}
	return first, last
}

// Ordinal returns how many periods after 1970 began the one that holds x begins.
func (t Transform) Ordinal(k Kind, x int64) int64 {
	if t == Hour {
		return floorDivide(x, microsPerHour)
	}
	if k != Date {
		x = floorDivide(x, 24*microsPerHour)
	}
	switch year, month, _ := time.Unix(x*secondsPerDay, 0).UTC().Date(); t {
	case Month:
		return int64(year-1970)*12 + int64(month-time.January)
	case Year:
		return int64(year - 1970)
	default:
		return x
	}
}

func dayOf(year int, month time.Month) int64 {
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func floorDivide(x, by int64) int64 {
	if x%by < 0 {
		return x/by - 1
	}
	return x / by
}
