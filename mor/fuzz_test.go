package mor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

func FuzzLogBlocks(f *testing.F) { fuzzFile(f, manifest.Log) }
func FuzzBaseFile(f *testing.F)  { fuzzFile(f, manifest.Parquet) }
func FuzzBloomFile(f *testing.F) { fuzzFile(f, manifest.Bloom) }

// sampleFiles returns small files of a kind that have each encoding and codec between them.
func sampleFiles(t testing.TB, kind manifest.FileKind) (files [][]byte) {
	l := newLake(t)
	l.reopen(disktest.New(), 0)
	l.check(disk.MkdirAll(l.options.FS, l.dir))
	sparse := integers(int32Type, 300, func(i int) int64 { return int64(i * i * i * i) })
	for i := 0; i < sparse.Len; i += 3 {
		sparse.SetNull(i)
	}
	for _, v := range []*column.Vector{
		sparse,
		parsed(t, numbered("list<struct<a int32, b map<string,list<bool>>>>"),
			slices.Repeat([]string{`[{"a":1,"b":{"k":[true,null],"l":[]}},null,{"b":{"":null}}]`, "null", "[]", `[{"b":{}},{}]`, "[null,null]"}, 8)...),
		parsed(t, numbered("struct<a string, b struct<c float64>>"),
			slices.Repeat([]string{`{"a":"x","b":{"c":1.5}}`, `{"b":{"c":2}}`, "null", `{"b":{}}`, "{}"}, 42)...),
		texts(300, func(i int) string { return []string{"", "a", "long"}[i%3] }),
		texts(60, func(i int) string { return fmt.Sprint(strings.Repeat("again and ", 4), i) }),
		texts(80, func(i int) string { return fmt.Sprintf("%016x", xxhash.Sum64String(fmt.Sprint(i))) }),
	} {
		if kind == manifest.Bloom && v.Type.IsNested() {
			continue
		}
		vectors := []*column.Vector{integers(int64Type, v.Len, func(i int) int64 { return int64(i * 3) }), v}
		ref := l.write(min(kind, manifest.Log), vectors, 200, 1)
		if kind == manifest.Bloom {
			var err error
			ref, err = l.BuildBloom(table, l.newID(), ref, []schema.ColumnID{2})
			l.check(err)
		}
		data, err := disk.ReadFile(l.options.FS, l.Path(table, ref))
		l.check(err)
		files = append(files, data)
	}
	return files
}

// resign makes the checksums of a changed file hold again, as far as it can be parsed, so that the fuzzer gets
// past them. It returns the checksum of the table of contents.
func resign(data []byte, kind manifest.FileKind) uint64 {
	end := len(data)
	if kind == manifest.Parquet && end >= 8 {
		end -= 8 + int(binary.LittleEndian.Uint32(data[end-8:]))
	}
	if end < trailerSize {
		return 0
	}
	start := end - trailerSize - int(binary.LittleEndian.Uint32(data[end-trailerSize:]))
	var r contents
	if start < 0 {
		return 0
	} else if !r.parse(data[start:end-trailerSize], int64(start)) {
		return xxhash.Sum64(data[start:end])
	}
	bytesOf := func(s section) []byte { return data[s.offset:][:s.size] }
	correct := func(within []byte, s section) {
		if at := bytes.Index(within, appendSum(nil, s.sum)); at >= 0 && s.size > 0 {
			binary.LittleEndian.PutUint32(within[at:], crc32.ChecksumIEEE(bytesOf(s)))
		}
	}
	for at, s := range r.sections {
		if d, ok := parsePageList(bytesOf(s.pages), r.rows, int64(start), at >= len(r.columns)); ok {
			for i := range d.pages {
				correct(bytesOf(s.pages), section{d.pages[i].offset, int64(d.pages[i].Size), d.pages[i].Sum})
			}
			for i := range d.dictionaries {
				correct(bytesOf(s.pages), section{d.dictionaries[i].offset, int64(d.dictionaries[i].Size), d.dictionaries[i].Sum})
			}
		}
		correct(data[start:end], s.pages)
		correct(data[start:end], s.bounds)
	}
	for _, s := range []section{r.keySamples, {0, int64(start), r.sumBefore}, {int64(end), int64(len(data) - end), r.sumAfter}} {
		correct(data[start:end], s)
	}
	return xxhash.Sum64(data[start:end])
}

// storeOf returns a store that has one file.
func storeOf(t *testing.T, data []byte, ref manifest.File) *Store {
	s := NewStore(Options{FS: disktest.New(), Lake: "/"})
	t.Cleanup(func() { _ = s.Close() })
	if err := errors.Join(disk.MkdirAll(s.options.FS, table.Dir("/")), disk.WriteFile(s.options.FS, s.Path(table, ref), data)); err != nil {
		t.Fatal(err)
	}
	return s
}

func fuzzFile(f *testing.F, kind manifest.FileKind) {
	samples := sampleFiles(f, kind)
	for _, data := range samples {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		readResigned(t, data, kind, slices.ContainsFunc(samples, func(sample []byte) bool { return bytes.Equal(sample, data) }))
	})
}

