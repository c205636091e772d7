package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/avro/ocf"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/view"
)

// person sorts after all others, so the bounds of files and manifests have the name too.
const person = "zq7xwv9k"

// removalSteps delete, expire and erase rows of the table "people", which has no key.
var removalSteps = []step{
	{name: "create a table of people", run: func(ctx context.Context, m *machine) error {
		s, err := table.ParseSchema("who string, version int64, seen date")
		if err == nil {
			_, err = m.lake.Create(ctx, "people", table.Spec{Schema: s, PartitionBy: []string{"year(seen)"}})
		}
		return err
	}},
	{name: "write people", run: on("people", func(ctx context.Context, _ *machine, t *table.Table) error {
		_, err := t.Write(ctx, tabletest.Rows("who,version:int64,seen a,1,1990-01-01 b,2, c,3, d,4, e,5,2999-01-01 "+person+",6,"))
		return err
	})},
	{name: "delete without a key", run: on("people", func(ctx context.Context, _ *machine, t *table.Table) error {
		_, err := t.Delete(ctx, "who = 'b'")
		return err
	})},
	{name: "write one more", run: on("people", func(ctx context.Context, _ *machine, t *table.Table) error {
		_, err := t.Write(ctx, tabletest.Rows("who,version:int64 "+person+",7"))
		return err
	})},
	{name: "delete beside a compaction", run: on("people", deleteBesideACompaction)},
	{name: "have rows expire", run: on("people", func(ctx context.Context, _ *machine, t *table.Table) error {
		_, err := t.Alter(ctx, table.Set("expire-by", "seen"), table.Set("expire-after", "30d"))
		return err
	})},
	{name: "expire", gradual: true, run: on("people", func(ctx context.Context, _ *machine, t *table.Table) error { return t.Maintain(ctx) })},
	{name: "publish people", gradual: true, run: on("people", func(ctx context.Context, _ *machine, t *table.Table) error {
		_, err := iceberg.Publish(ctx, t)
		return err
	})},
	{name: "erase", gradual: true, before: withDroppedView, run: erase},
}

func deleteBesideACompaction(ctx context.Context, m *machine, t *table.Table) error {
	tx, err := m.lake.Begin(ctx, table.TxOptions{})
	if err != nil {
		return err
	}
	defer tx.Close()
	staged, err := tx.Table(ctx, "people")
	if err == nil {
		_, err = staged.Delete(ctx, "who = 'c'")
	}
	if err == nil {
		err = compact(ctx, m, t)
	}
	if err == nil {
		_, err = tx.Commit(ctx)
	}
	return err
}

// withDroppedView leaves the person in the files of a view, whose removal is not yet durable.
func withDroppedView(m *machine) error {
	ctx := context.Background()
	if err := m.open(); err != nil {
		return err
	}
	v, err := view.Create(ctx, m.lake, "names", view.Spec{From: "people", GroupBy: []string{"who"}, Select: "count(*) as n"})
	if err != nil {
		return err
	}
	return errors.Join(compact(ctx, m, v), m.lake.Drop(ctx, "names"))
}

var erase = on("people", func(ctx context.Context, _ *machine, t *table.Table) error {
	_, err := t.Erase(ctx, table.EraseOptions{Where: "who = ?", Params: []any{person}, Wait: time.Minute})
	return err
})

// traces is the part of a picture that says that no file has the person any more. That is not durable before the erase has ended.
const traces = "the traces of a person"

func (p picture) addTraces(d *disktest.FS) {
	if !strings.Contains(p["table people"], "expiry 30d") { // the person has not come yet
		return
	}
	for _, path := range d.Files() {
		data, _ := disk.ReadFile(d, path) // Pebble may just have removed it
		if filepath.Ext(path) == ".avro" {
			data = avroAsText(data)
		}
		if bytes.Contains(data, []byte(person)) {
			return
		}
	}
	p[traces] = "none"
}

// avroAsText returns the records of a file, which may be cut off.
func avroAsText(data []byte) (text []byte) {
	r, err := ocf.NewReader(bytes.NewReader(data))
	for err == nil {
		var record any
		err = r.Decode(&record)
		text = fmt.Appendf(text, "%s", record)
	}
	return text
}
