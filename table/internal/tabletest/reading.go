package tabletest

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// RowTexts gives a batch's rows in order, with their cells between commas and nothing for NULL.
func RowTexts(batch arrow.RecordBatch) (rows []string) {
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
