package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/parquet"
	"github.com/tarnlake/tarn/internal/schema"
)

var columns = []parquet.Column{
	{ID: 1, Name: "id", Type: schema.Of(schema.Int64), Required: true},
	{ID: 2, Name: "name", Type: schema.Of(schema.String)},
}

func name(id int64) string { return fmt.Sprintf("%016x", uint64(id)*0x9e3779b97f4a7c15) }

// batch returns the rows with ids in [from, to). Every seventh has no name.
func batch(from, to int64) []*column.Vector {
	ids, names := column.New(columns[0].Type), column.New(columns[1].Type)
	for id := from; id < to; id++ {
		ids.AppendInt(id)
		if id%7 == 0 {
			names.AppendNulls(1)
		} else {
			names.AppendBytes([]byte(name(id)))
		}
	}
	return []*column.Vector{ids, names}
}

func TestAnotherReaderGetsEveryRowOfSeveralRowGroups(t *testing.T) {
	const rows = 150_000
	var file bytes.Buffer
	w := parquet.NewWriter(&file, columns, 2)
	if err := errors.Join(w.Write(batch(0, 1001)), w.Write(batch(1001, rows)), w.Close()); err != nil {
		t.Fatal(err)
	}
	type row struct {
		ID   int64   `parquet:"id"`
		Name *string `parquet:"name"`
	}
	got, err := parquetgo.Read[row](bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil || len(got) != rows {
		t.Fatalf("read %d rows: %v", len(got), err)
	}
	for i, r := range got {
		if r.ID != int64(i) || (r.Name == nil) != (i%7 == 0) || r.Name != nil && *r.Name != name(r.ID) {
			t.Fatalf("row %d is %+v", i, r)
		}
	}
}

func TestABatchThatDoesNotFitIsRefused(t *testing.T) {
	good, nullID := batch(0, 3), batch(0, 3)
	nullID[0].SetNull(1)
	for what, vectors := range map[string][]*column.Vector{
		"a missing column": good[:1], "a wrong type": {good[1], good[1]}, "uneven columns": {good[0], batch(0, 2)[1]}, "a NULL id": nullID,
	} {
		w := parquet.NewWriter(io.Discard, columns, 1)
		if err := w.Write(vectors); !errors.Is(err, fault.ErrInvalid) || !errors.Is(w.Close(), fault.ErrInvalid) {
			t.Errorf("%s gives %v", what, err)
		}
	}
}
