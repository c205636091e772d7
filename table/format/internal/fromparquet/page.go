package fromparquet

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/fault"
)

const (
	largestPage   = 1536 << 20
	largestHeader = 64 << 20 // statistics may hold whole values
	usualHeader   = 1 << 10
	readAhead     = 32 << 10 // so that small pages do not cost a read each
)

// resize returns a buffer of n bytes, followed by the spare capacity that bitpack reads into.
func resize(buffer []byte, n int) []byte {
	if cap(buffer) < n+bitpack.PaddingInt64 {
		return make([]byte, n, n+n/16+2*bitpack.PaddingInt64)
	}
	return buffer[:n]
}

// pages reads the pages of a column chunk, one after another. A chunk's stated size serves only as a hint,
// since old writers got it wrong.
type pages struct {
	file     *File
	chunk    *format.ColumnMetaData
	position int64
	window   []byte // the bytes from position on that have been read, in raw
	raw      []byte
	plain    []byte    // the last page, decompressed
	long     *longPage // the last page, if it is one
	held     struct{ raw, plain, decoded int }
}

func (p *pages) start(chunk *format.ColumnChunk) error {
	if chunk.CryptoMetadata.Value != nil {
		return errEncrypted
	}
	if chunk.FilePath != "" {
		return fault.Invalidf("the Parquet file only describes rows that are in %q; load that file", chunk.FilePath)
	}
	p.chunk, p.window, p.position = &chunk.MetaData, nil, chunk.MetaData.DataPageOffset
	if at := p.chunk.DictionaryPageOffset; at > 0 && at < p.position {
		p.position = at
	}
	if p.position < int64(len(magic)) || p.position >= p.file.dataEnd {
		return damaged("a column starts at byte %d, outside the file's data", p.position)
	}
	return nil
}

// fetch makes the window hold n bytes, or all that the file has left.
func (p *pages) fetch(n int) error {
	left := p.file.dataEnd - p.position
	if int64(len(p.window)) >= min(int64(n), left) {
		return nil
	}
	n = int(min(left, max(int64(n+usualHeader), min(readAhead, p.chunk.TotalCompressedSize))))
	if err := p.file.hold(&p.held.raw, n); err != nil {
		return err
	}
	p.raw = resize(p.raw, n)
	p.window = p.raw
	return readAt(p.file.src, p.window, p.position)
}

func (p *pages) skip(n int) { p.window, p.position = p.window[n:], p.position+int64(n) }

// next returns a page's header and its bytes as stored, which are valid until the next call. The header's
// statistics are not valid at all. Of a long page it returns the head, which is decompressed already.
func (p *pages) next() (*format.PageHeader, []byte, error) {
	p.long.close()
	p.long = nil
	h, at := new(format.PageHeader), p.position
	for want := usualHeader; ; want *= 8 {
		if err := p.fetch(want); err != nil {
			return nil, nil, err
		}
		n, err := unmarshal(p.window, h)
		if err == nil {
			p.skip(n)
			break
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) || len(p.window) < want || want >= largestHeader {
			return nil, nil, damaged("the page header at byte %d cannot be read: %v", at, err)
		}
	}
	size := int(h.CompressedPageSize)
	if size < 0 || int64(size) > p.file.dataEnd-p.position || h.UncompressedPageSize < 0 {
		return nil, nil, damaged("the page at byte %d claims %d bytes, which the file does not have", at, size)
	}
	if largest := max(size, int(h.UncompressedPageSize)); largest > largestPage {
		return nil, nil, fault.Invalidf("the Parquet page at byte %d claims %d bytes, and the limit is %d MiB; "+
			"unless the file is damaged, write it with smaller pages", at, largest, largestPage>>20)
	}
	if p.isLong(h) {
		err := p.openLong(h, at)
		return h, p.long.head, err
	}
	if err := p.fetch(size); err != nil {
		return nil, nil, err
	}
	body := p.window[:size]
	if p.skip(size); h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(body) {
		return nil, nil, badChecksum(at)
	}
	return h, body, nil
}

func badChecksum(at int64) error { return damaged("the page at byte %d fails its checksum", at) }

func (p *pages) decompress(body []byte, size int) ([]byte, error) {
	if p.long != nil {
		return body, nil
	}
	if err := p.file.hold(&p.held.plain, size); err != nil {
		return nil, err
	}
	return decompress(p.chunk.Codec, &p.plain, body, size)
}
