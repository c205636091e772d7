package cdc

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/capture"
)

// targetOf reads columns such as "id int64, a string". One called id is the key, one called part is a partition
// column in the key, and one called ts orders.
func targetOf(t testing.TB, columns string) *target.Target {
	var list []target.Column
	for declaration := range strings.SplitSeq(columns, ", ") {
		name, typeName, _ := strings.Cut(declaration, " ")
		typ, err := schema.ParseType(typeName)
		if err != nil {
			t.Fatal(err)
		}
		key := name == "id" || name == "part"
		list = append(list, target.Column{Name: name, Type: typ, Key: key, Partition: name == "part", Exact: key || name == "ts"})
	}
	return target.New(list, target.Rules{})
}

// show writes each row as its op and its values, parted by bars. A column that the row does not carry is ~.
func show(into *target.Target, b target.Batch) []string {
	defer b.Record.Release()
	vector := func(name string) (*column.Vector, int) {
		for i, f := range b.Record.Schema().Fields() {
			if f.Name == name {
				return column.Borrow(b.Record.Column(i), cast.Natural(f)), i
			}
		}
		return nil, 0
	}
	ops, _ := vector(change.OpField)
	carried, _ := vector(change.CarriedField)
	rows := make([]string, b.Record.NumRows())
	for row := range rows {
		rows[row] = string(ops.Bytes(row))
		for _, c := range into.Columns {
			switch v, i := vector(c.Name); {
			case v == nil || carried != nil && carried.Bytes(row)[i/8]>>(i%8)&1 == 0:
				rows[row] += "|~"
			case v.IsNull(row):
				rows[row] += "|NULL"
			default:
				rows[row] += "|" + string(text.Append(nil, v, row))
			}
		}
	}
	return rows
}

// decodeAll returns the rows that precede any error, after TRUNCATE if their batch clears the table. Unless the options
// name the maker, it is detected.
func decodeAll(t testing.TB, columns string, o Options, messages string) (rows []string, err error) {
	into, input := targetOf(t, columns), []byte(messages)
	if o.Maker == "" {
		o.Maker, _ = Detect(input, func(name string) bool { return into.Find(name) != target.Unknown }, target.Rules{})
	}
	d, err := NewDecoder(o, into, "line")
	if err != nil {
		return nil, err
	}
	for at := jsonscan.SkipSpace(input, 0); at < len(input) && err == nil; {
		message, end, scanErr := jsonscan.Scan(input, at)
		if scanErr != nil {
			t.Fatal(scanErr)
		}
		err = d.Decode(message, int64(1+bytes.Count(input[:at], []byte("\n"))))
		at = jsonscan.SkipSpace(input, end)
	}
	d.WarnOfNoMatch()
	if d.Pending() {
		b := d.Batch()
		if notes := capture.NotesOf(b.Record); notes != nil && notes.Truncate {
			rows = []string{"TRUNCATE"}
		}
		rows = append(rows, show(into, b)...)
	}
	return rows, err
}

// reading is some messages, and what should come of them.
type reading struct {
	name    string
	columns string
	options Options
	input   string
	rows    string // as show writes them, one to a line
	refusal string // a pattern for the error that follows them
	warning string // a pattern for the warnings, one to a line
}

func check(t *testing.T, columns string, readings []reading) {
	for _, r := range readings {
		t.Run(r.name, func(t *testing.T) {
			var warnings []string
			r.options.Warn = func(message string) { warnings = append(warnings, message) }
			rows, err := decodeAll(t, cmp.Or(r.columns, columns), r.options, r.input)
			if got := lines(rows...); got != r.rows {
				t.Errorf("the rows are\n%s\nwant\n%s", got, r.rows)
			}
			if got := lines(warnings...); !regexp.MustCompile(cmp.Or(r.warning, "^$")).MatchString(got) {
				t.Errorf("the warnings are %q, want %q", got, r.warning)
			}
			switch {
			case r.refusal == "" && err != nil:
				t.Errorf("refused: %v", err)
			case r.refusal != "" && (!errors.Is(err, fault.ErrInvalid) || !regexp.MustCompile(r.refusal).MatchString(err.Error())):
				t.Errorf("the error is %v, want ErrInvalid matching %s", err, r.refusal)
			}
		})
	}
}

func lines(parts ...string) string { return strings.Join(parts, "\n") }
