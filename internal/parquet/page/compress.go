package page

import (
	"encoding/binary"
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
	effort        Effort
	codec         Codec
	skip, backoff int // pages to leave alone before the next try, and after the next failure
	out, other    []byte
	huffman       huff0.Scratch
}

// leastCompressed is the size under which a page is not worth a try.
const leastCompressed = 256

func (c *compressor) start(effort Effort) {
	c.effort, c.codec, c.skip, c.backoff = effort, Uncompressed, 0, 4
}

// compress returns values under the chunk's codec, or nil if that does not save a quarter.
func (c *compressor) compress(values []byte, text bool) []byte {
	if c.effort == Fastest || len(values) < leastCompressed {
		return nil
	}
	if c.skip > 0 {
		c.skip--
		return nil
	}
	codec := c.codec
	if codec == Huffman {
		c.out = c.appendHuffman(c.out[:0], values)
	} else {
		codec, c.out = Snappy, s2.EncodeSnappy(resize(c.out, s2.MaxEncodedLen(len(values))), values)
	}
	if c.codec == Uncompressed && c.effort == Small && text {
		if c.other = c.appendHuffman(c.other[:0], values); len(c.other) < len(c.out)-len(c.out)/8 {
			codec, c.out, c.other = Huffman, c.other, c.out
		}
	}
	if len(c.out) > len(values)-len(values)/4 {
		c.skip, c.backoff = c.backoff, 4*c.backoff
		return nil
	}
	c.codec, c.backoff = codec, 1
	return c.out
}

// The parts of Zstandard (RFC 8878) that a frame of literals needs. Searching for matches, as a full encoder
// does, takes most of its time and finds nothing in identifiers, hashes and other text that Snappy cannot shrink.
const (
	frameStart      = "\x28\xb5\x2f\xfd\xa0" // the magic number; one segment, whose size takes 4 bytes
	frameBlock      = 64 << 10
	rawBlock        = 0
	compressedBlock = 2
	fourStreams     = 0b1110 // Huffman-coded literals, with sizes of 18 bits
	literalsHeader  = 5
)

func (c *compressor) appendHuffman(dst, src []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, frameStart...), uint32(len(src)))
	for len(src) > 0 {
		part := src[:min(len(src), frameBlock)]
		src = src[len(part):]
		c.huffman.Reuse = huff0.ReusePolicyNone
		coded, _, err := huff0.Compress4X(part, &c.huffman)
		if err != nil || len(part) < leastCompressed || literalsHeader+len(coded)+1 >= len(part) {
			dst = append(appendBlockHeader(dst, rawBlock, len(part), len(src) == 0), part...)
			continue
		}
		dst = appendBlockHeader(dst, compressedBlock, literalsHeader+len(coded)+1, len(src) == 0)
		sizes := fourStreams | uint64(len(part))<<4 | uint64(len(coded))<<22
		dst = binary.LittleEndian.AppendUint64(dst, sizes)[:len(dst)+literalsHeader]
		dst = append(append(dst, coded...), 0) // no sequences
	}
	return dst
}

func appendBlockHeader(dst []byte, kind, size int, last bool) []byte {
	header := size<<3 | kind<<1
	if last {
		header |= 1
	}
	return append(dst, byte(header), byte(header>>8), byte(header>>16))
}

// decompressor undoes what compressor did.
type decompressor struct{ huffman *huff0.Scratch }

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
		return dst, d.frame(dst[at:], src)
	default:
		return dst, false
	}
}

func (d *decompressor) frame(dst, src []byte) bool {
	if len(src) < len(frameStart)+4 || string(src[:len(frameStart)]) != frameStart {
		return false
	}
	for src = src[len(frameStart)+4:]; len(dst) > 0; {
		if len(src) < 3 {
			return false
		}
		header := int(src[0]) | int(src[1])<<8 | int(src[2])<<16
		size, n := header>>3, min(len(dst), frameBlock)
		if 3+size > len(src) {
			return false
		}
		switch block := src[3 : 3+size]; {
		case header>>1&3 == rawBlock && size == n:
			copy(dst, block)
		case header>>1&3 != compressedBlock || size <= literalsHeader || !d.literals(dst[:n:n], block[literalsHeader:size-1]):
			return false
		}
		dst, src = dst[n:], src[3+size:]
	}
	return true
}

func (d *decompressor) literals(dst, src []byte) bool {
	table, streams, err := huff0.ReadTable(src, d.huffman)
	if err != nil {
		return false
	}
	d.huffman = table
	out, err := table.Decoder().Decompress4X(dst[:0], streams)
	return err == nil && len(out) == len(dst)
}
