package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// twoColumns are those of the narrow scan.
var twoColumns = []string{"views", "country"}

// benchTable is a table under measurement, in a lake of its own that lasts until the session's next cleanUp.
type benchTable struct {
	*table.Table
	s       *session
	lake    *table.Lake
	dir     string
	options table.Options
}

func videosSpec() table.Spec { return table.Spec{Schema: videosSchema(), Key: []string{"id"}} }

func (s *session) create(spec table.Spec) *benchTable {
	return s.createIn(s.folder(), spec, table.Options{})
}

func (s *session) createIn(dir string, spec table.Spec, o table.Options) *benchTable {
	t := &benchTable{s: s, lake: must(table.Open(dir, o)), dir: dir, options: o}
	s.cleanups = append(s.cleanups, func() error { return t.lake.Close() })
	t.Table = must(t.lake.Create(s.ctx, "videos", spec))
	return t
}

// openReadOnly opens the table that another process has made.
func (s *session) openReadOnly(dir string) *benchTable {
	lake := must(table.Open(dir, table.Options{ReadOnly: true}))
	s.cleanups = append(s.cleanups, lake.Close)
	return &benchTable{Table: must(lake.Table(s.ctx, "videos")), s: s, lake: lake, dir: dir}
}

// reopen opens the lake again, with empty caches.
func (t *benchTable) reopen() {
	check(t.lake.Close())
	t.lake = must(table.Open(t.dir, t.options))
	t.Table = must(t.lake.Table(t.s.ctx, "videos"))
}

// loaded returns a table that has the base file of videos.
func (s *session) loaded(spec table.Spec) *benchTable {
	t := s.create(spec)
	t.load(s.videos().base())
	return t
}

// load commits a file, as `tarn write` does.
func (t *benchTable) load(path string) {
	in := must(format.Open([]string{path}, format.Options{}))
	defer in.Close()
	check(in.Load(t.s.ctx, t.Table, table.LoaderOptions{}))
}

// fill writes batches of so many rows in all as one commit.
func (t *benchTable) fill(batches iter.Seq[arrow.RecordBatch], rows int) {
	w := must(t.NewWriter(t.s.ctx, table.WriterOptions{SizeHint: int64(rows)}))
	defer w.Close()
	for batch := range batches {
		check(w.Write(t.s.ctx, batch))
	}
	must(w.Commit(t.s.ctx))
}

// commit writes each batch as a commit, and returns how long each took.
func (t *benchTable) commit(batches ...arrow.RecordBatch) (took samples) {
	for _, batch := range batches {
		took = append(took, elapsed(func() { must(t.Write(t.s.ctx, batch)) }))
	}
	return took
}

// maintain does the maintenance that is due.
func (t *benchTable) maintain() { check(t.Maintain(t.s.ctx)) }

// ingest returns the rate of some commits, with the maintenance that they make due.
func (t *benchTable) ingest(phase string, batches []arrow.RecordBatch) quantity {
	return rate(rowsOf(batches), t.s.time(phase, func() {
		t.commit(batches...)
		t.maintain()
	}))
}

// stopCompaction finishes the maintenance that is due, and then keeps all further commits in the logs.
func (t *benchTable) stopCompaction() {
	t.maintain()
	t.set("auto-compact", "false")
}

// commitToLogs commits batches after stopCompaction, and checks that they are all in the logs.
func (t *benchTable) commitToLogs(batches []arrow.RecordBatch) {
	before := t.describe()
	t.commit(batches...)
	t.maintain()
	after := t.describe()
	expect("the size of the base files", after.LiveBytes-after.LogBytes, before.LiveBytes-before.LogBytes)
	if after.LogBlocks < before.LogBlocks+len(batches) {
		check(fmt.Errorf("%d commits left only %d log blocks", len(batches), after.LogBlocks-before.LogBlocks))
	}
}

// uncompacted returns videos with all its big commits in the logs.
func (s *session) uncompacted(spec table.Spec) *benchTable {
	t := s.loaded(spec)
	t.stopCompaction()
	t.commitToLogs(s.videos().big())
	return t
}

func (t *benchTable) set(name, value string)      { must(t.Alter(t.s.ctx, table.Set(name, value))) }
func (t *benchTable) describe() table.Description { return must(t.Describe(t.s.ctx)) }
func (t *benchTable) compact()                    { check(t.Compact(t.s.ctx, table.CompactOptions{})) }

// clean drops all history.
func (t *benchTable) clean() { must(t.Clean(t.s.ctx, table.CleanOptions{Retain: new(time.Duration)})) }

// totals scans the table. The query must give the column views.
func (t *benchTable) totals(q table.Query) (seen totals) {
	for batch, err := range t.Scan(t.s.ctx, q) {
		check(err)
		seen.add(batch)
	}
	return seen
}

func (t *benchTable) verify(q table.Query, want totals) { expect("a scan", t.totals(q), want) }

// views looks up a whole row, and returns its views.
func (t *benchTable) views(id int64) int64 {
	return integers(must(t.Get(t.s.ctx, table.Key{id})), "views")[0]
}

// scan returns the best time of a scan that gives the right answer.
func (t *benchTable) scan(phase string, q table.Query, want totals) quantity {
	return took(t.s.best(phase, func() { t.verify(q, want) }))
}

// bytesRead returns how much a scan reads when nothing is cached.
func (t *benchTable) bytesRead(q table.Query, want totals) quantity {
	t.reopen()
	q.Stats = &table.ScanStats{}
	t.verify(q, want)
	return size(q.Stats.BytesRead)
}

// diskUse returns the size of the files under a folder.
func diskUse(dir string) int64 {
	_, bytes := filesIn(dir)
	return bytes
}

func filesIn(dir string) (files int, bytes int64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && info.Mode().IsRegular() {
			files, bytes = files+1, bytes+info.Size()
		}
		if errors.Is(err, fs.ErrNotExist) { // cleaned meanwhile
			return nil
		}
		return err
	}))
	return files, bytes
}

// bareFile does the least that a durable write can do.
type bareFile struct {
	file   *os.File
	buffer *bufio.Writer
}

func (s *session) bareFile() bareFile {
	file := must(os.Create(filepath.Join(s.folder(), "bare")))
	s.cleanups = append(s.cleanups, file.Close)
	return bareFile{file, bufio.NewWriterSize(file, 64<<10)}
}

// append writes a batch's buffers as they are, and syncs them.
func (f bareFile) append(batch arrow.RecordBatch) {
	for _, column := range batch.Columns() {
		for _, buffer := range column.Data().Buffers() {
			if buffer != nil {
				must(f.buffer.Write(buffer.Bytes()))
			}
		}
	}
	check(errors.Join(f.buffer.Flush(), f.file.Sync()))
}
