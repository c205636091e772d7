package parquet

import (
	"bufio"
	"io"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/parquet/page"
)

// A row group ends once it has this many rows or bytes.
const (
	rowGroupRows  = 128 << 10
	rowGroupBytes = 32 << 20
)

// Writer writes a Parquet file to a stream. After an error every call returns it.
type Writer struct {
	out     *bufio.Writer
	size    int64
	columns []Column
	parts   []part
	threads int
	footer  *Footer
	pending column.Batch
	err     error
}

// part is what one chunk of a row group holds: a column, or one leaf of a nested one.
type part struct {
	column int
	leaf   *page.Node
}

// NewWriter starts a file. Columns are encoded on up to threads goroutines.
func NewWriter(out io.Writer, columns []Column, threads int) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), columns: columns, threads: threads, footer: NewFooter(columns, nil)}
	for i, c := range columns {
		for _, leaf := range c.Layout().Leaves {
			w.parts = append(w.parts, part{i, leaf})
		}
		w.pending.Columns = append(w.pending.Columns, column.New(c.Type))
	}
	w.err = w.write([]byte(Magic))
	return w
}

// Write adds rows, given as one vector for each column. It does not keep them.
func (w *Writer) Write(vectors []*column.Vector) error {
	if w.err == nil {
		w.err = w.check(vectors)
	}
	for from := 0; w.err == nil && len(vectors) > 0 && from < vectors[0].Len; {
		to := min(vectors[0].Len, from+rowGroupRows-w.pending.Rows)
		for i, v := range vectors {
			w.pending.Columns[i].AppendRange(v, from, to)
		}
		w.pending.Rows += to - from
		from = to
		if w.pending.Rows == rowGroupRows || w.pending.Size() >= rowGroupBytes {
			w.err = w.flush()
		}
	}
	return w.err
}

func (w *Writer) check(vectors []*column.Vector) error {
	if len(vectors) != len(w.columns) {
		return fault.Invalidf("a batch of %d columns does not fit a Parquet file of %d", len(vectors), len(w.columns))
	}
	for i, c := range w.columns {
		if err := c.Check(vectors[i], vectors[0].Len); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) flush() error {
	if w.pending.Rows == 0 {
		return nil
	}
	defer w.pending.Truncate(0)
	return page.EncodeRowGroup(len(w.parts), w.threads, func(i int, e *page.Encoder, c *page.Chunk) error {
		p := w.parts[i]
		v, options := w.pending.Columns[p.column], w.columns[p.column].Options()
		if v.Type.IsNested() {
			return e.EncodeLeaf(c, v, p.leaf, options)
		}
		e.Encode(c, v, options)
		return nil
	}, func(_ int, c *page.Chunk) error {
		w.footer.Add(c, w.size)
		return w.write(c.Data)
	})
}

func (w *Writer) write(data []byte) error {
	n, err := w.out.Write(data)
	w.size += int64(n)
	return err
}

// Close ends the file. It does not close the stream.
func (w *Writer) Close() error {
	if w.err == nil {
		w.err = w.finish()
	}
	if w.err != nil {
		return w.err
	}
	w.err = fault.Errorf(fault.ErrClosed, "the Parquet file is complete, and takes no more")
	return nil
}

func (w *Writer) finish() error {
	if err := w.flush(); err != nil {
		return err
	}
	index, end, err := w.footer.Finish(w.size)
	if err != nil {
		return err
	}
	if err := w.write(append(index, end...)); err != nil {
		return err
	}
	return w.out.Flush()
}
