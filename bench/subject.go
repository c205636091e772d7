package main

import (
	"fmt"
	"iter"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// twoColumns are those of the narrow scan.
var twoColumns = []string{"views", "country"}

// subject is a table under measurement, in a lake of its own that lasts until the session's next cleanUp.
type subject struct {
	*table.Table
	s       *session
	lake    *table.Lake
	dir     string
	options table.Options
}

func videosSpec() table.Spec { return table.Spec{Schema: videosSchema(), Key: []string{"id"}} }

func (s *session) create(spec table.Spec) *subject {
	return s.createIn(s.folder(), spec, table.Options{})
}

func (s *session) createIn(dir string, spec table.Spec, o table.Options) *subject {
	t := &subject{s: s, lake: must(table.Open(dir, o)), dir: dir, options: o}
	s.cleanups = append(s.cleanups, func() error { return t.lake.Close() })
	t.Table = must(t.lake.Create(s.ctx, "videos", spec))
	return t
}

// reopen opens the lake again, with empty caches.
func (t *subject) reopen() {
	check(t.lake.Close())
	t.lake = must(table.Open(t.dir, t.options))
	t.Table = must(t.lake.Table(t.s.ctx, "videos"))
}

// load commits a file, as `tarn write` does.
func (t *subject) load(path string) {
	in := must(format.Open([]string{path}, format.Options{}))
	defer in.Close()
	check(in.Load(t.s.ctx, t.Table, table.LoaderOptions{}))
}

// fill writes batches of so many rows in all as one commit.
func (t *subject) fill(batches iter.Seq[arrow.RecordBatch], rows int) {
	w := must(t.NewWriter(t.s.ctx, table.WriterOptions{SizeHint: int64(rows)}))
	defer w.Close()
	for batch := range batches {
		check(w.Write(t.s.ctx, batch))
	}
	must(w.Commit(t.s.ctx))
}

// commit writes each batch as a commit, and returns how long each took.
func (t *subject) commit(batches ...arrow.RecordBatch) (took samples) {
	for _, batch := range batches {
		took = append(took, elapsed(func() { must(t.Write(t.s.ctx, batch)) }))
	}
	return took
}

// settle waits for the maintenance that is due.
func (t *subject) settle() { check(t.Maintain(t.s.ctx)) }

// ingest returns the rate of some commits, with the maintenance that they make due.
func (t *subject) ingest(phase string, batches []arrow.RecordBatch) quantity {
	return rate(rowsOf(batches), t.s.time(phase, func() {
		t.commit(batches...)
		t.settle()
	}))
}

// freeze lets the table settle, and then keeps all further commits in the logs.
func (t *subject) freeze() {
	t.settle()
	t.set("auto-compact", "false")
}

// pend commits batches to a frozen table, and checks that they are all in the logs.
func (t *subject) pend(batches []arrow.RecordBatch) {
	before := t.describe()
	t.commit(batches...)
	t.settle()
	after := t.describe()
	expect("the size of the base files", after.LiveBytes-after.LogBytes, before.LiveBytes-before.LogBytes)
	if after.LogBlocks < before.LogBlocks+len(batches) {
		check(fmt.Errorf("%d commits left only %d log blocks", len(batches), after.LogBlocks-before.LogBlocks))
	}
}

// uncompacted returns videos with all its big commits in the logs.
func (s *session) uncompacted(spec table.Spec) *subject {
	w := s.videos()
	t := s.create(spec)
	t.load(w.base())
	t.freeze()
	t.pend(w.big())
	return t
}

func (t *subject) set(name, value string)      { must(t.Alter(t.s.ctx, table.Set(name, value))) }
func (t *subject) describe() table.Description { return must(t.Describe(t.s.ctx)) }
func (t *subject) compact()                    { check(t.Compact(t.s.ctx, table.CompactOptions{})) }

// clean drops all history.
func (t *subject) clean() { must(t.Clean(t.s.ctx, table.CleanOptions{Retain: new(time.Duration)})) }

// totals scans the table. The query must give the column views.
func (t *subject) totals(q table.Query) (seen totals) {
	for batch, err := range t.Scan(t.s.ctx, q) {
		check(err)
		seen.add(batch)
	}
	return seen
}

func (t *subject) verify(q table.Query, want totals) { expect("a scan", t.totals(q), want) }

// scan returns the best time of a scan that gives the right answer.
func (t *subject) scan(phase string, q table.Query, want totals) quantity {
	return took(t.s.best(phase, func() { t.verify(q, want) }))
}

// bytesRead returns how much a scan reads when nothing is cached.
func (t *subject) bytesRead(q table.Query, want totals) quantity {
	t.reopen()
	q.Stats = &table.ScanStats{}
	t.verify(q, want)
	return size(q.Stats.BytesRead)
}
