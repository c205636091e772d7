package page

import (
	"encoding/binary"

	"github.com/klauspost/compress/huff0"
)

// The codec Huffman is a Zstandard frame (RFC 8878) of Huffman-coded literals, with no matches. It serves the text
// that Snappy cannot shrink, such as identifiers and hashes. The frames are made and read here, and not by
// klauspost/compress/zstd, since that package can neither be given a fixedCode nor notice one.
//
// BenchmarkFrames compares the two on pages of 8 KiB, with zstd at its fastest level. On one AMD EPYC core, this
// code is faster by these factors:
//
//	text                             writing     reading     bytes
//	random letters (bench's videos)  5 to 10     6 to 8      5% more
//	hexadecimal hashes, Base64       4 to 10     7 to 8      the same
//	UUIDs, phone numbers             1.3 to 2    1 to 1.3    1 to 2% fewer
//
// The last row has no fixedCode, and goes through huff0. On text with repeats, such as URLs and JSON, Snappy is
// chosen instead: zstd would save a third of its bytes, and take 3 to 9 times as long to read.
const (
	frameStart      = "\x28\xb5\x2f\xfd\xa0" // the magic number; one segment, whose size takes 4 bytes
	frameBlock      = 64 << 10
	rawBlock        = 0
	compressedBlock = 2
	fourStreams     = 0b1110 // Huffman-coded literals, with sizes of 18 bits
	literalsHeader  = 5
)

// tryHuffman is appendHuffman for a chunk's first page. It settles on a fixedCode if the result is at most a tenth
// longer than with the optimal code.
func (c *compressor) tryHuffman(dst, src []byte, text int) []byte {
	c.fixedCode.width = 0
	dst = c.appendHuffman(dst, src, text)
	if !c.fixedCode.fit(src[len(src)-text:]) || len(src)-text+text*int(c.fixedCode.width)/8 > len(dst)+len(dst)/10 {
		c.fixedCode.width = 0
		return dst
	}
	return c.appendHuffman(dst[:0], src, text)
}

// codeLiterals returns the Huffman table and streams for text, or nil if coding does not shorten it.
func (c *compressor) codeLiterals(text []byte) []byte {
	if len(text) < leastCompressed {
		return nil
	}
	for tries := 0; c.fixedCode.width > 0 && (tries == 0 || c.fixedCode.fit(text)); tries++ {
		var ok bool
		if c.coded, ok = c.fixedCode.encode(c.coded[:0], text); ok {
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
		coded := c.codeLiterals(part)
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

// readFrame fills dst from a frame that appendHuffman made, and reports whether that is well formed.
func (d *decompressor) readFrame(dst, src []byte) bool {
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
		case kind != compressedBlock || size <= literalsHeader || !d.readLiterals(dst[:n:n], block[literalsHeader:size-1]):
			return false
		}
		dst, src = dst[n:], src[3+size:]
	}
	return true
}

// readLiterals is the inverse of codeLiterals.
func (d *decompressor) readLiterals(dst, src []byte) bool {
	if streams, ok := d.fixedCode.read(src); ok {
		return d.fixedCode.decode(dst, streams)
	}
	table, streams, err := huff0.ReadTable(src, d.huffman)
	if err != nil {
		return false
	}
	d.huffman = table
	out, err := table.Decoder().Decompress4X(dst[:0], streams)
	return err == nil && len(out) == len(dst)
}
