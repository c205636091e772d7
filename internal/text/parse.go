package text

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// Options says how to read text.
type Options struct {
	// Exact refuses the digits of a time that are finer than a microsecond, which are otherwise cut.
	Exact bool
	// Zone is that of a timestamptz written without one, and the one whose clock a timestamp written with
	// one is set to.
	Zone *time.Location
	// Unit, unless it is 0, is what a number counts since 1970 where a date or time is read. It is a power of ten.
	Unit time.Duration
	// RuledOut holds the conventions that the text is known not to follow.
	RuledOut Conventions
	// NoDefaults makes an Ambiguity of what is otherwise assumed: that 1.234 has a decimal point, that the integer 1,234
	// has none, and that a nil Zone is UTC.
	NoDefaults bool
}

// Parse appends the value that text spells to dst. Its errors are of class Invalid, and leave dst as it was.
func Parse(dst *column.Vector, text []byte, o Options) error {
	p := Parser{Options: o}
	return p.Parse(dst, text)
}

// Parser reads the values of one column, adding to RuledOut the conventions that each one contradicts.
type Parser struct {
	Options
	// LeaveOut, if set, has fields that their struct lacks passed over, and is given the path of each, such as ".geo.alt".
	LeaveOut func(path []byte)

	scratch []byte
}

// Parse is like the function Parse, but also learns from the value.
func (p *Parser) Parse(dst *column.Vector, text []byte) error {
	switch dst.Type.Kind {
	case schema.String:
		if !utf8.Valid(text) {
			return fault.Invalidf("%s is not UTF-8", Quote(text))
		}
		return appendBytes(dst, text)
	case schema.JSON:
		return p.parseJSON(dst, text)
	case schema.List, schema.Struct, schema.Map:
		return p.parseNested(dst, text)
	}
	text = bytes.TrimSpace(text)
	switch dst.Type.Kind {
	case schema.Bool:
		value, ok := Bool(text)
		if !ok {
			return isNot(text, dst.Type)
		}
		column.Append(dst, value)
		return nil
	case schema.Int32, schema.Int64:
		return p.parseInt(dst, text)
	case schema.Float32, schema.Float64:
		return p.parseFloat(dst, text)
	case schema.Decimal:
		return p.parseDecimal(dst, text)
	case schema.Binary:
		return p.parseBinary(dst, text)
	case schema.UUID:
		value, ok := UUID(text)
		if !ok {
			return isNot(text, dst.Type)
		}
		column.Append(dst, value)
		return nil
	case schema.Time:
		return p.parseTimeOfDay(dst, text)
	default:
		return p.parseTime(dst, text)
	}
}

// Bool reads the usual spellings of true and false, in any case.
func Bool(text []byte) (value, ok bool) {
	var lower [len("verdadero")]byte
	if len(text) > len(lower) {
		return false, false
	}
	for i, c := range text {
		lower[i] = c
		if c-'A' < 26 {
			lower[i] |= 0x20
		}
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "on", "1", "wahr", "ja", "vrai", "oui", "verdadero":
		return true, true
	case "false", "f", "no", "n", "off", "0", "falsch", "nein", "faux", "non", "falso":
		return false, true
	}
	return false, false
}

// parseBinary reads base64, or hexadecimal after \x as PostgreSQL writes it.
func (p *Parser) parseBinary(dst *column.Vector, text []byte) (err error) {
	switch digits, isHex := bytes.CutPrefix(text, []byte(`\x`)); {
	case isHex:
		p.scratch, err = hex.AppendDecode(p.scratch[:0], digits)
	case len(text)%4 != 0:
		p.scratch, err = base64.RawStdEncoding.Strict().AppendDecode(p.scratch[:0], text)
	default:
		p.scratch, err = base64.StdEncoding.AppendDecode(p.scratch[:0], text)
	}
	if err != nil {
		return fault.Invalidf("%s is not base64, which a binary column takes", Quote(text))
	}
	return appendBytes(dst, p.scratch)
}

// parseJSON stores a value compact, and null as NULL: those are the only forms that JSON Lines can give back.
func (p *Parser) parseJSON(dst *column.Vector, text []byte) error {
	if !utf8.Valid(text) {
		return fault.Invalidf("%s is not UTF-8", Quote(text))
	}
	if v, err := jsonscan.Parse(text); err != nil {
		return fault.Invalidf("%s is not json (%w)", Quote(text), err)
	} else if v.Kind == jsonscan.Null {
		dst.AppendNulls(1)
		return nil
	}
	p.scratch = jsonscan.AppendCompact(p.scratch[:0], text)
	return appendBytes(dst, p.scratch)
}

func appendBytes(dst *column.Vector, value []byte) error {
	if len(value) > limit.ValueBytes {
		return fault.Invalidf("a value of %d bytes is over the limit of %d MiB", len(value), limit.ValueBytes>>20)
	}
	dst.AppendBytes(value)
	return nil
}

func isNot(text []byte, t schema.Type) error {
	return fault.Invalidf("%s is not %s", Quote(text), WithArticle(t))
}

func outOfRange(text []byte, t schema.Type) error {
	return fault.Invalidf("%s is out of range for %s", Quote(text), WithArticle(t))
}

// WithArticle returns the name of t after "a" or "an", for a message.
func WithArticle(t schema.Type) string {
	name := t.String()
	if strings.HasPrefix(name, "int") {
		return "an " + name
	}
	return "a " + name
}

// asString returns b as a string, for a call that does not keep it.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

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
