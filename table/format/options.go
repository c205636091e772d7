package format

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/format/internal/textfile"
)

// Options says how to read files. What is left zero is found from their content. Errors name each option by the
// flag of the tarn command that sets it.
type Options struct {
	// Format (--format) is that of every file.
	Format Format
	// Delimiter (--delimiter) separates the cells of CSV: one ASCII character, or "tab".
	Delimiter string
	// Encoding (--encoding) is that of text with no byte-order mark, such as "windows-1251". Without it, text is
	// UTF-8, UTF-16 or Windows-1252.
	Encoding string
	// DateOrder (--date-order) is "dmy", "mdy" or "ymd", for dates that do not start with a year of four digits.
	DateOrder string
	// Decimal (--decimal) is the decimal mark: "." or ",".
	Decimal string
	// TimeZone (--time-zone) is that of times written without one, where a timestamptz column needs it. A time written
	// with one is set to this zone's clock for a timestamp column.
	TimeZone *time.Location
	// Nulls (--null) are spellings of NULL besides the empty cell, such as "NA".
	Nulls []string
	// Escape (--escape) is "backslash" for text as MySQL and PostgreSQL export it, where \N is NULL.
	Escape string
	// Quote (--quote) says, with Escape, whether quotes enclose cells: "double" or "none".
	Quote string
	// TimeUnit (--time-unit) is what a number counts since 1970 in a date or time column, and what a duration is counted
	// in for a column of numbers. It is a second, a millisecond, a microsecond or a nanosecond.
	TimeUnit time.Duration
	// OpColumn (--op-column) holds each row's op: I, U, D and their usual spellings, or a boolean that says deleted.
	OpColumn string
	// IgnoreUnknown (--ignore-unknown) leaves out the columns that the table lacks. It cannot go with Evolve.
	IgnoreUnknown bool
	// Evolve (--evolve) takes columns that the table lacks, and values that need a wider type. The batches then need
	// a writer with Evolve.
	Evolve bool
	// ExactTypes (--exact-types) infers nested types, and keeps a file's own uuid and time, for Input.Schema and for the
	// columns that Evolve adds. Without it they are json and string.
	ExactTypes bool

	// SourceTable (--source-table) picks the change-capture messages of one table: "orders", "shop.orders", or a
	// pattern such as "shop_*.orders" for shards. Without it, messages from two tables are refused.
	SourceTable string
	// PositionColumn (--position-column) is filled with each message's position in the source's log. Order the table
	// by it, and a replayed message changes nothing.
	PositionColumn string
	// ApplyTruncate (--apply-truncate) has a captured TRUNCATE or DROP TABLE clear the table, and the load go on. The
	// batch that follows it does that when it is written.
	ApplyTruncate bool
	// IgnoreDDL (--ignore-ddl) passes over captured DDL that changes rows, with a warning, where it would be refused.
	IgnoreDDL bool
	// FullBeforeImages (--full-before-images) declares that PostgreSQL logs whole old rows (REPLICA IDENTITY FULL), so
	// that a zero or a default in one is a real value.
	FullBeforeImages bool
	// DecimalHandling (--decimal-handling) is "precise" or "string", and BinaryHandling (--binary-handling) is "base64"
	// or "hex". They are Debezium's modes of those names, for values that could be in either.
	DecimalHandling, BinaryHandling string

	// OnWarning is told of input that is read but may not mean what it is taken for. It is called one call at a time,
	// possibly from another goroutine.
	OnWarning func(message string)

	// Stdin is what the path "-" reads; nil means os.Stdin.
	Stdin io.Reader
	// StdinName is what errors and rejects call it; the default is "stdin".
	StdinName string
}

// settings is Options, checked.
type settings struct {
	Options
	source source.Options
	text   textfile.Options
	cdc    cdc.Options
	rules  target.Rules
}

// maxThreads is about where the one goroutine that reads a file can feed no more parsers.
const maxThreads = 8

var (
	dateOrders = map[string]text.Conventions{"": text.Orders, "dmy": text.DayFirst, "mdy": text.MonthFirst, "ymd": text.YearFirst}
	marks      = map[string]text.Conventions{"": text.Marks, ".": text.Point, "point": text.Point, ",": text.Comma, "comma": text.Comma}
	delimiters = map[string]string{"tab": "\t", `\t`: "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
)

var errNotCapture = fault.Invalidf("--source-table and --position-column are for change capture; give --format debezium, canal or maxwell")

func (o Options) check() (s settings, err error) {
	order, orderOK := dateOrders[strings.ToLower(o.DateOrder)]
	mark, markOK := marks[strings.ToLower(o.Decimal)]
	delimiter := cmp.Or(delimiters[strings.ToLower(o.Delimiter)], o.Delimiter)
	s.Options, s.source.Binary = o, o.Format == Parquet || o.Format == Arrow
	s.rules = target.Rules{Evolve: o.Evolve, ExactTypes: o.ExactTypes, IgnoreUnknown: o.IgnoreUnknown, OpColumn: o.OpColumn, Warnings: target.NewWarnings(o.OnWarning)}
	s.source.OnGuess = func(file, encoding string) {
		s.rules.Warnings.Once(encoding, fmt.Sprintf("%s is not UTF-8, and is taken for %s; name its encoding with --encoding", file, encoding))
	}
	s.text = textfile.Options{
		Escapes: o.Escape != "",
		Quote:   o.Quote,
		Text:    text.Options{Zone: o.TimeZone, Unit: o.TimeUnit, RuledOut: (text.Orders | text.Marks) &^ (order | mark), NoDefaults: true},
		Nulls:   o.Nulls,
		Threads: min(runtime.GOMAXPROCS(0), maxThreads),
	}
	switch {
	case o.Format != "" && !slices.Contains(readable, o.Format):
		return s, fault.Invalidf("cannot read the format %q; --format is csv, jsonl, json, parquet, arrow, debezium, canal or maxwell", o.Format)
	case o.Format != "" && !o.Format.captures() && (o.SourceTable != "" || o.PositionColumn != ""):
		return s, errNotCapture
	case o.Escape != "" && o.Escape != "backslash":
		return s, fault.Invalidf("unknown escape %q; --escape is backslash", o.Escape)
	case o.Quote != "" && (o.Escape == "" || o.Quote != textfile.QuoteDouble && o.Quote != textfile.QuoteNone):
		return s, fault.Invalidf("cannot take the quote %q; --quote is double or none, and needs --escape", o.Quote)
	case o.Escape != "" && delimiter == `\`:
		return s, fault.Invalidf("a backslash cannot be both --delimiter and --escape")
	case !orderOK:
		return s, fault.Invalidf("unknown date order %q; --date-order is dmy, mdy or ymd", o.DateOrder)
	case !markOK:
		return s, fault.Invalidf("unknown decimal mark %q; --decimal is . or ,", o.Decimal)
	case len(delimiter) > 1 || delimiter != "" && (delimiter[0] >= utf8.RuneSelf || strings.Contains("\"\r\n\x00", delimiter)):
		return s, fault.Invalidf("cannot split cells at %q; --delimiter is one ASCII character other than a quote, or tab", o.Delimiter)
	case delimiter != "":
		s.text.Delimiter = delimiter[0]
	}
	if s.cdc, err = o.capture(); err != nil {
		return s, err
	}
	if o.Encoding != "" {
		s.source.Encoding, err = source.EncodingNamed(o.Encoding)
	}
	return s, err
}
