// Package tabletest gives tests a table in a lake of its own, and short ways to write and check its rows. Only tests
// import it.
package tabletest

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
)

// Fixture is a table in a lake of its own, with no maintenance but what a test asks for.
type Fixture struct {
	*table.Table
	T    *testing.T
	Dir  string
	Lake *table.Lake
}

// New creates a table with the given columns, in the text of table.ParseSchema.
func New(t *testing.T, columns string, spec table.Spec) *Fixture {
	t.Helper()
	return NewWithMemory(t, 0, columns, spec)
}

// NewWithMemory is New with a memory budget.
func NewWithMemory(t *testing.T, budget int64, columns string, spec table.Spec) *Fixture {
	t.Helper()
	w := &Fixture{T: t, Dir: t.TempDir()}
	var err error
	w.Lake, err = table.Open(w.Dir, table.Options{NoMaintenance: true, Memory: budget})
	w.OK(err)
	t.Cleanup(func() { w.OK(w.Lake.Close()) })
	spec.Schema, err = table.ParseSchema(columns)
	w.OK(err)
	w.Table, err = w.Lake.Create(t.Context(), "t", spec)
	w.OK(err)
	return w
}

// KeyedBy returns the spec of a table with the given key.
func KeyedBy(key ...string) table.Spec { return table.Spec{Key: key} }

// Rows makes a batch from a header and rows, separated by spaces, of cells separated by commas. A column is a
// string unless its header is name:type. An empty cell is NULL, and "" is empty; ~ is one that the row does not carry.
func Rows(text string) arrow.RecordBatch {
	lines := strings.Fields(text)
	var fields []arrow.Field
	for _, header := range strings.Split(lines[0], ",") {
		name, kind, _ := strings.Cut(header, ":")
		fields = append(fields, arrow.Field{Name: name, Nullable: true, Type: map[string]arrow.DataType{
			"": arrow.BinaryTypes.String, "int32": arrow.PrimitiveTypes.Int32, "int64": arrow.PrimitiveTypes.Int64,
			"float64": arrow.PrimitiveTypes.Float64,
		}[kind]})
	}
	partial := strings.Contains(text, "~")
	if partial {
		fields = append(fields, arrow.Field{Name: "_carried", Type: arrow.BinaryTypes.Binary})
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for _, line := range lines[1:] {
		var carried byte
		for i, cell := range strings.Split(line, ",") {
			if cell != "~" {
				carried |= 1 << i
			} else {
				cell = "99" // must never be stored
			}
			if cell == "" {
				b.Field(i).AppendNull()
			} else if err := b.Field(i).AppendValueFromString(strings.Trim(cell, `"`)); err != nil {
				panic(err)
			}
		}
		if partial {
			b.Field(len(fields) - 1).(*array.BinaryBuilder).Append([]byte{carried})
		}
	}
	return b.NewRecordBatch()
}

// ScrambledRows makes rows [from, to) of the columns id, n and text. The ids are distinct and in no order.
func ScrambledRows(from, to int, n int64) arrow.RecordBatch {
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "text", Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil))
	for i := from; i < to; i++ {
		id := int64(uint32(i) * 2654435761)
		b.Field(0).(*array.Int64Builder).Append(id)
		b.Field(1).(*array.Int64Builder).Append(n)
		if i%7 == 0 {
			b.Field(2).AppendNull()
		} else {
			b.Field(2).(*array.StringBuilder).Append(scrambledText(id))
		}
	}
	return b.NewRecordBatch()
}

// ScrambledColumns are the columns of ScrambledRows.
const ScrambledColumns = "id int64, n int64, text string"

func scrambledText(id int64) string {
	x := uint64(id) * 0x9e3779b97f4a7c15
	return strconv.FormatUint(x, 36) + strconv.FormatUint(x*x, 36) + strconv.FormatUint(x*x*x, 36)
}

