package fromparquet

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
)

// values decodes the values of one page, which has none for its NULLs.
type values interface {
	// read appends the next n values to dst.
	read(dst *column.Vector, n int) error
}

// decoder returns a decoder for a page of at most count values. If a few bytes of the page can stand for a
// long value, longest is the length of the longest, and otherwise it may be the mean.
func (c *leafReader) decoder(encoding format.Encoding, data []byte, count int) (_ values, longest int, err error) {
	physical, width := c.leaf.physical, c.stored.Width()
	if encoding == format.DeltaBinaryPacked || encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray {
		// Such a page is decoded whole, and a few bytes can stand for any number of equal steps.
		if err := c.pages.file.hold(&c.pages.held.decoded, 16*count); err != nil {
			return nil, 0, err
		}
	}
	switch {
	case encoding == format.Plain && c.pages.long != nil:
		page := c.pages.long.from(data)
		return &longValues{page: page}, int(page.Size()) / max(1, count), nil
	case encoding == format.Plain:
		return c.plain(data), len(data) / max(1, count), nil
	case encoding == format.PlainDictionary || encoding == format.RLEDictionary: //nolint:staticcheck // old files have it
		if len(data) == 0 { // all are NULL
			return c.plain(nil), 0, nil
		}
		if c.dictionary == nil || data[0] > 32 {
			return nil, 0, damaged("a page refers to a dictionary that is missing")
		}
		return &dictionaryValues{runs{data: data[1:], width: uint(data[0])}, c.dictionary, &c.scratch}, c.longestEntry, nil
	case len(data) == 0:
		return c.plain(nil), 0, nil
	case encoding == format.RLE && physical == format.Boolean:
		bits, _, err := prefixedRuns(data, 1)
		return &runBools{bits, &c.scratch}, 0, err
	case encoding == format.ByteStreamSplit && physical != format.Boolean && physical != format.ByteArray:
		if width == 0 {
			width = c.leaf.length
		}
		return c.plain(joinStreams(data, width)), 0, nil
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		numbers, _, err := decodeDeltas(data, count)
		return &deltaIntegers{numbers}, 0, err
	case (encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray) && width == 0:
		return newDeltaBytes(data, count, encoding == format.DeltaByteArray, c.pages.long)
	default:
		return nil, 0, fault.Invalidf("the Parquet encoding %s (%d) is not supported for %s; write the file with PLAIN", encoding, encoding, physical)
	}
}

func (c *leafReader) plain(data []byte) values {
	switch c.leaf.physical {
	case format.Boolean:
		return &plainBools{data: data}
	case format.ByteArray:
		return &plainBytes{data}
	case format.FixedLenByteArray, format.Int96:
		return &plainFixed{data, c.leaf.length}
	default:
		return &plainFixed{data, c.stored.Width()}
	}
}

type plainFixed struct {
	data  []byte
	width int
}

func (p *plainFixed) read(dst *column.Vector, n int) error {
	size, start := n*p.width, len(dst.Data)
	if size > len(p.data) {
		return errShortPage
	}
	at := dst.Extend(n, size)
	p.data = p.data[copy(dst.Data[start:], p.data):]
	for i := 1; len(dst.Offsets) > 0 && i <= n; i++ {
		dst.Offsets[at+i] = int32(start + i*p.width)
	}
	return nil
}

type plainBytes struct{ data []byte }

func (p *plainBytes) read(dst *column.Vector, n int) error {
	if 4*n > len(p.data) {
		return errShortPage
	}
	start, at := len(dst.Data), dst.Extend(n, 0)
	ends, end, rest := dst.Offsets[at+1:], start, p.data
	for i := range ends {
		if len(rest) < 4 {
			return errShortPage
		}
		size := int(binary.LittleEndian.Uint32(rest))
		if size > len(rest)-4 {
			return errShortPage
		}
		end, rest = end+size, rest[4+size:]
		ends[i] = int32(end)
	}
	dst.Extend(0, end-start)
	to, from := dst.Data, p.data
	for _, end := range ends {
		from = from[4+copy(to[start:end], from[4:]):]
		start = int(end)
	}
	p.data = rest
	return nil
}

type plainBools struct {
	data []byte
	bit  int
}

func (p *plainBools) read(dst *column.Vector, n int) error {
	if p.bit+n > 8*len(p.data) {
		return errShortPage
	}
	for i := dst.Extend(n, 0); i < dst.Len; i, p.bit = i+1, p.bit+1 {
		dst.Data[i] = p.data[p.bit>>3] >> (p.bit & 7) & 1
	}
	return nil
}

type runBools struct {
	bits    runs
	scratch *[]int32
}

func (r *runBools) read(dst *column.Vector, n int) error {
	bits := grow(r.scratch, n)
	if err := r.bits.read(bits); err != nil {
		return err
	}
	at := dst.Extend(n, 0)
	for i, bit := range bits {
		dst.Data[at+i] = byte(bit & 1)
	}
	return nil
}

// dictionary is the entries of a dictionary page.
type dictionary interface {
	// appendTo appends the entries with the given indexes, and panics at one that is too large.
	appendTo(dst *column.Vector, indexes []int32) error
	free()
}

type heldDictionary struct{ entries *column.Vector }

func (d heldDictionary) appendTo(dst *column.Vector, indexes []int32) error {
	dst.AppendRows(d.entries, indexes)
	return nil
}

func (d heldDictionary) free() { d.entries.Free() }

type dictionaryValues struct {
	indexes runs
	entries dictionary
	scratch *[]int32
}

func (d *dictionaryValues) read(dst *column.Vector, n int) error {
	indexes := grow(d.scratch, n)
	if err := d.indexes.read(indexes); err != nil {
		return err
	}
	// AppendRows would take a negative index for NULL. One that is too large panics, which contain reports.
	if d.indexes.width > 24 && slices.Min(indexes) < 0 {
		return damaged("a page refers to an entry outside its dictionary")
	}
	return d.entries.appendTo(dst, indexes)
}

// grow returns n elements of *scratch, of unspecified value.
func grow(scratch *[]int32, n int) []int32 {
	*scratch = slices.Grow((*scratch)[:0], n)[:n]
	return *scratch
}

// joinStreams undoes BYTE_STREAM_SPLIT, which stores the first bytes of all values, then the second, and so on.
func joinStreams(data []byte, width int) []byte {
	n := len(data) / width
	joined := make([]byte, n*width)
	for stream := 0; n > 0 && stream < width; stream++ {
		for i, b := range data[stream*n:][:n] {
			joined[i*width+stream] = b
		}
	}
	return joined
}
