package mor

import (
	"bytes"
	"hash/crc32"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Verify checks every byte of a file against its checksums, Parquet's metadata too, and decodes every page. It
// trusts no cache.
func (s *Store) Verify(t manifest.TableID, ref manifest.File) error {
	s.Forget(t, ref)
	defer s.Forget(t, ref)
	if s.distant != nil && ref.Kind != manifest.Inline {
		s.distant.Evict(s.Path(t, ref))
		if err := s.CheckSums(t, ref); err != nil { // which fetches all of it, in large requests
			return err
		}
	}
	f, err := s.load(t, ref)
	if err != nil {
		return err
	}
	if ref.Kind != manifest.Inline {
		info, err := s.options.FS.Stat(f.path)
		if err != nil {
			return err
		}
		if info.Size() != ref.Size {
			return f.corrupt("it has %d bytes and should have %d", info.Size(), ref.Size)
		}
	}
	for at := range f.sections {
		if err := f.verifyColumn(at); err != nil {
			return err
		}
	}
	if f.keySamples.size > 0 {
		if _, err := f.Fence(0); err != nil {
			return err
		}
	}
	return f.verifySums()
}

// verifySums checks the bytes before and after the table of contents, which was checked when the file was loaded.
func (f *File) verifySums() error {
	if err := f.verifyBytes(0, f.contentsStart, f.sumBefore); err != nil {
		return err
	}
	return f.verifyBytes(f.contentsEnd, f.ref.Size, f.sumAfter)
}

func (f *File) verifyBytes(from, to int64, want uint32) error {
	const readAhead = 128 * fetchBytes
	var buffer []byte
	var sum uint32
	for offset := from; offset < to; offset += fetchBytes {
		if (offset-from)%(readAhead/2) == 0 {
			f.hint(disk.Range{From: offset, To: min(offset+readAhead, to)})
		}
		data, err := f.read(&buffer, offset, min(fetchBytes, to-offset), nil)
		if err != nil {
			return err
		}
		sum = crc32.Update(sum, crc32.IEEETable, data)
	}
	if sum != want {
		return f.corrupt("bytes %d to %d fail their checksum", from, to)
	}
	return nil
}

// verifyColumn decodes the column or the leaf at an index of f.sections, and checks that its statistics are true of it.
func (f *File) verifyColumn(at int) error {
	c := f.columnAt(at)
	if c.Type.IsNested() {
		return f.verifyNesting(f.fields[c.ID])
	}
	list, err := f.pageList(at, nil)
	if err != nil {
		return err
	}
	values := column.Get(c.Type)
	defer values.Free()
	var encoded []byte
	for i := range list.pages {
		p := &list.pages[i]
		values.Reset(c.Type)
		stats, err := f.statsAt(at, int(p.first), p.end())
		if err == nil && p.Values() == 0 {
			continue
		}
		if err == nil && at >= len(f.columns) {
			r := fieldRead{file: f, rows: wantedRows{from: int(p.first), to: p.end()}}
			err = r.read(values, f.leaves[at-len(f.columns)])
		} else if err == nil {
			err = f.ReadRange(values, c.ID, int(p.first), p.end(), Read{})
		}
		if err != nil {
			return err
		}
		least, most := extremeRows(values)
		encoded = column.AppendOrdered(encoded[:0], values, least)
		if bytes.Compare(encoded, stats.Min) < 0 {
			return f.corrupt("row %d of column %q is below its page's bound", int(p.first)+least, c.Name)
		}
		encoded = column.AppendOrdered(encoded[:0], values, most)
		if len(stats.Max) > 0 && bytes.Compare(encoded, stats.Max) > 0 {
			return f.corrupt("row %d of column %q is above its page's bound", int(p.first)+most, c.Name)
		}
		if c.ID == change.ShapeColumn && (c.Type.Width() != 4 || values.Int(least) < 0 || values.Int(most) >= int64(len(f.shapes))) {
			return f.corrupt("a row from %d on has a shape that the file does not list", p.first)
		}
	}
	return nil
}

// verifyNesting puts all values of a nested column together, which fails unless its leaves fit each other.
func (f *File) verifyNesting(s storedField) error {
	const batchRows, batchBytes = 32 << 10, 8 << 20
	values := column.Get(s.Type)
	defer values.Free()
	for from, to := 0, 0; from < f.rows; from = to {
		for to = min(f.rows, from+batchRows); ; to = (from + to) / 2 {
			if bytes, err := f.fieldBytes(s, from, to); err != nil {
				return err
			} else if bytes <= batchBytes || to == from+1 {
				break
			}
		}
		values.Reset(s.Type)
		if err := f.readField(values, s, wantedRows{from: from, to: to}, Read{}); err != nil {
			return err
		}
	}
	return nil
}

// extremeRows returns the rows of the least and the greatest value. There must be one that is not NULL.
func extremeRows(v *column.Vector) (least, most int) {
	least = -1
	for i := range v.Len {
		switch {
		case v.IsNull(i):
		case least < 0:
			least, most = i, i
		case column.Compare(v, i, v, least) < 0:
			least = i
		case column.Compare(v, i, v, most) > 0:
			most = i
		}
	}
	return least, most
}

// CheckSums checks every byte of a file against its checksums. Unlike Verify it decodes no page, and leaves the
// caches alone.
func (s *Store) CheckSums(t manifest.TableID, ref manifest.File) error {
	if ref.Kind != manifest.Inline {
		s.descriptors.forget(s.Path(t, ref)) // an open file would hide that its name is gone
	}
	f, err := s.load(t, ref)
	if err != nil {
		return err
	}
	return f.verifySums()
}
