package mor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// File is a file that is open for reading. It is safe for concurrent use. What it returns must not be changed.
type File struct {
	store    *Store
	table    manifest.TableID
	ref      manifest.File
	path     string // of a file on disk
	inMemory []byte // all of a file that is inline or small

	contents
	contentsStart, contentsEnd int64 // with the trailer

	columnIndexes map[schema.ColumnID]int         // if there are many columns, the index of each whose id is not its index plus one
	fields        map[schema.ColumnID]storedField // the nested columns, and the fields within them
	leaves        []storedField
	loaded        []loadedColumn           // for each of sections
	samples       atomic.Pointer[byteList] // the sampled keys, once they have been needed
	memory        atomic.Int64             // what the file is charged in the store's cache
}

// loadedColumn is the sections of a column that have been needed so far.
type loadedColumn struct {
	pageList atomic.Pointer[pageList]
	bounds   atomic.Pointer[byteList]
}

// fewColumns is how many columns are found faster by a search than by a map.
const fewColumns = 32

// prepare makes a file ready once it has its table of contents, which took the given bytes.
func (f *File) prepare(contentsSize int64) {
	f.loaded = make([]loadedColumn, len(f.sections))
	if len(f.sections) > len(f.columns) {
		f.indexFields()
	}
	if len(f.columns) > fewColumns {
		f.columnIndexes = map[schema.ColumnID]int{}
		for i, c := range f.columns {
			if int(c.ID) != i+1 {
				f.columnIndexes[c.ID] = i
			}
		}
	}
	const perFile, perColumn, perPageList = 512, 128, 256
	f.memory.Store(perFile + 4*contentsSize + perColumn*int64(len(f.sections)+2*len(f.fields)))
	if f.inMemory != nil {
		f.memory.Add(int64(len(f.inMemory) + perPageList*len(f.sections)))
	}
}

// cacheWith puts f in the store's cache, charged for that many more bytes. A file in memory was charged for all of
// its index in advance.
func (f *File) cacheWith(more int64) {
	if more == 0 || f.inMemory == nil {
		f.store.files.Put(fileKey{f.table, f.ref.ID}, f, f.memory.Add(more))
	}
}

// Rows returns how many rows the file has.
func (f *File) Rows() int { return f.rows }

// Shapes returns the shapes of the file's rows. If there are several, change.ShapeColumn indexes them.
func (f *File) Shapes() []change.Shape { return f.shapes }

// Columns returns the file's columns, hidden ones too.
func (f *File) Columns() []Column { return f.columns }

// Has reports whether the file has a column, or a field of one.
func (f *File) Has(id schema.ColumnID) bool { return f.pagesOf(id) >= 0 }

// columnIndex returns a column's index in f.columns, or -1.
func (f *File) columnIndex(id schema.ColumnID) int {
	if at := int(id) - 1; at >= 0 && at < len(f.columns) && f.columns[at].ID == id {
		return at
	}
	if f.columnIndexes != nil {
		if at, ok := f.columnIndexes[id]; ok {
			return at
		}
		return -1
	}
	for at := range f.columns {
		if f.columns[at].ID == id {
			return at
		}
	}
	return -1
}

func (f *File) name() string {
	if f.ref.Kind == manifest.Inline {
		return fmt.Sprintf("%s (in the timeline, of table %d)", f.ref.Name(), f.table)
	}
	return disk.Name(f.store.options.FS, f.path)
}

// corrupt returns an error for damage. It also forgets the file, so that the next read finds it if it was restored.
func (f *File) corrupt(format string, args ...any) error {
	f.store.Forget(f.table, f.ref)
	return fault.Corruptf("%s is damaged: %w; restore it from a backup", f.name(), fmt.Errorf(format, args...))
}

func (f *File) checkRows(from, to int) error {
	if from < 0 || from > to || to > f.rows {
		return f.corrupt("it has %d rows, and rows %d to %d are needed", f.rows, from, to)
	}
	return nil
}

