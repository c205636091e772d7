package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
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
	content   *io.SectionReader
	headBytes int
	temp      *source.Temp
}

func (l *longPage) close() {
	if l != nil {
		_ = l.temp.Close() // nothing in it is needed any more
	}
}

// from returns the page from where a suffix of its head starts.
func (l *longPage) from(rest []byte) *io.SectionReader {
	at := int64(l.headBytes - len(rest))
	return io.NewSectionReader(l.content, at, l.content.Size()-at)
}

func (r *pageReader) isLong(size, entries int) bool {
	meta := &r.chunk.MetaData
	return meta.Type == format.ByteArray && size >= max(longPageBytes, longValueBytes*entries) &&
		(meta.Codec == format.Uncompressed || streamDecompressors[meta.Codec] != nil)
}

// openLong makes r.long the page of the given size that is stored in src, and returns its head.
func (r *pageReader) openLong(codec format.CompressionCodec, src *io.SectionReader, size, entries int) ([]byte, error) {
	r.long = &longPage{content: src}
	if codec != format.Uncompressed {
		if err := r.file.charge(&r.charged.plain, size); err != nil {
			return nil, err
		}
		if err := r.long.decompress(codec, size); err != nil {
			return nil, err
		}
	}
	const entryBytes, paddingBytes = 32, 64 << 10 // more than any writer's levels and lengths take
	r.long.headBytes = min(int(r.long.content.Size()), entryBytes*max(0, entries)+paddingBytes)
	head := resize(nil, r.long.headBytes)
	return head, readAt(r.long.content, head, 0)
}

// decompress moves the page to a temporary file, where it has the given size.
func (l *longPage) decompress(codec format.CompressionCodec, size int) (err error) {
	if l.temp, err = source.NewTemp(); err != nil {
		return err
	}
	dst := &pageWriter{file: l.temp, left: size}
	if err = streamDecompressors[codec](dst, bufio.NewReaderSize(l.content, 64<<10)); err == nil {
		err = dst.finish()
	}
	l.content = io.NewSectionReader(l.temp, 0, int64(size))
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == l.temp.Name() {
		return fmt.Errorf("%w; set TMPDIR to a folder with room for a page of %d MiB", err, size>>20)
	} else if err != nil && !ok {
		return damaged("a page cannot be decompressed: %v", err)
	}
	return err
}

// longValues are the plain byte arrays of a long page, each of which follows its length in four bytes.
type longValues struct {
	page    *io.SectionReader
	offsets []int32 // where each value's length starts, and where the last value ends
}

// findLongValues finds as many whole values as the page has, up to most.
func findLongValues(page *io.SectionReader, most int) (longValues, error) {
	l := longValues{page: page, offsets: []int32{0}}
	var length [4]byte
	for at := int64(0); len(l.offsets) <= most && at+4 <= page.Size(); {
		if err := readAt(page, length[:], at); err != nil {
			return l, err
		}
		at += 4 + int64(binary.LittleEndian.Uint32(length[:]))
		if at <= page.Size() {
			l.offsets = append(l.offsets, int32(at))
		}
	}
	return l, nil
}

func (l longValues) appendRows(dst *column.Vector, rows []int32) error {
	for _, i := range rows {
		if int(i)+1 >= len(l.offsets) {
			return errShortPage
		}
		start := l.offsets[i] + 4
		row := dst.Extend(1, int(l.offsets[i+1]-start))
		dst.Offsets[row+1] = int32(len(dst.Data))
		if err := readAt(l.page, dst.Bytes(row), int64(start)); err != nil {
			return err
		}
	}
	return nil
}
