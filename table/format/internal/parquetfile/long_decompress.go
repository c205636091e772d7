package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/table/format/internal/source"
)

// streamDecompressors decompress a page that is too long for memory.
var streamDecompressors = map[format.CompressionCodec]func(dst *pageWriter, src *bufio.Reader) error{
	format.Snappy: streamSnappy,
	format.Gzip:   streamGzip,
	format.Brotli: func(dst *pageWriter, src *bufio.Reader) error { return dst.copyAll(brotli.NewReader(src)) },
	format.Zstd:   streamZstd,
	format.Lz4Raw: streamLZ4,
}

const (
	flushBytes = 1 << 20  // are gathered for one write
	nearBytes  = 64 << 10 // stay in memory after it: LZ4 reaches no further back, nor do most writers of Snappy
)

// pageWriter writes a page to a file as it is decompressed, and can repeat what it has written.
type pageWriter struct {
	file    *source.Temp
	left    int    // of the bytes that the page claims
	flushed int    // bytes in the file
	recent  []byte // those that follow
	far     []byte // scratch space for bytes read back from the file
}

func (w *pageWriter) Write(p []byte) (_ int, err error) {
	if len(p) > w.left {
		return 0, errPageSize
	}
	w.left -= len(p)
	w.recent = append(w.recent, p...)
	if n := len(w.recent) - nearBytes; n >= flushBytes {
		_, err = w.file.Write(w.recent[:n])
		w.flushed += n
		w.recent = slices.Delete(w.recent, 0, n)
	}
	return len(p), err
}

func (w *pageWriter) copyAll(src io.Reader) error {
	_, err := io.Copy(w, src)
	return err
}

// literal writes the next n bytes of src.
func (w *pageWriter) literal(src *bufio.Reader, n int) error {
	for n > 0 {
		part, err := src.Peek(min(n, src.Size()))
		if err != nil {
			return err
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
		n -= len(part)
		_, _ = src.Discard(len(part)) // they are buffered, so it cannot fail
	}
	return nil
}

// repeat writes n bytes from some distance back, which may be less than n.
func (w *pageWriter) repeat(distance, n int) error {
	if distance <= 0 || distance > w.flushed+len(w.recent) {
		return errors.New("it repeats bytes from before its start")
	}
	for n > 0 {
		from := len(w.recent) - distance
		part := w.recent[max(0, from):]
		if from < 0 {
			w.far = resize(w.far, min(n, -from))
			part = w.far
			if _, err := w.file.ReadAt(part, int64(w.flushed+from)); err != nil {
				return err
			}
		}
		written, err := w.Write(part[:min(n, len(part))])
		if err != nil {
			return err
		}
		n -= written
		if written == distance && 2*distance <= nearBytes { // the pattern is there twice, so copy both at once
			distance *= 2
		}
	}
	return nil
}

func (w *pageWriter) finish() error {
	if w.left != 0 {
		return errPageSize
	}
	_, err := w.file.Write(w.recent)
	return err
}

func streamGzip(dst *pageWriter, src *bufio.Reader) error {
	r, err := gzip.NewReader(src)
	if err != nil {
		return err
	}
	return dst.copyAll(r)
}

func streamZstd(dst *pageWriter, src *bufio.Reader) error {
	const maxWindow = 128 << 20 // as in the zstd command, unless the page itself is larger
	r, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(max(maxWindow, dst.left))))
	if err != nil {
		return err
	}
	defer r.Close()
	return dst.copyAll(r)
}

// streamSnappy reads a block, which the libraries can decode only from memory into memory.
func streamSnappy(dst *pageWriter, src *bufio.Reader) error {
	if size, err := binary.ReadUvarint(src); err != nil {
		return err
	} else if size != uint64(dst.left) {
		return errPageSize
	}
	for dst.left > 0 {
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
func streamLZ4(dst *pageWriter, src *bufio.Reader) error {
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
