package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/text"
)

// advise adds to a doubt the option that settles it.
func advise(err error) error {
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

// withNullAdvice mentions --null where a value that was refused may mean that there is none.
func withNullAdvice(err error, value []byte) error {
	if value = bytes.TrimSpace(value); len(value) < 8 && slices.Contains(nullWords, string(bytes.ToLower(value))) {
		return fmt.Errorf("%w; if it means NULL, give --null '%s'", err, value)
	}
	return err
}
