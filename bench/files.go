package main

import (
	"bufio"
	"context"
	"errors"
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

func each(batches ...arrow.RecordBatch) iter.Seq[arrow.RecordBatch] { return slices.Values(batches) }

// readEach returns each Parquet file that matches a pattern as one batch.
func readEach(pattern string) (batches []arrow.RecordBatch) {
	for _, path := range must(filepath.Glob(pattern)) {
		batches = append(batches, joined(readAll(path)))
	}
	return batches
}

// readAll returns the videos in a file.
func readAll(path string) (batches []arrow.RecordBatch) {
	for batch := range batchesOf(path) {
		batch.Retain()
		batches = append(batches, batch)
	}
	return batches
}

// batchesOf yields the videos in a file. A batch is valid until the next.
func batchesOf(path string) iter.Seq[arrow.RecordBatch] {
	return func(yield func(arrow.RecordBatch) bool) {
		in := must(format.Open([]string{path}, format.Options{}))
		defer in.Close()
		for batch, err := range in.Batches(context.Background(), table.Spec{Schema: videosSchema()}) {
			if check(err); !yield(batch.RecordBatch) {
				return
			}
		}
	}
}

// diskUse returns the size of the files under a folder.
func diskUse(dir string) (bytes int64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		if errors.Is(err, fs.ErrNotExist) { // cleaned meanwhile
			return nil
		}
		return err
	}))
	return bytes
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
