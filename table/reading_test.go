package table_test

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// rowTexts gives a batch's rows in order, with their cells between commas and nothing for NULL.
func rowTexts(batch arrow.RecordBatch) (rows []string) {
	for row := range int(batch.NumRows()) {
		cells := make([]string, batch.NumCols())
		for i, values := range batch.Columns() {
			if values.IsValid(row) {
				cells[i] = values.ValueStr(row)
			}
		}
		rows = append(rows, strings.Join(cells, ","))
	}
	return rows
}

// gives checks the rows of a scan, in any order.
func (w *writable) gives(batches iter.Seq2[arrow.RecordBatch, error], want string) {
	w.t.Helper()
	var got []string
	for batch, err := range batches {
		w.ok(err)
		got = append(got, rowTexts(batch)...)
	}
	slices.Sort(got)
	w.equal(got, slices.Sorted(strings.FieldsSeq(want)))
}

// lastError drains an iterator, and returns the error that it ends with.
func lastError[T any](values iter.Seq2[T, error]) (last error) {
	for _, err := range values {
		last = err
	}
	return last
}

func errorOf[T any](_ T, err error) error { return err }

// gets checks the row of a key.
func (w *writable) gets(key table.Key, want string, columns ...string) {
	w.t.Helper()
	row, err := w.Get(w.t.Context(), key, columns...)
	w.ok(err)
	w.equal(rowTexts(row), []string{want})
}

func (w *writable) pinned(at table.At) *table.Snapshot {
	w.t.Helper()
	snapshot, err := w.Snapshot(w.t.Context(), at)
	w.ok(err)
	w.t.Cleanup(func() { snapshot.Close() })
	return snapshot
}

// forgetHistory compacts the table, and cleans all that nothing holds.
func (w *writable) forgetHistory() table.Cleaned {
	w.t.Helper()
	w.ok(w.Compact(w.t.Context(), table.CompactOptions{}))
	cleaned, err := w.Clean(w.t.Context(), table.CleanOptions{Retain: new(time.Duration)})
	w.ok(err)
	return cleaned
}
