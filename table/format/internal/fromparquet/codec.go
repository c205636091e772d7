package fromparquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/tarnlake/tarn/internal/fault"
)

type codec struct {
	// expansion is more than the most bytes that one compressed byte can stand for.
	expansion int64
	// decode fills dst exactly, or fails.
	decode func(dst, src []byte) error
	// stream, if set, does so for a page that is too long for memory.
	stream func(dst *history, src *bufio.Reader) error
}

var codecs = map[format.CompressionCodec]codec{
	format.Snappy: {32, decodeSnappy, streamSnappy},
	format.Gzip:   {1100, decodeGzip, streamGzip},
	format.Brotli: {1 << 21, decodeBrotli, streamBrotli},
	format.Lz4:    {256, decodeHadoopLZ4, nil},
	format.Zstd:   {1 << 16, decodeZstd, streamZstd},
	format.Lz4Raw: {256, decodeLZ4, streamLZ4},
}

var errPageSize = errors.New("its size is not the one stated")

// decompress returns the size bytes that src stands for: src itself, or the start of *buffer.
func decompress(c format.CompressionCodec, buffer *[]byte, src []byte, size int) ([]byte, error) {
	if c == format.Uncompressed || size == 0 {
		return src[:min(size, len(src))], nil
	}
	codec, ok := codecs[c]
	if !ok {
		return nil, fault.Invalidf("the Parquet compression %s is not supported; write the file with Snappy or zstd", c)
	}
	if size < 0 || int64(size) > codec.expansion*int64(len(src)) {
		return nil, damaged("a page of %d bytes claims to hold %d", len(src), size)
	}
	*buffer = resize(*buffer, size)
	if err := codec.decode(*buffer, src); err != nil {
		return nil, damaged("a page cannot be decompressed: %v", err)
	}
	return *buffer, nil
}

func sized(dst []byte, n int, err error) error {
	if err == nil && n != len(dst) {
		return errPageSize
	}
	return err
}

func decodeSnappy(dst, src []byte) error {
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return errPageSize
	}
	_, err := s2.Decode(dst, src)
	return err
}

// zstdDecoder starts no goroutine and is safe for concurrent use, as long as only DecodeAll is called.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

func decodeZstd(dst, src []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	if err == nil && len(out) == len(dst) && &out[0] != &dst[0] {
		copy(dst, out)
	}
	return sized(dst, len(out), err)
}

func decodeGzip(dst, src []byte) error {
	r, err := gzip.NewReader(bytes.NewReader(src))
	if err != nil {
		return err
	}
	return readExactly(dst, r)
}

func decodeBrotli(dst, src []byte) error {
	return readExactly(dst, brotli.NewReader(bytes.NewReader(src)))
}

// readExactly reads on to the end of r, where its checksum is.
func readExactly(dst []byte, r io.Reader) error {
	if _, err := io.ReadFull(r, dst); err != nil {
		return err
	}
	surplus, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return sized(dst, len(dst)+int(surplus), err)
}

func decodeLZ4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	return sized(dst, n, err)
}

// decodeHadoopLZ4 reads blocks that each follow their two sizes, or the bare block that some writers give
// the same name.
func decodeHadoopLZ4(dst, src []byte) error {
	to, from := dst, src
	for len(from) >= 8 {
		size, packed := int(binary.BigEndian.Uint32(from)), int(binary.BigEndian.Uint32(from[4:]))
		if size > len(to) || packed > len(from)-8 || decodeLZ4(to[:size], from[8:8+packed]) != nil {
			break
		}
		to, from = to[size:], from[8+packed:]
	}
	if len(to) == 0 {
		return nil
	}
	return decodeLZ4(dst, src)
}
