package page

import (
	"encoding/binary"

	"github.com/klauspost/compress/huff0"
)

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

// tryHuffman is appendHuffman for a chunk's first page. It takes an alphabet if that is within a tenth of the
// best code.
func (c *compressor) tryHuffman(dst, src []byte, text int) []byte {
	c.alphabet.width = 0
	dst = c.appendHuffman(dst, src, text)
	if !c.alphabet.fit(src[len(src)-text:]) || len(src)-text+text*int(c.alphabet.width)/8 > len(dst)+len(dst)/10 {
		c.alphabet.width = 0
		return dst
	}
	return c.appendHuffman(dst[:0], src, text)
}

// code returns the Huffman table and streams for text, or nil if coding does not shorten it.
func (c *compressor) code(text []byte) []byte {
	if len(text) < leastCompressed {
		return nil
	}
	for tries := 0; c.alphabet.width > 0 && (tries == 0 || c.alphabet.fit(text)); tries++ {
		var ok bool
		if c.coded, ok = c.alphabet.encode(c.coded[:0], text); ok {
			return c.coded
		}
	}
	c.huffman.Reuse = huff0.ReusePolicyNone
	coded, _, err := huff0.Compress4X(text, &c.huffman)
	if err != nil {
		return nil
	}
	return coded
}

// appendHuffman appends a frame for src, whose last bytes are text. What comes before those, the packed lengths of
// the strings, would spoil the code, and is left as it is.
func (c *compressor) appendHuffman(dst, src []byte, text int) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, frameStart...), uint32(len(src)))
	lengths := len(src) - text
	dst, src = append(appendBlockHeader(dst, rawBlock, lengths, false), src[:lengths]...), src[lengths:]
	for len(src) > 0 {
		part := src[:min(len(src), frameBlock)]
		src = src[len(part):]
		coded := c.code(part)
		if coded == nil || literalsHeader+len(coded)+1 >= len(part) {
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

func (d *decompressor) frame(dst, src []byte) bool {
	if len(src) < len(frameStart)+4 || string(src[:len(frameStart)]) != frameStart {
		return false
	}
	for src = src[len(frameStart)+4:]; len(dst) > 0; {
		if len(src) < 3 {
			return false
		}
		header := int(src[0]) | int(src[1])<<8 | int(src[2])<<16
		size := header >> 3
		if 3+size > len(src) {
			return false
		}
		n := min(len(dst), frameBlock)
		switch block, kind := src[3:3+size], header>>1&3; {
		case kind == rawBlock && size <= n:
			n = copy(dst, block)
		case kind != compressedBlock || size <= literalsHeader || !d.literals(dst[:n:n], block[literalsHeader:size-1]):
			return false
		}
		dst, src = dst[n:], src[3+size:]
	}
	return true
}

func (d *decompressor) literals(dst, src []byte) bool {
	if streams, ok := d.alphabet.read(src); ok {
		return d.alphabet.decode(dst, streams)
	}
	table, streams, err := huff0.ReadTable(src, d.huffman)
	if err != nil {
		return false
	}
	d.huffman = table
	out, err := table.Decoder().Decompress4X(dst[:0], streams)
	return err == nil && len(out) == len(dst)
}