// HasScrambled checks that the table has that many rows, each with its own text, and the sum of their n.
func (w *Fixture) HasScrambled(rows int, sum int64) {
	w.T.Helper()
	var gotRows, nulls int
	var gotSum int64
	for batch, err := range w.Scan(w.T.Context(), table.Query{Columns: []string{"id", "n", "text"}}) {
		w.OK(err)
		ids, ns, texts := batch.Column(0).(*array.Int64), batch.Column(1).(*array.Int64), batch.Column(2).(*array.String)
		for i := range ids.Len() {
			if texts.IsValid(i) && texts.Value(i) != scrambledText(ids.Value(i)) {
				w.T.Fatalf("id %d has the text %q", ids.Value(i), texts.Value(i))
			}
			gotSum += ns.Value(i)
		}
		gotRows, nulls = gotRows+ids.Len(), nulls+texts.NullN()
	}
	if gotRows != rows || gotSum != sum || nulls < rows/8 || nulls > rows/6 {
		w.T.Fatalf("%d rows with the sum %d and %d NULLs, want %d with %d and a seventh", gotRows, gotSum, nulls, rows, sum)
	}
}

// OK ends the test at an error.
func (w *Fixture) OK(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Fails checks an error's class, and that its message has each of some phrases.
func (w *Fixture) Fails(err, class error, phrases ...string) {
	w.T.Helper()
	if !errors.Is(err, class) {
		w.T.Fatalf("got the error %v, want %v", err, class)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			w.T.Fatalf("the error %q does not mention %q", err, phrase)
		}
	}
}

// BadRow checks that an error names a row and a column of the input.
func (w *Fixture) BadRow(err error, row int, column string) {
	w.T.Helper()
	w.Fails(err, table.ErrInvalid)
	if bad, ok := errors.AsType[*table.RowError](err); !ok || bad.Row != row || bad.Column != column {
		w.T.Fatalf("got the error %q, want one for row %d and column %q", err, row, column)
	}
}

// Equal checks that two values print the same.
func (w *Fixture) Equal(got, want any) {
	w.T.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.T.Fatalf("got %v, want %v", got, want)
	}
}

// Put commits rows.
func (w *Fixture) Put(text string) table.Commit {
	w.T.Helper()
	commit, err := w.Write(w.T.Context(), Rows(text))
	w.OK(err)
	return commit
}

// Start returns a writer that has been given some batches.
func (w *Fixture) Start(o table.WriterOptions, batches ...string) *table.Writer {
	w.T.Helper()
	writer, err := w.NewWriter(w.T.Context(), o)
	w.OK(err)
	w.T.Cleanup(func() { writer.Close() })
	for _, text := range batches {
		w.OK(writer.Write(w.T.Context(), Rows(text)))
	}
	return writer
}

// Finish commits a writer.
func (w *Fixture) Finish(writer *table.Writer) error { return ErrorOf(writer.Commit(w.T.Context())) }

// Try commits some batches through a writer, and returns the first error.
func (w *Fixture) Try(o table.WriterOptions, batches ...string) error {
	writer, err := w.NewWriter(w.T.Context(), o)
	if err != nil {
		return err
	}
	defer writer.Close()
	for _, text := range batches {
		if err := writer.Write(w.T.Context(), Rows(text)); err != nil {
			return err
		}
	}
	return w.Finish(writer)
}

// WriteScrambled gives a writer ScrambledRows in small batches.
func (w *Fixture) WriteScrambled(writer *table.Writer, from, to int, n int64) {
	w.T.Helper()
	for ; from < to; from += 3000 {
		w.OK(writer.Write(w.T.Context(), ScrambledRows(from, min(from+3000, to), n)))
	}
}

// HasRows checks all of the table's rows, written as Rows has them but without a header, in any order.
func (w *Fixture) HasRows(text string) {
	w.T.Helper()
	w.Gives(w.Scan(w.T.Context(), table.Query{}), text)
}

// Described returns the table's description.
func (w *Fixture) Described() table.Description {
	w.T.Helper()
	d, err := w.Describe(w.T.Context())
	w.OK(err)
	return d
}

