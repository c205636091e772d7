package mor

import (
	"slices"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// OpenWaits reports whether Open may have to wait for a remote.
func (s *Store) OpenWaits(t manifest.TableID, ref manifest.File) bool {
	if s.distant == nil || ref.Kind == manifest.Inline {
		return false
	}
	_, open := s.files.Get(fileKey{t, ref.ID})
	return !open
}

// hint announces reads of a distant file.
func (f *File) hint(ranges ...disk.Range) {
	if f.store.distant != nil && f.inMemory == nil && len(ranges) > 0 {
		f.store.distant.Prefetch(f.path, ranges...)
	}
}

// hintEnding announces the end of a file that is being opened. Its index grows with its size.
func (f *File) hintEnding() {
	const least, most, share = 32 << 10, 1 << 20, 256
	f.hint(disk.Range{From: max(0, f.ref.Size-min(least+f.ref.Size/share, most)), To: f.ref.Size})
}

// Prefetch says that some columns of a file in a remote will be read: those of the rows listed or, if none are, of all in
// [from, to). Their types, if given, say which leaves of nested ones. It waits for the columns' lists of pages, and not for
// the pages. A failure shows at the read.
func (f *File) Prefetch(ids []schema.ColumnID, types []schema.Type, from, to int, rows []int32) {
	if f.store.distant == nil || f.inMemory != nil || from < 0 || to > f.rows {
		return
	}
	var room [fewColumns]int
	places := room[:0]
	for i, id := range ids {
		switch at := f.pagesOf(id); {
		case at >= len(f.columns) && types != nil:
			places = f.fields[id].appendPlaces(places, types[i])
		case at >= len(f.columns):
			places = f.fields[id].appendPlaces(places, f.fields[id].Type)
		case at >= 0:
			places = append(places, at)
		}
	}
	var ranges []disk.Range
	for _, at := range places {
		if f.loaded[at].pageList.Load() == nil {
			ranges = append(ranges, f.sections[at].pages.bytes(), f.sections[at].bounds.bytes())
		}
	}
	f.hint(ranges...)
	ranges = ranges[:0]
	for _, at := range places {
		list, err := f.pageList(at, nil)
		if err != nil {
			return
		}
		ranges = list.appendRanges(ranges, wantedRows{from, to, rows})
	}
	f.hint(ranges...)
}

func (s section) bytes() disk.Range { return disk.Range{From: s.offset, To: s.offset + s.size} }

// appendPlaces appends the places of the leaves that are read for a vector of some type.
func (s storedField) appendPlaces(places []int, t schema.Type) []int {
	had := len(places)
	if s.Type.IsNested() && t.Kind == s.Type.Kind {
		for i, field := range t.Fields() {
			if at := s.Type.FieldPlace(field.ID, i); at >= 0 {
				places = s.of(s.Children[at]).appendPlaces(places, field.Type)
			}
		}
	}
	if len(places) == had {
		places = append(places, s.at())
	}
	return places
}

// appendRanges appends where the pages of some rows are, with their dictionaries, unless they are in memory.
func (list *pageList) appendRanges(ranges []disk.Range, w wantedRows) []disk.Range {
	add := func(offset int64, size int32) {
		if n := len(ranges); n > 0 && offset >= ranges[n-1].To && offset <= ranges[n-1].To+headerGap {
			ranges[n-1].To = offset + int64(size)
		} else {
			ranges = append(slices.Grow(ranges, 8), disk.Range{From: offset, To: offset + int64(size)})
		}
	}
	for dictionary := int32(-1); w.from < w.to; {
		i := list.find(w.from)
		p := &list.pages[i]
		w.take(p)
		if p.Encoding == page.Indexed && p.dictionary != dictionary {
			dictionary = p.dictionary
			if d := &list.dictionaries[dictionary]; d.cached.Get(false) == nil {
				add(d.offset, d.Size)
			}
		}
		if list.slots[i].cached.Get(false) == nil {
			add(p.offset, p.Size)
		}
	}
	return ranges
}
