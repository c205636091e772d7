package mor

import (
	"encoding/binary"
	"math"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/schema"
)

// formatVersion is the version of the files that this code writes, and the newest that it reads.
const formatVersion = 1

// The trailer follows the table of contents: its size and the format version, of 4 bytes each, and then the magic.
const (
	magic       = "TARN"
	trailerSize = 12
)

// Column is one column of a file.
type Column struct {
	ID   schema.ColumnID
	Name string
	Type schema.Type
}

// ColumnsOf returns some columns of a schema, as a file has them.
func ColumnsOf(s *schema.Schema, ids []schema.ColumnID) []Column {
	columns := make([]Column, len(ids))
	for i, id := range ids {
		col := s.ByID(id)
		columns[i] = Column{ID: id, Name: col.Name, Type: col.Type}
	}
	return columns
}

// contents is a file's table of contents: what the file has, and where each section of its index is.
type contents struct {
	rows       int
	shapes     []change.Shape
	columns    []Column
	sections   []columnSections // for each column
	keySamples section
	// The checksums of all bytes before the contents and after the trailer. They alone cover Parquet's metadata.
	sumBefore, sumAfter uint32
}

type columnSections struct{ pages, bounds section }

// append appends the table of contents and the trailer.
func (c *contents) append(dst []byte) []byte {
	start := len(dst)
	dst = appendNumbers(dst, uint64(c.rows), uint64(len(c.shapes)))
	for _, s := range c.shapes {
		var deletes uint64
		if s.Delete {
			deletes = 1
		}
		dst = appendNumbers(dst, deletes, uint64(s.Groups), uint64(len(s.Columns)))
		for _, id := range s.Columns {
			dst = appendNumbers(dst, uint64(id))
		}
	}
	dst = appendNumbers(dst, uint64(len(c.columns)))
	for i, col := range c.columns {
		dst = appendNumbers(dst, uint64(col.ID), uint64(col.Type.Kind), uint64(col.Type.Precision), uint64(col.Type.Scale))
		dst = c.sections[i].bounds.append(c.sections[i].pages.append(appendBytes(dst, col.Name)))
	}
	dst = appendSum(appendSum(c.keySamples.append(dst), c.sumBefore), c.sumAfter)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-start))
	return append(binary.LittleEndian.AppendUint32(dst, formatVersion), magic...)
}

// parse reads a table of contents, without its trailer, that lies at the given offset of its file.
func (c *contents) parse(data []byte, offset int64) bool {
	f, text := fieldReader{rest: data}, string(data) // the names share one allocation
	c.rows, c.shapes = int(f.int31()), make([]change.Shape, f.count())
	for i := range c.shapes {
		s := &c.shapes[i]
		s.Delete, s.Groups = f.number(1) == 1, schema.GroupSet(f.number(math.MaxUint64))
		if n := f.count(); n > 0 {
			s.Columns = make([]schema.ColumnID, n)
		}
		for j := range s.Columns {
			s.Columns[j] = schema.ColumnID(f.int31())
		}
	}
	c.columns = make([]Column, f.count())
	c.sections = make([]columnSections, len(c.columns))
	for i := range c.columns {
		col := &c.columns[i]
		col.ID, col.Type.Kind = schema.ColumnID(f.int31()), schema.Kind(f.number(math.MaxUint8))
		col.Type.Precision, col.Type.Scale = uint8(f.number(math.MaxUint8)), uint8(f.number(math.MaxUint8))
		size := len(f.bytes())
		col.Name = text[len(data)-len(f.rest)-size:][:size]
		c.sections[i] = columnSections{f.section(offset), f.section(offset)}
		if !col.Type.Valid() {
			return false
		}
	}
	c.keySamples, c.sumBefore, c.sumAfter = f.section(offset), f.sum(), f.sum()
	return f.done()
}
