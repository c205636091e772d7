package mor

import (
	"encoding/binary"
	"math"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/schema"
)

// formatVersion is the version of the files that this code writes, and the newest that it reads.
const formatVersion = 1

// The trailer follows the root: the root's size and the format version, of 4 bytes each, and then the magic.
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
		c := s.ByID(id)
		columns[i] = Column{ID: id, Name: c.Name, Type: c.Type}
	}
	return columns
}

// section is a checksummed range of a file. An empty one is absent.
type section struct {
	offset, size int64
	sum          uint32
}

// root says what a file holds and where the rest of its index is.
type root struct {
	rows     int
	shapes   []change.Shape
	columns  []Column
	sections []columnSections // for each column
	fences   section
	// The checksums of all bytes before the root and after the trailer. They alone cover Parquet's metadata.
	before, after uint32
}

type columnSections struct{ pages, bounds section }

func (s section) append(dst []byte) []byte {
	if s.size == 0 {
		return append(dst, 0)
	}
	return appendSum(appendNumbers(dst, uint64(s.size), uint64(s.offset)), s.sum)
}

// section reads a reference to a section that ends at or before end.
func (f *fields) section(end int64) (s section) {
	if s.size = int64(f.number(uint64(end))); s.size > 0 {
		s.offset, s.sum = int64(f.number(uint64(end-s.size))), f.sum()
	}
	return s
}

// append appends the root and the trailer.
func (r *root) append(dst []byte) []byte {
	start := len(dst)
	dst = appendNumbers(dst, uint64(r.rows), uint64(len(r.shapes)))
	for _, s := range r.shapes {
		var deletes uint64
		if s.Delete {
			deletes = 1
		}
		dst = appendNumbers(dst, deletes, uint64(s.Groups), uint64(len(s.Columns)))
		for _, id := range s.Columns {
			dst = appendNumbers(dst, uint64(id))
		}
	}
	dst = appendNumbers(dst, uint64(len(r.columns)))
	for i, c := range r.columns {
		dst = appendNumbers(dst, uint64(c.ID), uint64(c.Type.Kind), uint64(c.Type.Precision), uint64(c.Type.Scale))
		dst = r.sections[i].bounds.append(r.sections[i].pages.append(appendBytes(dst, c.Name)))
	}
	dst = appendSum(appendSum(r.fences.append(dst), r.before), r.after)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-start))
	return append(binary.LittleEndian.AppendUint32(dst, formatVersion), magic...)
}

// parse reads a root, without its trailer, that lies at the given offset of its file.
func (r *root) parse(data []byte, offset int64) bool {
	f, text := fields{rest: data}, string(data) // the names share one allocation
	r.rows, r.shapes = int(f.small()), make([]change.Shape, f.count())
	for i := range r.shapes {
		s := &r.shapes[i]
		s.Delete, s.Groups = f.number(1) == 1, schema.GroupSet(f.number(math.MaxUint64))
		if n := f.count(); n > 0 {
			s.Columns = make([]schema.ColumnID, n)
		}
		for j := range s.Columns {
			s.Columns[j] = schema.ColumnID(f.small())
		}
	}
	r.columns = make([]Column, f.count())
	r.sections = make([]columnSections, len(r.columns))
	for i := range r.columns {
		c := &r.columns[i]
		c.ID, c.Type.Kind = schema.ColumnID(f.small()), schema.Kind(f.number(math.MaxUint8))
		c.Type.Precision, c.Type.Scale = uint8(f.number(math.MaxUint8)), uint8(f.number(math.MaxUint8))
		size := len(f.bytes())
		c.Name = text[len(data)-len(f.rest)-size:][:size]
		r.sections[i] = columnSections{f.section(offset), f.section(offset)}
		if !c.Type.Valid() {
			return false
		}
	}
	r.fences, r.before, r.after = f.section(offset), f.sum(), f.sum()
	return f.done()
}
