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

// load reads a file's root, past every cache.
func (s *Store) load(t manifest.TableID, ref manifest.File) (*File, error) {
	f := &File{store: s, table: t, ref: ref}
	if ref.Kind != manifest.Inline {
		if f.path = s.Path(t, ref); ref.Size <= smallFile {
			data, err := f.read(nil, 0, ref.Size, nil)
			if err != nil {
				return nil, err
			}
			f.held = data
		}
		return f, f.readRoot()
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
	f.held = data[:len(data):len(data)]
	return f, f.readRoot()
}

func (f *File) readRoot() error {
	f.rootEnd = f.ref.Size
	if f.ref.Kind == manifest.Parquet {
		const ending = 8 // the footer's size, and Parquet's magic
		data, err := f.read(nil, f.ref.Size-ending, ending, nil)
		if err != nil {
			return err
		}
		f.rootEnd -= ending + int64(binary.LittleEndian.Uint32(data))
	}
	const usualRoot = 1024
	size := min(f.rootEnd, usualRoot)
	if size < trailerSize {
		return f.corrupt("its index is missing")
	}
	data, err := f.read(nil, f.rootEnd-size, size, nil)
	if err != nil {
		return err
	}
	trailer := data[size-trailerSize:]
	if string(trailer[8:]) != magic {
		return f.corrupt("its index is missing")
	}
	version, whole := binary.LittleEndian.Uint32(trailer[4:]), int64(binary.LittleEndian.Uint32(trailer))+trailerSize
	if f.rootStart = f.rootEnd - whole; whole <= size {
		data = data[size-whole:]
	} else if data, err = f.read(nil, f.rootStart, whole, nil); err != nil {
		return err
	}
	switch intact := xxhash.Sum64(data) == f.ref.Sum; {
	case version > formatVersion && intact:
		return fault.Invalidf("%s has format version %d, and this tarn reads up to version %d; upgrade tarn", f.name(), version, formatVersion)
	case version > formatVersion:
		return f.corrupt("its index fails its checksum, and claims format version %d, which is newer than %d", version, formatVersion)
	case !intact:
		return f.corrupt("its index fails its checksum")
	case !f.parse(data[:whole-trailerSize], f.rootStart):
		return f.corrupt("its index is malformed")
	}
	f.prepare(whole)
	return nil
}
