package mor

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"sync/atomic"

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
	sections   []columnSections // for each column, and then for each leaf of the nested ones
	keySamples section
	// The checksums of all bytes before the contents and after the trailer. They alone cover Parquet's metadata.
	sumBefore, sumAfter uint32
}

type columnSections struct{ pages, bounds section }

func (c columnSections) append(dst []byte) []byte { return c.bounds.append(c.pages.append(dst)) }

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
	leaves := c.sections[len(c.columns):]
	for i, col := range c.columns {
		dst = appendNumbers(dst, uint64(col.ID), uint64(col.Type.Kind), uint64(col.Type.Precision), uint64(col.Type.Scale))
		dst = c.sections[i].append(appendBytes(dst, col.Name))
		if col.Type.IsNested() {
			fields, _ := col.Type.Nested.MarshalBinary() // which cannot fail
			dst = appendBytes(dst, fields)
			for range col.Type.Leaves() {
				dst, leaves = leaves[0].append(dst), leaves[1:]
			}
		}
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
		if col.Type.IsNested() && col.Type.Nested.UnmarshalBinary(f.bytes()) != nil || !col.Type.Valid() {
			return false
		}
		for leaf := 0; col.Type.IsNested() && !f.bad && leaf < col.Type.Leaves(); leaf++ {
			c.sections = append(c.sections, columnSections{f.section(offset), f.section(offset)})
		}
	}
	c.keySamples, c.sumBefore, c.sumAfter = f.section(offset), f.sum(), f.sum()
	return f.done()
}

// section is a checksummed range of a file. An empty one is absent.
type section struct {
	offset, size int64
	sum          uint32
}

func (s section) append(dst []byte) []byte {
	if s.size == 0 {
		return append(dst, 0)
	}
	return appendSum(appendNumbers(dst, uint64(s.size), uint64(s.offset)), s.sum)
}

// section reads a reference to a section that ends at or before end.
func (f *fieldReader) section(end int64) (s section) {
	if s.size = int64(f.number(uint64(end))); s.size > 0 {
		s.offset, s.sum = int64(f.number(uint64(end-s.size))), f.sum()
	}
	return s
}

// fieldReader reads the values of a table of contents or a section in order. Once one is missing or out of range,
// bad is set and all that follow are zero.
type fieldReader struct {
	rest []byte
	bad  bool
}

func (f *fieldReader) fail() { f.rest, f.bad = nil, true }

func (f *fieldReader) number(most uint64) uint64 {
	x, n := binary.Uvarint(f.rest)
	if n <= 0 || x > most {
		f.fail()
		return 0
	}
	f.rest = f.rest[n:]
	return x
}

func (f *fieldReader) int31() int32 { return int32(f.number(math.MaxInt32)) }

// count reads the length of a list whose elements follow, each of at least one byte.
func (f *fieldReader) count() int { return int(f.number(uint64(len(f.rest)))) }

func (f *fieldReader) bytes() []byte {
	n := f.count()
	if n > len(f.rest) {
		f.fail()
		return nil
	}
	value := f.rest[:n:n]
	f.rest = f.rest[n:]
	return value
}

func (f *fieldReader) sum() uint32 {
	if len(f.rest) < 4 {
		f.fail()
		return 0
	}
	x := binary.LittleEndian.Uint32(f.rest)
	f.rest = f.rest[4:]
	return x
}

// done reports whether every value was good and nothing is left.
func (f *fieldReader) done() bool { return !f.bad && len(f.rest) == 0 }

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, x := range numbers {
		dst = binary.AppendUvarint(dst, x)
	}
	return dst
}

func appendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func appendSum(dst []byte, sum uint32) []byte { return binary.LittleEndian.AppendUint32(dst, sum) }

// byteList is a section that is a series of byte strings: a column's bounds, or a file's sampled keys.
type byteList struct {
	data    []byte
	offsets []uint32
}

func (l *byteList) at(i int) []byte { return l.data[l.offsets[i]:l.offsets[i+1]:l.offsets[i+1]] }

// loadList returns a section of n strings, which it keeps in loaded.
func (f *File) loadList(loaded *atomic.Pointer[byteList], s section, n int) (*byteList, error) {
	if l := loaded.Load(); l != nil {
		return l, nil
	}
	data, err := f.readSection(s, nil)
	if err != nil {
		return nil, err
	}
	if n > len(data) || len(data) > math.MaxUint32 {
		return nil, f.corrupt("its index is malformed at byte %d", s.offset)
	}
	l, values := &byteList{make([]byte, 0, len(data)-n), make([]uint32, n+1)}, fieldReader{rest: data}
	for i := range n {
		l.data = append(l.data, values.bytes()...)
		l.offsets[i+1] = uint32(len(l.data))
	}
	if !values.done() {
		return nil, f.corrupt("its index is malformed at byte %d", s.offset)
	}
	if loaded.CompareAndSwap(nil, l) {
		f.cacheWith(int64(cap(l.data) + 4*len(l.offsets)))
	}
	return l, nil
}

func (f *File) readSection(s section, count *atomic.Int64) ([]byte, error) {
	if s.size == 0 {
		return nil, nil
	}
	data, err := f.read(nil, s.offset, s.size, count)
	if err == nil && crc32.ChecksumIEEE(data) != s.sum {
		return nil, f.corrupt("its index fails its checksum at byte %d", s.offset)
	}
	return data, err
}
