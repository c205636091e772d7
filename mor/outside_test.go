package mor

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	outside "github.com/parquet-go/parquet-go"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// appendOutside appends a value that parquet-go has read.
func appendOutside(v *column.Vector, x outside.Value) {
	switch t := v.Type; {
	case x.IsNull():
		v.AppendNulls(1)
	case t.Kind == schema.Decimal:
		n := big.NewInt(x.Int64())
		if x.Kind() == outside.Int32 {
			n.SetInt64(int64(x.Int32()))
		} else if x.Kind() == outside.FixedLenByteArray {
			n.SetBytes(x.Bytes())
			if x.Bytes()[0] >= 0x80 {
				n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(x.Bytes()))))
			}
		}
		column.Append(v, toInt128(n))
	case t.Width() == 0:
		v.AppendBytes(x.Bytes())
	default:
		at := v.Extend(1, 0)
		copy(v.Data[at*t.Width():], x.Bytes())
	}
}

func TestParquetGoReadsBaseFiles(t *testing.T) {
	for _, vectors := range [][]*column.Vector{assortment(1), bigAssortment()} {
		l := newLake(t)
		data, err := os.ReadFile(l.Path(table, l.write(manifest.Parquet, vectors, 9001, 1)))
		l.check(err)
		f, err := outside.OpenFile(bytes.NewReader(data), int64(len(data)))
		l.check(err)
		for i, want := range vectors {
			if field := f.Schema().Fields()[i]; field.ID() != i+1 || field.Required() != (i == 0) {
				t.Errorf("column %d has the id %d; required: %v", i+1, field.ID(), field.Required())
			}
			got := column.New(want.Type)
			for _, group := range f.RowGroups() {
				l.check(readOutside(t, got, group.ColumnChunks()[i]))
			}
			if d := difference(got, want); d != "" {
				t.Errorf("column %d (%s): %s", i+1, want.Type, d)
			}
		}
		if sorted := f.RowGroups()[0].SortingColumns(); len(sorted) != 1 || sorted[0].Path()[0] != "c1" {
			t.Errorf("the file is sorted by %v", sorted)
		}
	}
}

// readOutside appends a chunk to dst, and checks it against its part of the page index.
func readOutside(t *testing.T, dst *column.Vector, chunk outside.ColumnChunk) error {
	offsets, err := chunk.OffsetIndex()
	if err != nil {
		return err
	}
	index, err := chunk.ColumnIndex()
	if err != nil && !errors.Is(err, outside.ErrMissingColumnIndex) {
		return err
	}
	bounded, pages, values := err == nil, chunk.Pages(), make([]outside.Value, page.MaxRows+1)
	defer pages.Close()
	for i, first := 0, dst.Len; i < offsets.NumPages(); i++ {
		p, err := pages.ReadPage()
		if err != nil {
			return err
		}
		n, err := p.Values().ReadValues(values)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if offsets.FirstRowIndex(i) != int64(dst.Len-first) || bounded && index.NullCount(i) != p.NumNulls() {
			t.Errorf("the page index of column %d miscounts page %d", chunk.Column()+1, i)
		}
		start, bounds := dst.Len, column.New(dst.Type)
		for _, x := range values[:n] {
			appendOutside(dst, x)
		}
		if !bounded || index.NullPage(i) {
			continue
		}
		appendOutside(bounds, index.MinValue(i))
		appendOutside(bounds, index.MaxValue(i))
		for row := start; row < dst.Len; row++ {
			if !dst.IsNull(row) && (column.Compare(dst, row, bounds, 0) < 0 || column.Compare(dst, row, bounds, 1) > 0) {
				t.Fatalf("row %d of column %d is outside its page's bounds", row, chunk.Column()+1)
			}
		}
	}
	return nil
}

func TestPyArrowAndDuckDBReadBaseFiles(t *testing.T) {
	python := os.Getenv("TARN_PYTHON")
	if python == "" {
		t.Skip("set TARN_PYTHON to an interpreter that has pyarrow and duckdb")
	}
	l, arguments := newLake(t), []string{filepath.Join("testdata", "compare.py")}
	large := texts(3, func(i int) string { return letters(seeded(), 70_000+65_536*i-4400) })
	for _, vectors := range [][]*column.Vector{assortment(0), assortment(1), bigAssortment(), videos(50_000), {large}} {
		path := l.Path(table, l.write(manifest.Parquet, vectors, 9001+vectors[0].Len/50_000*50_000))
		var fields []arrow.Field
		var arrays []arrow.Array
		for _, c := range l.describe(manifest.Parquet, vectors).Columns {
			fields = append(fields, arrow.Field{Name: c.Name, Type: c.Type.Arrow(), Nullable: true})
			arrays = append(arrays, vectors[c.ID-1].View(c.Type.Arrow()))
		}
		var expected bytes.Buffer
		batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(vectors[0].Len))
		w := ipc.NewWriter(&expected, ipc.WithSchema(batch.Schema()))
		l.check(errors.Join(w.Write(batch), w.Close(), os.WriteFile(path+".arrows", expected.Bytes(), 0o666)))
		arguments = append(arguments, path)
	}
	if out, err := exec.Command(python, arguments...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
