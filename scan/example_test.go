package scan_test

import (
	"context"
	"fmt"
	"os"

	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/typed"
	"github.com/tarnlake/tarn/txnlog"
)

// A program outside the module can open a lake and scan it with the engine's packages alone. Like such a program,
// this one imports no internal package.
func ExampleReader_Scan() {
	ctx, dir := context.Background(), value(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(dir)
	type Video struct {
		ID    int64 `tarn:"id,key"`
		Title string
	}
	lake := value(table.Open(dir, table.Options{}))
	defer lake.Close()
	value(value(typed.Open[Video](ctx, lake, "videos")).Put(ctx, Video{1, "Tarns"}, Video{1, "Fells"}))

	timeline := value(txnlog.Open(dir, txnlog.Options{ReadOnly: true}))
	defer timeline.Close()
	store := mor.NewStore(mor.Options{Lake: dir, Inline: timeline.Inline})
	defer store.Close()
	pin := value(timeline.Pin(ctx, value(timeline.Table(ctx, "videos")).ID))
	defer pin.Release()

	reader := scan.NewReader(scan.Options{Store: store, Memory: 64 << 20})
	for batch, err := range reader.Scan(ctx, pin.Snapshot, scan.Query{Columns: pin.Schema().Visible()}) {
		for row := range value(batch, err).Rows {
			fmt.Println(batch.Columns[0].Int(row), string(batch.Columns[1].Bytes(row)))
		}
		batch.Free()
	}
	// Output: 1 Fells
}

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
