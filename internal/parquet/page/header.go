package page

import (
	"errors"

	"github.com/tarnlake/tarn/internal/limit"
)

// Encoding is how a page holds its values. The numbers are Parquet's.
type Encoding uint8

// The encodings.
const (
	Plain       Encoding = 0
	Delta       Encoding = 5 // DELTA_BINARY_PACKED
	DeltaLength Encoding = 6 // DELTA_LENGTH_BYTE_ARRAY
	Indexed     Encoding = 8 // RLE_DICTIONARY
)

// Codec is how a page's values are compressed. The numbers are Parquet's.
type Codec uint8

// The codecs.
const (
	Uncompressed Codec = 0
	Snappy       Codec = 1
	Huffman      Codec = 6 // a Zstandard frame that holds only literals
)

const (
	// MaxRows is the most rows in a page. Only indexed and sparse pages, which are cheap to search, reach it.
	MaxRows = 4096
	// Padding is how far the decoder may read past the end of a page. It copies a page with less spare capacity.
	Padding = 64

	directRows   = 1024    // that are not NULL, in a page that is not indexed
	defaultBytes = 8 << 10 // of strings in a page
	maxEntries   = 1 << 16 // in a dictionary
	maxRaw       = limit.ValueBytes + 1<<20
)

// The ways in which a page can be unreadable.
var (
	ErrChecksum  = errors.New("a page fails its checksum")
	ErrMalformed = errors.New("a page is malformed")
	ErrTooLarge  = errors.New("the values asked for exceed 2 GiB; read fewer rows at once")
)

// Header is what a reader must know of a page before it reads the bytes.
type Header struct {
	Rows, Nulls int32  // a dictionary's rows are its entries
	Levels      int32  // the bytes that say which rows are NULL; they come first and are never compressed
	Size, Raw   int32  // the page's bytes as stored, and when decompressed
	Bytes       int32  // the total length of its values, if they are of variable width
	Sum         uint32 // CRC-32 (IEEE) of the stored bytes
	// A page of a leaf has Entries, of which Nulls have no value. The first Repeats bytes of its Levels are repetition
	// levels. Both are 0 in any other page.
	Entries, Repeats int32
	Encoding         Encoding
	Codec            Codec
}

// Count is the page's entries if it is a leaf's, and otherwise its rows.
func (h *Header) Count() int32 { return max(h.Rows, h.Entries) }

// Values counts the values that are not NULL.
func (h *Header) Values() int { return int(h.Count() - h.Nulls) }

// Valid reports whether h could describe a data page. The decoder relies on it.
func (h *Header) Valid() bool {
	if h.Entries != 0 && (h.Entries < h.Rows || h.Repeats < 0 || h.Repeats > h.Levels || int64(h.Entries) > max(int64(h.Rows), 8*int64(h.Repeats))) {
		return false
	}
	return h.Rows > 0 && h.Rows <= MaxRows && h.Nulls >= 0 && h.Nulls <= h.Count() && h.validSizes() &&
		(h.Encoding == Indexed || h.Encoding < Indexed && h.Bytes <= h.Raw)
}

// ValidDictionary reports whether h could describe a dictionary.
func (h *Header) ValidDictionary() bool {
	return h.Rows > 0 && h.Rows <= maxEntries && h.Codec == Uncompressed && h.validSizes()
}

func (h *Header) validSizes() bool {
	const bestRatio = 32 // neither codec can do better
	largest := int32(maxRaw)
	if h.Entries > 0 {
		largest *= 3 // one row may have an entry for each byte, with two levels
	}
	return h.Levels >= 0 && h.Levels <= h.Size && h.Size <= h.Raw && h.Raw <= largest && h.Bytes >= 0 &&
		int64(h.Raw) <= bestRatio*int64(h.Size) && (h.Codec != Uncompressed || h.Size == h.Raw)
}
