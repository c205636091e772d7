package web

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table/format"
)

// rowWriter answers with batches, in the schema of the first.
type rowWriter struct {
	reply  *reply
	format format.Format
	schema *arrow.Schema // nil before the first batch
	writer *format.Writer
}

// canChangeColumns reports whether the format can go on with other columns.
func (w *rowWriter) canChangeColumns() bool {
	return w.format == format.JSONL || w.format == format.Table
}

// start ends any rows so far, and begins those of a schema.
func (w *rowWriter) start(s *arrow.Schema) (err error) {
	if err := w.close(); err != nil {
		return err
	}
	w.reply.setFormat(w.format)
	w.schema = s
	w.writer, err = format.NewWriter(w.reply, s, format.WriterOptions{Format: w.format})
	return err
}

func (w *rowWriter) write(batch arrow.RecordBatch) error {
	if w.writer == nil {
		if err := w.start(batch.Schema()); err != nil {
			return err
		}
	}
	return w.writer.Write(batch)
}

func (w *rowWriter) flush() error {
	if err := w.writer.Flush(); err != nil {
		return err
	}
	return w.reply.flush()
}

func (w *rowWriter) close() error {
	if w.writer == nil {
		return nil
	}
	return w.writer.Close()
}
