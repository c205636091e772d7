package fromparquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length, and the magic
)

// File is an open Parquet file.
type File struct {
	src     io.ReaderAt
	dataEnd int64 // where the footer starts
	groups  []format.RowGroup
	columns []*node
	leaves  int
	held    atomic.Int64 // bytes, by the pages being read
	reading []*leafReader
}

// Open reads the footer of a file of the given size.
func Open(src io.ReaderAt, size int64) (f *File, err error) {
	defer contain(&err)
	var trailer [trailerBytes]byte
	if size >= int64(len(magic)+trailerBytes) {
		if err := readAt(src, trailer[:], size-trailerBytes); err != nil {
			return nil, err
		}
	}
	if string(trailer[4:]) == encryptedMagic {
		return nil, errEncrypted
	}
	if string(trailer[4:]) != magic {
		return nil, fault.Invalidf("the Parquet footer is missing: the file is cut off, or is not Parquet")
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	f = &File{src: src, dataEnd: size - trailerBytes - length}
	if f.dataEnd < int64(len(magic)) {
		return nil, damaged("its footer claims %d bytes, and the file has %d", length, size)
	}
	footer := make([]byte, length)
	if err := readAt(src, footer, f.dataEnd); err != nil {
		return nil, err
	}
	var meta format.FileMetaData
	if _, err := unmarshal(footer, &meta); err != nil {
		return nil, damaged("its footer cannot be read: %v", err)
	}
	return f, f.adopt(&meta)
}

func (f *File) adopt(meta *format.FileMetaData) error {
	if len(meta.Schema) == 0 {
		return damaged("it has no schema")
	}
	parser := schemaParser{rest: meta.Schema}
	root, err := parser.node(level{}, 0)
	if err != nil {
		return err
	}
	if f.columns, f.leaves = root.children, parser.leaves; len(f.columns) == 0 || len(f.columns) > limit.Columns {
		return fault.Invalidf("the file has %d columns; a table has 1 to %d", len(f.columns), limit.Columns)
	}
	for _, g := range meta.RowGroups {
		if g.NumRows == 0 {
			continue
		}
		if g.NumRows < 0 || len(g.Columns) != parser.leaves {
			return damaged("a row group of %d rows has %d of %d columns", g.NumRows, len(g.Columns), parser.leaves)
		}
		f.groups = append(f.groups, g)
	}
	return nil
}

// Close frees the temporary files of its readers, which must not be used again. It does not close the source.
func (f *File) Close() {
	for _, leaf := range f.reading {
		leaf.free()
	}
}

// Fields returns the file's columns, each in the column type that holds its values best.
func (f *File) Fields() []arrow.Field {
	fields := make([]arrow.Field, len(f.columns))
	for i, n := range f.columns {
		t := schema.Of(schema.JSON)
		if n.kind == leafNode {
			t = n.leaf.meaning.typ
		}
		fields[i] = t.Field(n.name)
	}
	return fields
}

// IsText reports whether a column is stored as strings or bytes that stand for nothing else.
func (f *File) IsText(column int) bool {
	l := f.columns[column].leaf
	return l != nil && l.meaning.convert == nil && (l.meaning.typ.Kind == schema.String || l.meaning.typ.Kind == schema.Binary)
}

// Rows returns how many rows the file claims to have.
func (f *File) Rows() (rows int64) {
	for i := range f.groups {
		rows += f.groups[i].NumRows
	}
	return rows
}

// hold raises a buffer's share of the memory for pages to n bytes. A small file may inflate to any size, and
// many columns may name the same page, so they are bounded together.
func (f *File) hold(share *int, n int) error {
	if n <= *share {
		return nil
	}
	held, most := f.held.Add(int64(n-*share)), limit.Inflated(f.dataEnd)
	if *share = n; held > most {
		return fault.Invalidf("the Parquet pages claim %d MiB at once, and the limit for a file of this size is %d MiB; "+
			"unless the file is damaged, write it with smaller pages", held>>20, most>>20)
	}
	return nil
}

func readAt(src io.ReaderAt, dst []byte, at int64) error {
	n, err := src.ReadAt(dst, at)
	if n == len(dst) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return damaged("it ends at byte %d, too early", at+int64(n))
	}
	return err
}

var (
	errEncrypted = fault.Invalidf("the Parquet file is encrypted; decrypt it first")
	errShortPage = damaged("a page has fewer values than it claims")
)

func damaged(format string, args ...any) error {
	return fault.Invalidf("the Parquet file is damaged: %s", fmt.Sprintf(format, args...))
}

// contain turns a panic into an error. The decoders leave some checks to Go's own, which cost nothing more.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("%v", cause)
	}
}