// readResigned reads a file past its checksums. Unless it is sound it may be refused.
func readResigned(t *testing.T, data []byte, kind manifest.FileKind, sound bool) {
	data = slices.Clone(data)
	ref := manifest.File{Kind: kind, Size: int64(len(data)), Sum: resign(data, kind)}
	s := storeOf(t, data, ref)
	ok := func(err error) bool {
		if err != nil && (sound || !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fault.ErrInvalid)) {
			t.Fatal(err)
		}
		return err == nil
	}
	ok(s.Verify(table, ref))
	file, err := s.Open(table, ref)
	if !ok(err) {
		return
	}
	if kind == manifest.Bloom {
		block := manifest.Block{Bloom: ref, BloomOn: []schema.ColumnID{2}}
		_, err = s.MayContain(table, &block, 2, texts(3, func(i int) string { return fmt.Sprint(i) }), 0, 60)
		ok(err)
	}
	_, _, err = file.Seek([]byte("\x80\x00\x00\x00\x00\x00\x00\x30"), 0, file.Rows())
	ok(err)
	for _, c := range file.Columns() {
		readInEveryWay(t, file, c, ok)
	}
}

func TestNestedColumnsKeepTheirShapeWhicheverByteIsWrong(t *testing.T) {
	for _, data := range sampleFiles(t, manifest.Log)[1:3] {
		for at := range data {
			data[at] ^= 1 << (at % 8)
			readResigned(t, data, manifest.Log, false)
			data[at] ^= 1 << (at % 8)
		}
	}
}

// checkShape checks that a vector's parts fit each other, and that there is nothing inside a NULL.
func checkShape(t *testing.T, v *column.Vector) {
	if !slices.IsSorted(v.Offsets) || v.Type.Width() == 0 && !v.Type.IsNested() && int(v.Offsets[v.Len]) != len(v.Data) {
		t.Fatalf("the offsets %v do not cut %d bytes", v.Offsets, len(v.Data))
	}
	for _, child := range v.Children {
		if _, rows := v.Span(0, v.Len); child.Len != rows {
			t.Fatalf("a %s has %d values of %d", v.Type, child.Len, rows)
		}
		for row := range v.Len {
			if from, to := v.Span(row, row+1); v.IsNull(row) && from < to && (v.Type.Kind != schema.Struct || !child.IsNull(from)) {
				t.Fatalf("row %d of a %s is NULL, and has a value", row, v.Type)
			}
		}
		checkShape(t, child)
	}
}

func readInEveryWay(t *testing.T, f *File, c Column, ok func(error) bool) {
	rows := min(f.Rows(), 10_000)
	var picked []int32
	for row := 1; row < rows; row += 37 {
		picked = append(picked, int32(row))
	}
	_, err := f.Stats(c.ID, 0, rows)
	ok(err)
	for range fetchesToCache + 1 {
		for _, row := range picked[:min(len(picked), 3)] {
			ok(f.ReadColumns([]*column.Vector{column.New(c.Type)}, []schema.ColumnID{c.ID}, []int32{row}, Read{Cache: true}))
		}
	}
	for _, o := range []Read{{}, {Cache: true}} {
		all, some := column.New(c.Type), column.New(c.Type)
		if ok(f.ReadRange(all, c.ID, 0, rows, o)) && all.Len != rows || ok(f.ReadRows(some, c.ID, picked, o)) && some.Len != len(picked) {
			t.Fatalf("got %d and %d values, want %d and %d", all.Len, some.Len, rows, len(picked))
		}
		checkShape(t, all)
		checkShape(t, some)
	}
}

func TestEveryByteOfAFileIsUnderAChecksum(t *testing.T) {
	for _, kind := range []manifest.FileKind{manifest.Parquet, manifest.Log} {
		data := sampleFiles(t, kind)[1]
		ref := manifest.File{Kind: kind, Size: int64(len(data)), Sum: resign(data, kind)}
		for at := range data {
			flipped := slices.Clone(data)
			flipped[at] ^= 1 << (at % 8)
			for _, damaged := range [][]byte{flipped, data[:at]} {
				if err := storeOf(t, damaged, ref).CheckSums(table, ref); !errors.Is(err, fault.ErrCorrupt) || !strings.Contains(err.Error(), ref.Name()) {
					t.Fatalf("%s, damaged at byte %d, gives %v", ref.Name(), at, err)
				}
			}
		}
	}
}

func TestAFileOfANewerVersionIsRefusedByName(t *testing.T) {
	data := sampleFiles(t, manifest.Log)[0]
	binary.LittleEndian.PutUint32(data[len(data)-8:], formatVersion+1)
	ref := manifest.File{Kind: manifest.Log, Size: int64(len(data)), Sum: resign(data, manifest.Log)}
	_, err := storeOf(t, data, ref).Open(table, ref)
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), fmt.Sprint("format version ", formatVersion+1)) {
		t.Fatal(err)
	}
}
