package fromparquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func streamGzip(dst *history, src *bufio.Reader) error {
	r, err := gzip.NewReader(src)
	if err != nil {
		return err
	}
	return dst.rest(r)
}

func streamBrotli(dst *history, src *bufio.Reader) error { return dst.rest(brotli.NewReader(src)) }

func streamZstd(dst *history, src *bufio.Reader) error {
	const mostWindow = 128 << 20 // as in the zstd command, unless the page itself is larger
	r, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(max(mostWindow, dst.size))))
	if err != nil {
		return err
	}
	defer r.Close()
	return dst.rest(r)
}

// streamSnappy reads a block, which the libraries can decode only from memory into memory.
func streamSnappy(dst *history, src *bufio.Reader) error {
	if size, err := binary.ReadUvarint(src); err != nil {
		return err
	} else if size != uint64(dst.left()) {
		return errPageSize
	}
	for dst.left() > 0 {
		tag, err := src.ReadByte()
		if err != nil {
			return err
		}
		// The low bits of a tag give the kind of element, and so the size of the number that follows.
		kind, n := tag&3, int(tag>>2)
		number, err := littleEndian(src, [...]int{max(0, n-59), 1, 2, 4}[kind])
		switch {
		case err != nil:
		case kind == 0 && n < 60:
			err = dst.literal(src, n+1)
		case kind == 0:
			err = dst.literal(src, number+1)
		case kind == 1:
			err = dst.repeat(n>>3<<8|number, n&7+4)
		default:
			err = dst.repeat(number, n+1)
		}
		if err != nil {
			return err
		}
	}
	return readExactly(nil, src)
}

// streamLZ4 reads a block, as streamSnappy does. Its last sequence has only literals.
func streamLZ4(dst *history, src *bufio.Reader) error {
	for {
		token, err := src.ReadByte()
		if err != nil {
			return err
		}
		n, err := lengthLZ4(src, token>>4)
		if err == nil {
			err = dst.literal(src, n)
		}
		if err != nil {
			return err
		}
		distance, err := littleEndian(src, 2)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			n, err = lengthLZ4(src, token&15)
		}
		if err == nil {
			err = dst.repeat(distance, n+4)
		}
		if err != nil {
			return err
		}
	}
}

// lengthLZ4 adds to half a token the bytes that continue it.
func lengthLZ4(src *bufio.Reader, half byte) (n int, err error) {
	n = int(half)
	for more, b := half == 15, byte(0); more && err == nil; more = b == 255 {
		b, err = src.ReadByte()
		n += int(b)
	}
	return n, err
}

// littleEndian reads a number of n bytes.
func littleEndian(src *bufio.Reader, n int) (x int, _ error) {
	for i := range n {
		b, err := src.ReadByte()
		if err != nil {
			return 0, err
		}
		x |= int(b) << (8 * i)
	}
	return x, nil
}
