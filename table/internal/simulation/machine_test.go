package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// machine is a disk, and a process that may have the lake on it open.
type machine struct {
	disk       *disktest.FS
	lake       *table.Lake
	writer     *table.Writer            // one that a step is to commit
	memory     int64                    // by default so little that large commits spill
	buffers    *memory.CheckedAllocator // of the batches that are written
	goroutines int                      // before the process began
}

func boot(disk *disktest.FS) *machine {
	return &machine{disk: disk, memory: 1 << 20, buffers: memory.NewCheckedAllocator(memory.DefaultAllocator), goroutines: runtime.NumGoroutine()}
}

// open opens the lake unless it is open.
func (m *machine) open() (err error) {
	if m.lake == nil {
		m.lake, err = openLake(lakeDir, engine.Options{FS: m.disk, NoMaintenance: true, Memory: m.memory})
	}
	return err
}

func (m *machine) close() (err error) {
	if m.writer != nil {
		m.writer, _ = nil, m.writer.Close()
	}
	if m.lake != nil {
		m.lake, err = nil, m.lake.Close()
	}
	return err
}

// shutDown closes the lake, and reports what the process has leaked.
func (m *machine) shutDown() error {
	err := m.close()
	if open := m.disk.Unclosed(); open != nil {
		err = errors.Join(err, fmt.Errorf("files were left open: %v", open))
	}
	if n := m.buffers.CurrentAlloc(); n != 0 {
		err = errors.Join(err, fmt.Errorf("%d bytes of Arrow buffers were not released", n))
	}
	return errors.Join(err, awaitGoroutines(m.goroutines))
}

// awaitGoroutines gives those that have done their work the time to return.
func awaitGoroutines(want int) error {
	for pause := time.Microsecond; runtime.NumGoroutine() > want; pause *= 2 {
		time.Sleep(pause)
		if pause > 4*time.Second {
			stacks := make([]byte, 1<<20)
			return fmt.Errorf("%d goroutines were left running:\n%s", runtime.NumGoroutine()-want, stacks[:runtime.Stack(stacks, true)])
		}
	}
	return nil
}

// rows describes a batch: ids [from, to) in two days, with text of some width that differs by version.
type rows struct {
	from, to, width int
	version         uint64
	op              string
	extra           string // the name of a further column, and of a further field
}

const columns = "day int32, id int64, version int64, text string, who struct<n int32, tags list<int64>>"

func (m *machine) batch(r rows) arrow.RecordBatch {
	text := columns + ", _op_ string"
	if r.extra != "" {
		text = strings.Replace(text, ">>", ">, "+r.extra+" int64>", 1) + ", " + r.extra + " int64"
	}
	parsed, _ := table.ParseSchema(text)
	fields := parsed.Fields()
	fields[5].Name = "_op"
	b := array.NewRecordBuilder(m.buffers, arrow.NewSchema(fields, nil))
	defer b.Release()
	noise, value := rand.New(rand.NewPCG(r.version, 0)), make([]byte, r.width)
	for id := r.from; id < r.to; id++ {
		for i := range value {
			value[i] = byte(' ' + noise.IntN(90))
		}
		b.Field(0).(*array.Int32Builder).Append(int32(id % 2))
		b.Field(1).(*array.Int64Builder).Append(int64(id))
		b.Field(2).(*array.Int64Builder).Append(int64(r.version))
		b.Field(3).(*array.StringBuilder).BinaryBuilder.Append(value)
		who := b.Field(4).(*array.StructBuilder)
		who.Append(true)
		who.FieldBuilder(0).(*array.Int32Builder).Append(int32(id))
		tags := who.FieldBuilder(1).(*array.ListBuilder)
		tags.Append(id%4 < 3)
		tags.ValueBuilder().(*array.Int64Builder).AppendValues([]int64{int64(id), int64(r.version)}[:id%4%3], nil)
		b.Field(5).(*array.StringBuilder).Append(cmp.Or(r.op, "+I"))
		if r.extra != "" {
			who.FieldBuilder(2).(*array.Int64Builder).Append(int64(id))
			b.Field(6).(*array.Int64Builder).Append(int64(id))
		}
	}
	return b.NewRecordBatch()
}

// feed writes batches to a writer.
func (m *machine) feed(ctx context.Context, write func(context.Context, arrow.RecordBatch) error, batches ...rows) error {
	for _, r := range batches {
		batch := m.batch(r)
		err := write(ctx, batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// commit writes batches as one commit.
func (m *machine) commit(ctx context.Context, t *table.Table, o table.WriterOptions, batches ...rows) error {
	w, err := t.NewWriter(ctx, o)
	if err != nil {
		return err
	}
	defer w.Close()
	if err = m.feed(ctx, w.Write, batches...); err == nil {
		_, err = w.Commit(ctx)
	}
	return err
}

// openLake is table.Open with the engine's own options, such as another file system.
func openLake(dir string, o engine.Options) (*table.Lake, error) {
	lake, err := handle.Open(dir, o)
	return (*table.Lake)(lake), err
}
