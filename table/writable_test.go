package table_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
)

// writable is a table in a lake of its own, with no maintenance but what a test asks for.
type writable struct {
	*table.Table
	t    *testing.T
	dir  string
	lake *table.Lake
}

func newWritable(t *testing.T, columns string, spec table.Spec) *writable {
	t.Helper()
	return newWritableIn(t, 0, columns, spec)
}

// newWritableIn is newWritable with a memory budget.
func newWritableIn(t *testing.T, budget int64, columns string, spec table.Spec) *writable {
	t.Helper()
	w := &writable{t: t, dir: t.TempDir()}
	var err error
	w.lake, err = table.Open(w.dir, table.Options{NoMaintenance: true, Memory: budget})
	w.ok(err)
	t.Cleanup(func() { w.ok(w.lake.Close()) })
	spec.Schema, err = table.ParseSchema(columns)
	w.ok(err)
	w.Table, err = w.lake.Create(t.Context(), "t", spec)
	w.ok(err)
	return w
}

func keyedBy(key ...string) table.Spec { return table.Spec{Key: key} }

// textRows makes a batch from a header and rows, separated by spaces, of cells separated by commas. A column is a
// string unless its header is name:type. An empty cell is NULL, and "" is empty; ~ is one that the row does not carry.
func textRows(text string) arrow.RecordBatch {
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

// scrambledRows makes rows [from, to) of the columns id, n and text. The ids are distinct and in no order.
func scrambledRows(from, to int, n int64) arrow.RecordBatch {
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

const scrambledColumns = "id int64, n int64, text string"

func scrambledText(id int64) string {
	x := uint64(id) * 0x9e3779b97f4a7c15
	return strconv.FormatUint(x, 36) + strconv.FormatUint(x*x, 36) + strconv.FormatUint(x*x*x, 36)
}

// holdsScrambled checks that the table has that many rows, each with its own text, and the sum of their n.
func (w *writable) holdsScrambled(rows int, sum int64) {
	w.t.Helper()
	var gotRows, nulls int
	var gotSum int64
	for batch, err := range w.Scan(w.t.Context(), table.Query{Columns: []string{"id", "n", "text"}}) {
		w.ok(err)
		ids, ns, texts := batch.Column(0).(*array.Int64), batch.Column(1).(*array.Int64), batch.Column(2).(*array.String)
		for i := range ids.Len() {
			if texts.IsValid(i) && texts.Value(i) != scrambledText(ids.Value(i)) {
				w.t.Fatalf("id %d has the text %q", ids.Value(i), texts.Value(i))
			}
			gotSum += ns.Value(i)
		}
		gotRows, nulls = gotRows+ids.Len(), nulls+texts.NullN()
	}
	if gotRows != rows || gotSum != sum || nulls < rows/8 || nulls > rows/6 {
		w.t.Fatalf("%d rows with the sum %d and %d NULLs, want %d with %d and a seventh", gotRows, gotSum, nulls, rows, sum)
	}
}

func (w *writable) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// fails checks an error's class, and that its message has each of some phrases.
func (w *writable) fails(err, class error, phrases ...string) {
	w.t.Helper()
	if !errors.Is(err, class) {
		w.t.Fatalf("got the error %v, want %v", err, class)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			w.t.Fatalf("the error %q does not mention %q", err, phrase)
		}
	}
}

func (w *writable) badRow(err error, row int, column string) {
	w.t.Helper()
	w.fails(err, table.ErrInvalid)
	if bad, ok := errors.AsType[*table.RowError](err); !ok || bad.Row != row || bad.Column != column {
		w.t.Fatalf("got the error %q, want one for row %d and column %q", err, row, column)
	}
}

func (w *writable) equal(got, want any) {
	w.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Fatalf("got %v, want %v", got, want)
	}
}

// put commits rows.
func (w *writable) put(text string) table.Commit {
	w.t.Helper()
	commit, err := w.Write(w.t.Context(), textRows(text))
	w.ok(err)
	return commit
}

// start returns a writer that has been given some batches.
func (w *writable) start(o table.WriterOptions, batches ...string) *table.Writer {
	w.t.Helper()
	writer, err := w.NewWriter(w.t.Context(), o)
	w.ok(err)
	w.t.Cleanup(func() { writer.Close() })
	for _, text := range batches {
		w.ok(writer.Write(w.t.Context(), textRows(text)))
	}
	return writer
}

func (w *writable) finish(writer *table.Writer) error {
	_, err := writer.Commit(w.t.Context())
	return err
}

// try commits some batches through a writer, and returns the first error.
func (w *writable) try(o table.WriterOptions, batches ...string) error {
	writer, err := w.NewWriter(w.t.Context(), o)
	if err != nil {
		return err
	}
	defer writer.Close()
	for _, text := range batches {
		if err := writer.Write(w.t.Context(), textRows(text)); err != nil {
			return err
		}
	}
	return w.finish(writer)
}

// pour gives a writer scrambledRows in small batches.
func (w *writable) pour(writer *table.Writer, from, to int, n int64) {
	w.t.Helper()
	for ; from < to; from += 3000 {
		w.ok(writer.Write(w.t.Context(), scrambledRows(from, min(from+3000, to), n)))
	}
}

// holds checks all of the table's rows, written as textRows has them but without a header, in any order.
func (w *writable) holds(text string) {
	w.t.Helper()
	var got []string
	for batch, err := range w.Scan(w.t.Context(), table.Query{}) {
		w.ok(err)
		for row := range int(batch.NumRows()) {
			cells := make([]string, batch.NumCols())
			for i, values := range batch.Columns() {
				if values.IsValid(row) {
					if cells[i] = values.ValueStr(row); cells[i] == "" {
						cells[i] = `""`
					}
				}
			}
			got = append(got, strings.Join(cells, ","))
		}
	}
	slices.Sort(got)
	w.equal(got, slices.Sorted(strings.FieldsSeq(text)))
}

func (w *writable) described() table.Description {
	w.t.Helper()
	d, err := w.Describe(w.t.Context())
	w.ok(err)
	return d
}

// dataFiles counts the lake's data files that have an extension.
func (w *writable) dataFiles(extension string) (n int) {
	_ = filepath.WalkDir(filepath.Join(w.dir, "data"), func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) == extension {
			n++
		}
		return nil
	})
	return n
}
