package page

import (
	"slices"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/s2"
)

// Effort is how much time an encoder may spend to save space.
type Effort uint8

// The efforts.
const (
	Fastest Effort = iota // no dictionary, compression or bounds
	Fast                  // dictionaries, and Snappy where it pays
	Small                 // entropy coding too
)

// compressor compresses the pages of one chunk after another. A chunk has one codec, as Parquet requires,
// which is chosen on the first page that any codec shrinks by enough.
type compressor struct {
	effort     Effort
	codec      Codec
	skip       int    // how many pages to leave uncompressed before the next try
	backoff    int    // what skip becomes if that try saves too little
	out, other []byte // the page under the best codec so far, and under the one being tried
	huffman    huff0.Scratch
	fixedCode  fixedCode // used in place of the optimal Huffman code, if it has a width
	coded      []byte
}

// leastCompressed is the size under which a page is not worth a try.
const leastCompressed = 256

func (c *compressor) start(effort Effort) {
	c.effort, c.codec, c.skip, c.backoff = effort, Uncompressed, 0, 4
}

// compress returns values under the chunk's codec, or nil if that does not save enough. Their last text bytes
// are strings.
func (c *compressor) compress(values []byte, text int) []byte {
	if c.effort == Fastest || len(values) < leastCompressed || c.codec == Huffman && text == 0 {
		return nil
	}
	if c.skip > 0 {
		c.skip--
		return nil
	}
	codec := c.codec
	if codec == Huffman {
		c.out = c.appendHuffman(c.out[:0], values, text)
	} else {
		codec, c.out = Snappy, s2.EncodeSnappy(resize(c.out, s2.MaxEncodedLen(len(values))), values)
	}
	if c.codec == Uncompressed && c.effort == Small && text > 0 {
		c.other = c.tryHuffman(c.other[:0], values, text)
		if len(c.other) < len(c.out)-len(c.out)/8 {
			codec, c.out, c.other = Huffman, c.other, c.out
		}
	}
	worth := len(values) / 5
	if c.effort == Fast {
		worth *= 2 // a log is written while its commit waits, and is read for less long than a base
	}
	if len(c.out) > len(values)-worth {
		c.skip, c.backoff = c.backoff, 4*c.backoff
		return nil
	}
	c.codec, c.backoff = codec, 1
	return c.out
}

// decompressor undoes what compressor did.
type decompressor struct {
	huffman   *huff0.Scratch
	fixedCode fixedCode
}

// append adds to dst the size bytes that src decompresses to, and leaves Padding after them.
func (d *decompressor) append(dst, src []byte, codec Codec, size int) ([]byte, bool) {
	at := len(dst)
	dst = slices.Grow(dst, size+Padding)[:at+size]
	switch codec {
	case Uncompressed:
		return dst, copy(dst[at:], src) == size
	case Snappy:
		if n, err := s2.DecodedLen(src); err != nil || n != size {
			return dst, false
		}
		_, err := s2.Decode(dst[at:], src)
		return dst, err == nil
	case Huffman:
		return dst, d.readFrame(dst[at:], src)
	default:
		return dst, false
	}
}
