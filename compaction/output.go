package compaction

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// output is a file that an executor writes. It is made when it gets its first row, and ends with finish or abort.
type output struct {
	executor *executor
	options  mor.WriterOptions
	writer   *mor.Writer
	rows     int
}

func (e *executor) newOutput(kind manifest.FileKind, s *schema.Schema, columns []mor.Column) *output {
	return &output{executor: e, options: mor.WriterOptions{
		Table: e.snap.Table.ID, Kind: kind, Columns: columns, Key: s.Key, NullableKey: s.NullableKey,
		Sorted: kind == manifest.Parquet && s.Keyed(), Threads: e.threads,
	}}
}

func (o *output) append(g rowGroup) error {
	if g.rows == 0 {
		return nil
	}
	if o.writer == nil {
		o.options.ID = o.executor.reserved.NewFile()
		writer, err := o.executor.store.Create(o.options)
		if err != nil {
			return err
		}
		o.writer = writer
	}
	o.rows += g.rows
	return o.writer.Append(g.rows, g.shapes, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
		if err := o.executor.proceed(); err != nil {
			return nil, err
		}
		return g.read(dst, id)
	})
}

// finish returns a block of all the file's rows, of which there must be some.
func (o *output) finish() (manifest.Block, error) {
	file, _, err := o.writer.Finish()
	if err != nil {
		return manifest.Block{}, err
	}
	o.executor.own(file)
	return manifest.Block{File: file, Rows: o.rows, Bytes: file.Size}, nil
}

// abort does nothing after finish.
func (o *output) abort() {
	if o.writer != nil {
		o.writer.Abort()
	}
}

// addBlooms gives the Parquet blocks the bloom filters that the table's settings ask for.
func (e *executor) addBlooms(blocks []manifest.Block) error {
	t := e.snap.Table
	for i := range blocks {
		b := &blocks[i]
		if len(t.Settings.Bloom) == 0 || b.File.Kind != manifest.Parquet {
			continue
		}
		bloom, err := e.store.BuildBloom(t.ID, e.reserved.NewFile(), b.File, t.Settings.Bloom)
		if err != nil {
			return err
		}
		e.own(bloom)
		b.Bloom, b.BloomOn = bloom, t.Settings.Bloom
	}
	return nil
}