// read returns a range of the file, unchecked. It reads into buffer, if that is given and the file is not in memory.
func (f *File) read(buffer *[]byte, offset, size int64, count *atomic.Int64) ([]byte, error) {
	if offset < 0 || size < 0 || offset+size > f.ref.Size {
		return nil, f.corrupt("its index points outside it")
	}
	if count != nil {
		count.Add(size)
	}
	if f.inMemory != nil {
		return f.inMemory[offset : offset+size], nil
	}
	if buffer == nil {
		buffer = new([]byte)
	}
	*buffer = slices.Grow((*buffer)[:0], int(size)+page.Padding)[:size]
	switch n, err := f.store.descriptors.readAt(f.path, *buffer, offset); {
	case int64(n) == size && (err == nil || errors.Is(err, io.EOF)):
		return *buffer, nil
	case errors.Is(err, io.EOF):
		return nil, f.corrupt("it is cut short of its %d bytes", f.ref.Size)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Corruptf("%s is missing (%w); restore it from a backup", f.path, fs.ErrNotExist)
	default:
		return nil, fmt.Errorf("reading %s: %w", f.ref.Name(), err)
	}
}

// smallFile is the size up to which a file is read whole, once. To read each of its columns would cost a call
// to the system, and with thousands of files an opening too.
const smallFile = 16 << 10

// load reads a file's table of contents, bypassing every cache.
func (s *Store) load(t manifest.TableID, ref manifest.File) (*File, error) {
	f := &File{store: s, table: t, ref: ref}
	if ref.Kind != manifest.Inline {
		f.path = s.Path(t, ref)
		if ref.Size <= smallFile {
			data, err := f.read(nil, 0, ref.Size, nil)
			if err != nil {
				return nil, err
			}
			f.inMemory = data
		}
		f.hintEnding()
		return f, f.readContents()
	}
	if s.options.Inline == nil {
		return nil, fault.Invalidf("%s is kept in a timeline, and none is open", f.name())
	}
	data, err := s.options.Inline(t, ref.ID)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) != ref.Size {
		return nil, f.corrupt("it has %d bytes and should have %d", len(data), ref.Size)
	}
	f.inMemory = data[:len(data):len(data)]
	return f, f.readContents()
}

// readContents finds the table of contents from the file's end, checks it against the file's reference, and parses it.
func (f *File) readContents() error {
	f.contentsEnd = f.ref.Size
	if f.ref.Kind == manifest.Parquet {
		const ending = 8 // the footer's size, and Parquet's magic
		data, err := f.read(nil, f.ref.Size-ending, ending, nil)
		if err != nil {
			return err
		}
		f.contentsEnd -= ending + int64(binary.LittleEndian.Uint32(data))
	}
	const usualContents = 1024
	size := min(f.contentsEnd, usualContents)
	if size < trailerSize {
		return f.corrupt("its index is missing")
	}
	data, err := f.read(nil, f.contentsEnd-size, size, nil)
	if err != nil {
		return err
	}
	trailer := data[size-trailerSize:]
	if string(trailer[8:]) != magic {
		return f.corrupt("its index is missing")
	}
	version, whole := binary.LittleEndian.Uint32(trailer[4:]), int64(binary.LittleEndian.Uint32(trailer))+trailerSize
	f.contentsStart = f.contentsEnd - whole
	if whole <= size {
		data = data[size-whole:]
	} else if data, err = f.read(nil, f.contentsStart, whole, nil); err != nil {
		return err
	}
	switch intact := xxhash.Sum64(data) == f.ref.Sum; {
	case version > formatVersion && intact:
		return fault.Invalidf("%s has format version %d, and this tarn reads up to version %d; upgrade tarn", f.name(), version, formatVersion)
	case version > formatVersion:
		return f.corrupt("its index fails its checksum, and claims format version %d, which is newer than %d", version, formatVersion)
	case !intact:
		return f.corrupt("its index fails its checksum")
	case !f.parse(data[:whole-trailerSize], f.contentsStart):
		return f.corrupt("its index is malformed")
	}
	f.prepare(whole)
	return nil
}
