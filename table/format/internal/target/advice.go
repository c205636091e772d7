package target

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// WithOptionAdvice adds to a doubt the option that settles it.
func WithOptionAdvice(err error) error {
	var doubt *text.Doubt
	switch {
	case !errors.As(err, &doubt):
		return err
	case doubt.Among == text.Marks && doubt.Open:
		return fmt.Errorf("%w; give the decimal mark with --decimal . or --decimal ,", err)
	case doubt.Among == text.Marks:
		return fmt.Errorf("%w; correct it, or give the decimal mark with --decimal", err)
	case doubt.Among == text.Orders && doubt.Open:
		return fmt.Errorf("%w; say which with --date-order dmy, mdy or ymd", err)
	case doubt.Among == text.Orders:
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
	case isNumber && (t.Kind == schema.Date || t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ) && !errors.As(err, new(*text.Doubt)):
		return fmt.Errorf("%w; a count of days or seconds has no known start or unit, so write it as a date such as 2024-03-01", err)
	}
	return err
}
