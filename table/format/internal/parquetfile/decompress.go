package parquetfile

import (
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

// decompressors each fill dst exactly, or fail.
var decompressors = map[format.CompressionCodec]func(dst, src []byte) error{
	format.Snappy: decodeSnappy,
	format.Gzip:   decodeGzip,
	format.Brotli: func(dst, src []byte) error { return readExactly(dst, brotli.NewReader(bytes.NewReader(src))) },
	format.Lz4:    decodeHadoopLZ4,
	format.Zstd:   decodeZstd,
	format.Lz4Raw: decodeLZ4,
}

var errPageSize = errors.New("its size is not the one stated")

// decompress returns the size bytes that src stands for: src itself, or r.plain.
func (r *pageReader) decompress(codec format.CompressionCodec, src []byte, size int) ([]byte, error) {
	if codec == format.Uncompressed || size == 0 {
		return src[:min(size, len(src))], nil
	}
	decode, ok := decompressors[codec]
	if !ok {
		return nil, fault.Invalidf("the Parquet compression %s is not supported; write the file with Snappy or zstd", codec)
	}
	if err := r.file.charge(&r.charged.plain, size); err != nil {
		return nil, err
	}
	r.plain = resize(r.plain, size)
	if err := decode(r.plain, src); err != nil {
		return nil, damaged("a page cannot be decompressed: %v", err)
	}
	return r.plain, nil
}

// checkFilled returns err, or else an error unless n bytes fill dst.
func checkFilled(dst []byte, n int, err error) error {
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
	return checkFilled(dst, len(out), err)
}

func decodeGzip(dst, src []byte) error {
	r, err := gzip.NewReader(bytes.NewReader(src))
	if err != nil {
		return err
	}
	return readExactly(dst, r)
}

// readExactly reads on to the end of r, where its checksum is.
func readExactly(dst []byte, r io.Reader) error {
	if _, err := io.ReadFull(r, dst); err != nil {
		return err
	}
	surplus, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return checkFilled(dst, len(dst)+int(surplus), err)
}

func decodeLZ4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	return checkFilled(dst, n, err)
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
