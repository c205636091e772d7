package parquetfile

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/fault"
)

const (
	maxPageBytes     = 1536 << 20
	maxHeaderBytes   = 64 << 20 // statistics may hold whole values
	usualHeaderBytes = 1 << 10
	readAheadBytes   = 32 << 10 // so that small pages do not cost a read each
)

// page is a page of any kind, decompressed. It is valid until its reader gives the next one.
type page struct {
	kind     format.PageType
	entries  int
	encoding format.Encoding
	v1       format.DataPageHeader // says how the levels are encoded in a page of version 1
	// A page of version 2 has its levels apart. In version 1 they are at the start of data.
	repetitions, definitions []byte
	data                     []byte
	long                     *longPage // if set, data is only the start of it
}

// pageReader reads the pages of a column chunk, one after another. A chunk's stated size serves only as a hint,
// since old writers got it wrong.
type pageReader struct {
	file     *File
	chunk    *columnChunk
	position int64
	buffered []byte // the bytes from position on that have been read, in raw
	raw      []byte
	plain    []byte    // the last page, decompressed
	long     *longPage // the last page, if it is one
	charged  struct{ raw, plain, decoded int }
}

func (r *pageReader) start(chunk *columnChunk) error {
	if chunk.CryptoMetadata.Value != nil {
		return errEncrypted
	}
	if chunk.FilePath != "" {
		return fault.Invalidf("the Parquet file only describes rows that are in %q; load that file", chunk.FilePath)
	}
	r.chunk, r.buffered, r.position = chunk, nil, chunk.MetaData.DataPageOffset
	if at := chunk.MetaData.DictionaryPageOffset; at > 0 && at < r.position {
		r.position = at
	}
	if r.position < int64(len(magic)) || r.position >= r.file.data.Size() {
		return damaged("a column starts at byte %d, outside the file's data", r.position)
	}
	return nil
}

// resize returns a buffer of n bytes, followed by the spare capacity that bitpack reads into.
func resize(buffer []byte, n int) []byte {
	if cap(buffer) < n+bitpack.PaddingInt64 {
		return make([]byte, n, n+n/16+2*bitpack.PaddingInt64)
	}
	return buffer[:n]
}

// buffer makes r.buffered hold n bytes, or all that the file has left.
func (r *pageReader) buffer(n int) error {
	left := r.file.data.Size() - r.position
	if int64(len(r.buffered)) >= min(int64(n), left) {
		return nil
	}
	n = int(min(left, max(int64(n+usualHeaderBytes), min(readAheadBytes, r.chunk.MetaData.TotalCompressedSize))))
	if err := r.file.charge(&r.charged.raw, n); err != nil {
		return err
	}
	r.raw = resize(r.raw, n)
	r.buffered = r.raw
	return readAt(r.file.data, r.buffered, r.position)
}

func (r *pageReader) skip(n int) {
	r.buffered = r.buffered[min(n, len(r.buffered)):]
	r.position += int64(n)
}

// header reads the next page's header, and checks its sizes.
func (r *pageReader) header() (*format.PageHeader, error) {
	h, at := new(format.PageHeader), r.position
	for want := usualHeaderBytes; ; want *= 8 {
		if err := r.buffer(want); err != nil {
			return nil, err
		}
		n, err := unmarshal(r.buffered, h)
		if err == nil {
			r.skip(n)
			break
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) || len(r.buffered) < want || want >= maxHeaderBytes {
			return nil, damaged("the page header at byte %d cannot be read: %v", at, err)
		}
	}
	if h.CompressedPageSize < 0 || int64(h.CompressedPageSize) > r.file.data.Size()-r.position || h.UncompressedPageSize < 0 {
		return nil, damaged("the page at byte %d claims %d bytes, which the file does not have", at, h.CompressedPageSize)
	}
	if size := max(h.CompressedPageSize, h.UncompressedPageSize); size > maxPageBytes {
		return nil, fault.Invalidf("the Parquet page at byte %d claims %d bytes, and the limit is %d MiB; "+
			"unless the file is damaged, write it with smaller pages", at, size, maxPageBytes>>20)
	}
	return h, nil
}

func (r *pageReader) next() (p page, _ error) {
	r.long.close()
	r.long = nil
	at := r.position
	h, err := r.header()
	if err != nil {
		return p, err
	}
	p.kind = h.Type
	codec, stored := r.chunk.MetaData.Codec, int(h.CompressedPageSize)
	var repetitionBytes, levelBytes int // which a page of version 2 starts with, never compressed
	switch v1, v2 := h.DataPageHeader, h.DataPageHeaderV2; {
	case h.Type == format.DictionaryPage && h.DictionaryPageHeader.Valid:
		p.entries, p.encoding = int(h.DictionaryPageHeader.V.NumValues), format.Plain
	case h.Type == format.DataPage && v1.Valid:
		p.entries, p.encoding, p.v1 = int(v1.V.NumValues), v1.V.Encoding, v1.V
	case h.Type == format.DataPageV2 && v2.Valid:
		p.entries, p.encoding = int(v2.V.NumValues), v2.V.Encoding
		repetitionBytes = int(v2.V.RepetitionLevelsByteLength)
		levelBytes = repetitionBytes + int(v2.V.DefinitionLevelsByteLength)
		if v2.V.IsCompressed.Valid && !v2.V.IsCompressed.V {
			codec = format.Uncompressed
		}
	case h.Type == format.IndexPage:
		r.skip(stored)
		return p, nil
	default:
		return p, damaged("a page is of no known kind")
	}
	size := int(h.UncompressedPageSize) - levelBytes
	if repetitionBytes < 0 || levelBytes < repetitionBytes || levelBytes > stored || size < 0 {
		return p, errShortPage
	}
	isLong := r.isLong(int(h.UncompressedPageSize), p.entries)
	inMemory := stored
	if isLong {
		inMemory = levelBytes
	}
	if err := r.buffer(inMemory); err != nil {
		return p, err
	}
	body := r.buffered[:inMemory]
	rest := io.NewSectionReader(r.file.data, r.position+int64(inMemory), int64(stored-inMemory))
	r.skip(stored)
	if err := verifyChecksum(uint32(h.CRC), body, rest, at); err != nil {
		return p, err
	}
	p.repetitions, p.definitions = body[:repetitionBytes], body[repetitionBytes:levelBytes]
	if isLong {
		p.data, err = r.openLong(codec, rest, size, p.entries)
		p.long = r.long
	} else {
		p.data, err = r.decompress(codec, body[levelBytes:], size)
	}
	return p, err
}

// verifyChecksum checks the page at a position, whose bytes are body and then rest. A checksum of 0 stands for none.
func verifyChecksum(want uint32, body []byte, rest *io.SectionReader, at int64) error {
	if want == 0 {
		return nil
	}
	sum := crc32.NewIEEE()
	sum.Write(body)
	if rest.Size() > 0 {
		if _, err := io.Copy(sum, io.NewSectionReader(rest.Outer())); err != nil {
			return err
		}
	}
	if sum.Sum32() != want {
		return damaged("the page at byte %d fails its checksum", at)
	}
	return nil
}
