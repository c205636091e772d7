package main

import (
	"cmp"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
)

// These are the cliffs of many tables, files or readers.

// manyTables commits twice to each table, so that it has history for maintenance to think about.
func manyTables(r *cliffRun) {
	first := r.create(narrowColumns, table.Spec{})
	spec, row := must(first.Spec(r.s.ctx)), ascending(0, 1).batch()
	var creations samples
	for i := range r.Size {
		var t *table.Table
		creations = append(creations, elapsed(func() { t = must(first.lake.Create(r.s.ctx, fmt.Sprint("t", i), spec)) }))
		must(t.Write(r.s.ctx, row))
		must(t.Write(r.s.ctx, row))
	}
	expect("the number of tables", len(must(first.lake.Tables(r.s.ctx))), r.Size+1)
	r.record("creating one", took(creations[r.Size*9/10:].median()))
	rest := min(time.Duration(r.Size)*10*time.Millisecond, 5*time.Second)
	time.Sleep(rest)
	before := processorTime()
	time.Sleep(rest)
	r.record("processor time in a second at rest", quantity{float64(processorTime()-before) / float64(rest), inSeconds})
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// autoPublish has a row in each partition, and changes one every 10 ms. History is kept for a second.
func autoPublish(r *cliffRun) {
	partitions := min(1000, 10*r.Size)
	t := r.create(narrowColumns, table.Spec{PartitionBy: []string{"id"}, Settings: map[string]string{"auto-publish": "true", "retain": "1s"}})
	t.commit(ascending(0, partitions).batch())
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for i := range r.Size {
		<-tick.C
		t.commit(ascending(int64(i*7%partitions), 1).batch())
	}
	files, bytes := filesIn(t.dir)
	r.record("files", number(files))
	r.record("disk", size(bytes))
	expect("the published rows", must(iceberg.Publish(r.s.ctx, t.Table)).Rows, int64(partitions))
}

// manyReaders reads through a second opening of the lake, which reaches the owner as another process does. The
// sockets are those of both ends.
func manyReaders(r *cliffRun) {
	const reads = 20
	t, row := r.create(narrowColumns, table.Spec{}), ascending(0, 1).batch()
	t.commit(row)
	second := must(table.Open(t.dir, table.Options{ReadOnly: true}))
	defer second.Close()
	videos := must(second.Table(r.s.ctx, "videos"))
	readers, ctx := errgroup.WithContext(r.s.ctx)
	var most int
	spent := elapsed(func() {
		for range r.Size {
			readers.Go(func() error {
				for range reads {
					if count, err := videos.Count(ctx, table.Query{}); err != nil || count != 1 {
						return cmp.Or(err, fmt.Errorf("wrong answer: the count is %d, not 1", count))
					}
				}
				return nil
			})
		}
		done := make(chan error, 1)
		go func() { done <- readers.Wait() }()
		for len(done) == 0 {
			t.commit(row)
			most = max(most, openSockets())
		}
		check(<-done)
	})
	r.record("reads", rate(r.Size*reads, spent))
	r.record("sockets", number(most))
}

func openSockets() (sockets int) {
	for _, descriptor := range must(os.ReadDir("/dev/fd")) {
		if info, err := os.Stat("/dev/fd/" + descriptor.Name()); err == nil && info.Mode()&os.ModeSocket != 0 { // else it was closed since
			sockets++
		}
	}
	return sockets
}
