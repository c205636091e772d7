package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

const (
	bigCommits   = 50
	smallCommits = 200
	smallRows    = 100
)

// workload is a folder with the videos workload, which tarn and the peers both read:
//
//	base.parquet       the rows of 20 columns, keys in random order
//	big-NN.parquet     50 commits: 80% of the rows update a uniformly drawn key, and 20% insert
//	small-NNN.parquet  200 commits of 100 updates
//	expect.json        the totals after the big commits, and keys to look up
type workload struct {
	dir string
	totals
	Keys []int64 `json:"keys"`
}

func (w *workload) base() string { return filepath.Join(w.dir, "base.parquet") }

func (w *workload) big() []arrow.RecordBatch { return readEach(filepath.Join(w.dir, "big-*.parquet")) }

func (w *workload) small() []arrow.RecordBatch {
	return readEach(filepath.Join(w.dir, "small-*.parquet"))
}

// prepare takes up the workload that -data names, if it exists, since its size is that of the run.
func (s *session) prepare() {
	if s.data == "" {
		s.data = filepath.Join(s.scratch, "videos")
	} else if _, err := os.Stat(filepath.Join(s.data, "expect.json")); !errors.Is(err, fs.ErrNotExist) {
		s.workload = openWorkload(s.data)
		s.rows = int(s.workload.Count * 20 / 21) // the big commits add a twentieth
	}
	s.checkPeers()
}

// videos returns the run's workload.
func (s *session) videos() *workload {
	if s.workload == nil {
		s.note("generating %d rows in %s", s.rows, s.data)
		s.workload = s.generate(s.data, s.rows, s.rows/200)
	}
	return s.workload
}

func openWorkload(dir string) *workload {
	w := &workload{dir: dir}
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "expect.json"))), w))
	return w
}

// generate writes a workload of so many rows, whose big commits have bigRows each.
func (s *session) generate(dir string, rows, bigRows int) *workload {
	check(os.MkdirAll(dir, 0o755))
	fresh := bigRows / 5
	c, w := newDataset(rows+bigCommits*fresh), &workload{dir: dir}
	writeFile(w.base(), c.stream(rows, 250_000))
	for i := range bigCommits {
		places := append(c.draw(bigRows-fresh, rows), span(rows+i*fresh, rows+(i+1)*fresh)...)
		shuffle(c.random, places)
		writeFile(filepath.Join(dir, fmt.Sprintf("big-%02d.parquet", i)), slices.Values([]arrow.RecordBatch{c.upsert(places, i+1).batch()}))
	}
	for i := range smallCommits {
		writeFile(filepath.Join(dir, fmt.Sprintf("small-%03d.parquet", i)), slices.Values([]arrow.RecordBatch{c.rows(c.draw(smallRows, rows), 100+i).batch()}))
	}
	w.totals = c.totals()
	for range 2000 {
		w.Keys = append(w.Keys, c.ids[c.random.IntN(len(c.ids))])
	}
	// It comes last, so that a folder that has it is whole.
	check(os.WriteFile(filepath.Join(dir, "expect.json"), must(json.Marshal(w)), 0o644))
	return w
}

// writeFile writes videos in the format that the path's extension names.
func writeFile(path string, batches iter.Seq[arrow.RecordBatch]) {
	file := must(os.Create(path))
	defer file.Close()
	kind := format.Format(strings.TrimPrefix(filepath.Ext(path), "."))
	w := must(format.NewWriter(file, videosSchema(), format.WriterOptions{Format: kind}))
	for batch := range batches {
		check(w.Write(batch))
	}
	check(errors.Join(w.Close(), file.Sync())) // or the next fsync that is timed would wait for it
}

// readEach returns each Parquet file that matches a pattern as one batch.
func readEach(pattern string) (batches []arrow.RecordBatch) {
	for _, path := range must(filepath.Glob(pattern)) {
		batches = append(batches, joined(batchesOf(path)))
	}
	return batches
}

// batchesOf yields the videos in a file. A batch is valid until the next.
func batchesOf(path string) iter.Seq[arrow.RecordBatch] {
	return func(yield func(arrow.RecordBatch) bool) {
		in := must(format.Open([]string{path}, format.Options{}))
		defer in.Close()
		for batch, err := range in.Batches(context.Background(), table.Spec{Schema: videosSchema()}) {
			check(err)
			if !yield(batch.RecordBatch) {
				return
			}
		}
	}
}
