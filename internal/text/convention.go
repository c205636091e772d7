package text

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
)

// Conventions is a set of ways to write numbers and dates.
type Conventions uint8

// The conventions. A column keeps to one decimal mark and one date order.
const (
	Point      Conventions = 1 << iota // 1,234.5
	Comma                              // 1.234,5
	DayFirst                           // 31/01/2024
	MonthFirst                         // 01/31/2024
	YearFirst                          // 24/01/31; a date that starts with a year of four digits needs no convention

	Marks  = Point | Comma
	Orders = DayFirst | MonthFirst | YearFirst
)

// Contradictory reports whether ruling out these conventions leaves no decimal mark or no date order.
func (c Conventions) Contradictory() bool { return c&Marks == Marks || c&Orders == Orders }

// Ambiguity is a value that can be read only when more is known of how its column is written. Its class is Invalid.
type Ambiguity struct {
	// Among is Marks or Orders, or empty where a time zone is needed.
	Among Conventions
	// Open is set if the value has several readings, so that other values may settle it. Otherwise it has only
	// readings that are ruled out.
	Open bool
	// Usual is set if only Options.NoDefaults kept the value from being read with a decimal point.
	Usual bool

	text, problem string
}

func (d *Ambiguity) Error() string { return d.text + " " + d.problem }
func (d *Ambiguity) Unwrap() error { return fault.ErrInvalid }

func ambiguous(d Ambiguity, text []byte, format string, args ...any) error {
	d.text, d.problem = Quote(text), fmt.Sprintf(format, args...)
	return &d
}

// Quote quotes the start of a value for a message.
func Quote(text []byte) string {
	const maxBytes = 60
	if len(text) <= maxBytes {
		return strconv.Quote(string(text))
	}
	end := maxBytes
	for end > maxBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end]) + "…")
}
