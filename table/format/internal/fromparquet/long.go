package fromparquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/table/format/internal/source"
)

// Writers look at the size of a page only every thousand values or so, and so long values make pages of any size.
const (
	longPageBytes  = 8 << 20
	longValueBytes = 256 // the least mean for which a read of each value is cheap
)

// longPage is a page of long values, which stays in a file: the input, or a temporary one if it was compressed. Only
// its head is in memory, and that holds any levels and lengths.
type longPage struct {
	content *io.SectionReader
	head    []byte
	temp    *source.Temp
}

func (l *longPage) close() {
	if l != nil {
		_ = l.temp.Close() // nothing in it is needed any more
	}
}

// from returns the page from where a suffix of its head starts.
func (l *longPage) from(rest []byte) *io.SectionReader {
	at := int64(len(l.head) - len(rest))
	return io.NewSectionReader(l.content, at, l.content.Size()-at)
}

func entriesOf(h *format.PageHeader) int {
	switch h.Type {
	case format.DictionaryPage:
		return int(h.DictionaryPageHeader.V.NumValues)
	case format.DataPageV2:
		return int(h.DataPageHeaderV2.V.NumValues)
	default:
		return int(h.DataPageHeader.V.NumValues)
	}
}

func (p *pages) isLong(h *format.PageHeader) bool {
	size := int(h.UncompressedPageSize)
	return p.chunk.Type == format.ByteArray && size >= max(longPageBytes, longValueBytes*entriesOf(h)) &&
		(p.chunk.Codec == format.Uncompressed || codecs[p.chunk.Codec].stream != nil)
}

// openLong makes p.long the page whose header has just been read from the given position.
func (p *pages) openLong(h *format.PageHeader, at int64) error {
	stored := io.NewSectionReader(p.file.src, p.position, int64(h.CompressedPageSize))
	p.window, p.position, p.long = nil, p.position+stored.Size(), &longPage{content: stored}
	if h.CRC != 0 {
		sum := crc32.NewIEEE()
		if _, err := io.Copy(sum, io.NewSectionReader(stored, 0, stored.Size())); err != nil {
			return err
		} else if sum.Sum32() != uint32(h.CRC) {
			return badChecksum(at)
		}
	}
	levels, compressed := 0, p.chunk.Codec != format.Uncompressed
	if v2 := &h.DataPageHeaderV2.V; h.Type == format.DataPageV2 {
		levels = int(v2.RepetitionLevelsByteLength) + int(v2.DefinitionLevelsByteLength)
		compressed = compressed && (v2.IsCompressed.V || !v2.IsCompressed.Valid)
	}
	if compressed {
		if err := p.inflate(levels, int(h.UncompressedPageSize)); err != nil {
			return err
		}
	}
	const entryBytes, paddingBytes = 32, 64 << 10 // more than any writer's levels and lengths take
	p.long.head = resize(nil, min(int(p.long.content.Size()), entryBytes*max(0, entriesOf(h))+paddingBytes))
	return readAt(p.long.content, p.long.head, 0)
}

// inflate moves p.long to a temporary file, where it has the given size. Its first bytes are not compressed.
func (p *pages) inflate(verbatim, size int) (err error) {
	if err := p.file.hold(&p.held.plain, size); err != nil {
		return err
	}
	if p.long.temp, err = source.NewTemp(); err != nil {
		return err
	}
	src, dst := bufio.NewReaderSize(p.long.content, 64<<10), &history{file: p.long.temp, size: size}
	p.long.content = io.NewSectionReader(p.long.temp, 0, int64(size))
	if err = dst.literal(src, verbatim); err == nil {
		err = codecs[p.chunk.Codec].stream(dst, src)
	}
	if err == nil {
		err = dst.finish()
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == p.long.temp.Name() {
		return fmt.Errorf("%w; set TMPDIR to a folder with room for a page of %d MiB", err, size>>20)
	} else if err != nil && !ok {
		return damaged("a page cannot be decompressed: %v", err)
	}
	return err
}

// longValues is plainBytes for a long page.
type longValues struct {
	page *io.SectionReader
	at   int64
}

// next returns the place and size of the next value.
func (l *longValues) next() (at int64, size int, _ error) {
	var prefix [4]byte
	if at = l.at + int64(len(prefix)); at > l.page.Size() {
		return 0, 0, errShortPage
	}
	if err := readAt(l.page, prefix[:], l.at); err != nil {
		return 0, 0, err
	}
	size = int(binary.LittleEndian.Uint32(prefix[:]))
	if l.at = at + int64(size); l.at > l.page.Size() {
		return 0, 0, errShortPage
	}
	return at, size, nil
}

func (l *longValues) read(dst *column.Vector, n int) error {
	for range n {
		at, size, err := l.next()
		if err == nil {
			err = appendAt(dst, l.page, at, size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func appendAt(dst *column.Vector, page io.ReaderAt, at int64, size int) error {
	row := dst.Extend(1, size)
	dst.Offsets[row+1] = int32(len(dst.Data))
	return readAt(page, dst.Bytes(row), at)
}

// longDictionary is a dictionary whose entries stay in their long page.
type longDictionary struct {
	page    *longPage
	entries []struct{ at, size int32 }
}

// index finds the page's n entries, and returns the size of the longest.
func (d *longDictionary) index(n int) (longest int, _ error) {
	values := longValues{page: d.page.content}
	for range n {
		at, size, err := values.next()
		if err != nil {
			return 0, err
		}
		d.entries, longest = append(d.entries, struct{ at, size int32 }{int32(at), int32(size)}), max(longest, size)
	}
	return longest, nil
}

func (d *longDictionary) appendTo(dst *column.Vector, indexes []int32) error {
	for _, i := range indexes {
		if err := appendAt(dst, d.page.content, int64(d.entries[i].at), int(d.entries[i].size)); err != nil {
			return err
		}
	}
	return nil
}

func (d *longDictionary) free() { d.page.close() }
