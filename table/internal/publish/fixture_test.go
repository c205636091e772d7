package publish_test

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openLake gives little memory, so that a few thousand rows are a large write and go to Parquet at once.
func openLake(t *testing.T, dir string, o engine.Options) *table.Lake {
	t.Helper()
	o.Memory = 16 << 20
	opened, err := handle.Open(dir, o)
	ok(t, err)
	lake := (*table.Lake)(opened)
	t.Cleanup(func() { ok(t, lake.Close()) })
	return lake
}

func quietLake(t *testing.T) *table.Lake {
	return openLake(t, t.TempDir(), engine.Options{NoMaintenance: true})
}

// subject is a table under test. Its methods end the test at an error.
type subject struct {
	*table.Table
	t *testing.T
}

func create(t *testing.T, lake *table.Lake, name, columns string, spec table.Spec) subject {
	t.Helper()
	var err error
	spec.Schema, err = table.ParseSchema(columns)
	ok(t, err)
	created, err := lake.Create(t.Context(), name, spec)
	ok(t, err)
	return subject{created, t}
}

var byID = table.Spec{Key: []string{"id"}}

// write commits lines of CSV, the first of which is the header.
func (s subject) write(lines ...string) {
	s.t.Helper()
	s.writeWith(table.WriterOptions{}, lines...)
}

func (s subject) writeWith(o table.WriterOptions, lines ...string) {
	s.t.Helper()
	in, err := format.Open([]string{"-"}, format.Options{Format: format.CSV, Delimiter: ",", Stdin: strings.NewReader(strings.Join(lines, "\n") + "\n")})
	ok(s.t, err)
	defer in.Close()
	ok(s.t, in.Load(s.t.Context(), s.Table, table.LoaderOptions{WriterOptions: o}))
}

// series returns a line for every step-th number in [from, to), which stands for each # in the pattern.
func series(pattern string, from, to, step int) string {
	var lines []string
	for i := from; i < to; i += step {
		lines = append(lines, strings.ReplaceAll(pattern, "#", strconv.Itoa(i)))
	}
	return strings.Join(lines, "\n")
}

func (s subject) publish() iceberg.Published {
	s.t.Helper()
	p, err := iceberg.Publish(s.t.Context(), s.Table)
	ok(s.t, err)
	return p
}

func (s subject) compact() {
	s.t.Helper()
	ok(s.t, s.Compact(s.t.Context(), table.CompactOptions{}))
}

// clean expires all history that nothing holds.
func (s subject) clean() {
	s.t.Helper()
	_, err := s.Clean(s.t.Context(), table.CleanOptions{Retain: new(time.Duration)})
	ok(s.t, err)
}

func (s subject) alter(alterations ...table.Alteration) {
	s.t.Helper()
	_, err := s.Alter(s.t.Context(), alterations...)
	ok(s.t, err)
}

func (s subject) field(definition string) arrow.Field {
	s.t.Helper()
	schema, err := table.ParseSchema(definition)
	ok(s.t, err)
	return schema.Field(0)
}

// rows returns tarn's answer, as appendRows gives it.
func (s subject) rows(where string) (rows []string) {
	s.t.Helper()
	for batch, err := range s.Scan(s.t.Context(), table.Query{Where: where}) {
		ok(s.t, err)
		rows = appendRows(rows, batch)
	}
	return rows
}

// appendRows appends each row as text that tells all values apart, whichever reader gave them.
func appendRows(rows []string, batch arrow.RecordBatch) []string {
	for i := range int(batch.NumRows()) {
		var row string
		for j, c := range batch.Columns() {
			row += cell(batch.ColumnName(j), textOf(c, i))
		}
		rows = append(rows, row)
	}
	return rows
}

// cell takes nil for NULL. Trino knows names only in lower case.
func cell(name string, text *string) string {
	if text == nil {
		return strings.ToLower(name) + "=NULL "
	}
	return fmt.Sprintf("%s=%q ", strings.ToLower(name), *text)
}

// joined gives a struct's fields, a list's elements, or in no order a map's entries.
func joined(parts []*string, unordered bool) *string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = "NULL"; part != nil {
			texts[i] = "<" + *part + ">"
		}
	}
	if unordered {
		slices.Sort(texts)
	}
	return new(strings.Join(texts, ""))
}

func textOf(c arrow.Array, i int) *string {
	if c.IsNull(i) {
		return nil
	}
	switch c := c.(type) {
	case array.ExtensionArray:
		return textOf(c.Storage(), i)
	case *array.Struct:
		var parts []*string
		for f := range c.NumField() {
			parts = append(parts, textOf(c.Field(f), i))
		}
		return joined(parts, false)
	case array.ListLike:
		var parts []*string
		for from, to := c.ValueOffsets(i); from < to; from++ {
			parts = append(parts, textOf(c.ListValues(), int(from)))
		}
		return joined(parts, c.DataType().ID() == arrow.MAP)
	case *array.FixedSizeBinary:
		id := c.Value(i)
		return new(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	case *array.Float32:
		return new(fmt.Sprint(c.Value(i)))
	case *array.Float64:
		return new(fmt.Sprint(c.Value(i)))
	case *array.Decimal128:
		scale := c.DataType().(*arrow.Decimal128Type).Scale
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
		return new(new(big.Rat).SetFrac(c.Value(i).BigInt(), unit).FloatString(int(scale)))
	case *array.Timestamp:
		text := time.UnixMicro(int64(c.Value(i))).UTC().Format("2006-01-02 15:04:05.000000")
		return new(strings.TrimSpace(text + " " + c.DataType().(*arrow.TimestampType).TimeZone))
	case array.BinaryLike:
		if id := c.DataType().ID(); id == arrow.BINARY || id == arrow.LARGE_BINARY {
			return new(base64.StdEncoding.EncodeToString(c.(interface{ Value(int) []byte }).Value(i)))
		}
	}
	return new(strings.Clone(c.ValueStr(i)))
}

// same fails unless two lists have the same rows, each as many times.
func same(t *testing.T, what string, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if slices.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	t.Errorf("%s: got %d rows and want %d; from the first difference:\n got %v\nwant %v",
		what, len(got), len(want), got[at:min(at+2, len(got))], want[at:min(at+2, len(want))])
}