// DataFiles counts the lake's data files that have an extension.
func (w *Fixture) DataFiles(extension string) int {
	paths, err := filepath.Glob(filepath.Join(w.Dir, "data", "*", "*"+extension))
	w.OK(err)
	return len(paths)
}

// RowTexts gives a batch's rows in order, written as Rows has them.
func RowTexts(batch arrow.RecordBatch) (rows []string) {
	for row := range int(batch.NumRows()) {
		cells := make([]string, batch.NumCols())
		for i, values := range batch.Columns() {
			if values.IsValid(row) {
				cells[i] = cmp.Or(values.ValueStr(row), `""`)
			}
		}
		rows = append(rows, strings.Join(cells, ","))
	}
	return rows
}

// Gives checks the rows of a scan, in any order.
func (w *Fixture) Gives(batches iter.Seq2[arrow.RecordBatch, error], want string) {
	w.T.Helper()
	var got []string
	for batch, err := range batches {
		w.OK(err)
		got = append(got, RowTexts(batch)...)
	}
	slices.Sort(got)
	w.Equal(got, slices.Sorted(strings.FieldsSeq(want)))
}

// LastError drains an iterator, and returns the error that it ends with.
func LastError[T any](values iter.Seq2[T, error]) (last error) {
	for _, err := range values {
		last = err
	}
	return last
}

// ErrorOf drops the result of a call.
func ErrorOf[T any](_ T, err error) error { return err }

// Gets checks the row of a key.
func (w *Fixture) Gets(key table.Key, want string, columns ...string) {
	w.T.Helper()
	row, err := w.Get(w.T.Context(), key, columns...)
	w.OK(err)
	w.Equal(RowTexts(row), []string{want})
}

// Pinned returns a snapshot that is closed when the test ends.
func (w *Fixture) Pinned(at table.At) *table.Snapshot {
	w.T.Helper()
	snapshot, err := w.Snapshot(w.T.Context(), at)
	w.OK(err)
	w.T.Cleanup(func() { snapshot.Close() })
	return snapshot
}

// ForgetHistory compacts the table, and cleans all that nothing needs.
func (w *Fixture) ForgetHistory() table.Cleaned {
	w.T.Helper()
	w.OK(w.Compact(w.T.Context(), table.CompactOptions{}))
	cleaned, err := w.Clean(w.T.Context(), table.CleanOptions{Retain: new(time.Duration)})
	w.OK(err)
	return cleaned
}

// With returns the fixture of another handle in the same lake.
func (w *Fixture) With(t *table.Table, err error) *Fixture {
	w.T.Helper()
	w.OK(err)
	return &Fixture{Table: t, T: w.T, Dir: w.Dir, Lake: w.Lake}
}

// Sibling creates an empty table like this one.
func (w *Fixture) Sibling(name string) *Fixture {
	w.T.Helper()
	spec, err := w.Spec(w.T.Context())
	w.OK(err)
	return w.With(w.Lake.Create(w.T.Context(), name, spec))
}

// Joined returns the table through a second opening of the lake, which does not own the timeline.
func (w *Fixture) Joined() *Fixture {
	w.T.Helper()
	lake, err := table.Open(w.Dir, table.Options{NoMaintenance: true})
	w.OK(err)
	w.T.Cleanup(func() { w.OK(lake.Close()) })
	joined := w.With(lake.Table(w.T.Context(), w.Name()))
	joined.Lake = lake
	return joined
}

// Begin returns a transaction that is closed when the test ends.
func (w *Fixture) Begin(o table.TxOptions) *table.Tx {
	w.T.Helper()
	tx, err := w.Lake.Begin(w.T.Context(), o)
	w.OK(err)
	w.T.Cleanup(func() { tx.Close() })
	return tx
}

// In returns the table of some name within a transaction.
func (w *Fixture) In(tx *table.Tx, name string) *Fixture {
	w.T.Helper()
	return w.With(tx.Table(w.T.Context(), name))
}
