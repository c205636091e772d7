package target

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// WithOptionAdvice adds to a text.Ambiguity the flag that resolves it. It returns any other error as it is.
func WithOptionAdvice(err error) error {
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

var nullWords = []string{"null", "nil", "none", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "<na>", `\n`, "-", "?", "."}

// WithValueAdvice adds a way out for a value that was refused as type t, where its likely meaning suggests one.
func WithValueAdvice(err error, value []byte, t schema.Type) error {
	value = bytes.TrimSpace(value)
	_, isNumber := text.PlainFloat[float64](value, '.')
	switch {
	case len(value) < 8 && slices.Contains(nullWords, string(bytes.ToLower(value))):
		return fmt.Errorf("%w; if it means NULL, give --null '%s'", err, value)
	case isNumber && (t.Kind == schema.Date || t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ) && !errors.As(err, new(*text.Ambiguity)):
		return fmt.Errorf("%w; a count of days or seconds has no known start or unit, so write it as a date such as 2024-03-01", err)
	}
	return err
}
