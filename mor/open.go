package mor

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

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
