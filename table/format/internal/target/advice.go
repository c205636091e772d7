package target

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// WithOptionAdvice adds to a text.Ambiguity the flag that resolves it. It returns any other error as it is.
func WithOptionAdvice(err error) error {
	if inside, ok := err.(*fault.Inside); ok { //nolint:errorlint // a wrapped one has its path in the message already
		return &fault.Inside{Path: inside.Path, Err: WithOptionAdvice(inside.Err)}
	}
	var ambiguity *text.Ambiguity
	switch {
	case !errors.As(err, &ambiguity):
		return err
	case ambiguity.Among == text.Marks && ambiguity.Open:
		return fmt.Errorf("%w; give the decimal mark with --decimal . or --decimal ,", err)
	case ambiguity.Among == text.Marks:
		return fmt.Errorf("%w; correct it, or give the decimal mark with --decimal", err)
	case ambiguity.Among == text.Orders && ambiguity.Open:
		return fmt.Errorf("%w; say which with --date-order dmy, mdy or ymd", err)
	case ambiguity.Among == text.Orders:
		return fmt.Errorf("%w; correct it, or give the order with --date-order", err)
	default:
		return fmt.Errorf("%w; name the zone with --time-zone, as in --time-zone UTC", err)
	}
}

var nullWords = []string{"null", "nil", "none", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "<na>", "-", "?", "."}

// WithValueAdvice adds a way out for a value that was refused as type t, where its likely meaning suggests one.
func WithValueAdvice(err error, value []byte, t schema.Type) error {
	value = bytes.TrimSpace(value)
	_, isNumber := text.PlainFloat[float64](value, '.')
	switch {
	case string(value) == `\N`:
		return fmt.Errorf(`%w; if MySQL or PostgreSQL exported the file, give --escape backslash, or else --null '\N'`, err)
	case t.Width() == 0 && t.Kind != schema.Binary && !utf8.Valid(value):
		return fmt.Errorf("%w; name the file's encoding with --encoding", err)
	case len(value) < 8 && slices.Contains(nullWords, string(bytes.ToLower(value))):
		return fmt.Errorf("%w; if it means NULL, give --null '%s'", err, value)
	case isNumber && t.IsTime() && !errors.As(err, new(*text.Ambiguity)):
		return WithUnitAdvice(err)
	case isNumber && t.Kind == schema.Time:
		return fmt.Errorf("%w; give the unit of a count since midnight with --time-unit s, ms, us or ns", err)
	}
	return err
}

// WithUnitAdvice adds a way out for a number that was refused as a date or time.
func WithUnitAdvice(err error) error {
	return fmt.Errorf("%w; give the unit of a count since 1970 with --time-unit s, ms, us or ns, or write a count of days as a date", err)
}

// withFieldAdvice words a text.UnknownField as an unknown column is worded. It returns any other error as it is.
func withFieldAdvice(err error) error {
	unknown, ok := errors.AsType[*text.UnknownField](err)
	if !ok {
		return err
	}
	name := fmt.Sprintf("%.255s", unknown.Name)
	path := text.FieldStep(name)
	if inside, ok := errors.AsType[*fault.Inside](err); ok {
		path = inside.Path + path
	}
	return fault.Within(path, fault.Invalidf("the struct has no field %q%s", name, adviceOnUnknown(name, unknown.Struct.FieldNames())))
}

func adviceOnUnknown(name string, known []string) string {
	const flags = "--evolve adds it, and --ignore-unknown leaves it out"
	if nearest := fault.Suggest(name, known); nearest != "" {
		return nearest + " (if not, " + flags + ")"
	}
	return "; " + flags
}
