package fromparquet

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const deepestThrift = 32

var errThrift = errors.New("it is not valid Thrift")

// unmarshal decodes the Thrift struct that src starts with, and returns its length. v may point into src. If
// src ends too early, the error is io.ErrUnexpectedEOF.
func unmarshal(src []byte, v any) (int, error) {
	// The decoder allocates whatever length a list claims, and recurses without bound, so walk the bytes first.
	walk := thriftWalk{rest: src}
	if walk.value(thrift.STRUCT, 0); walk.err != nil {
		return 0, walk.err
	}
	n := len(src) - len(walk.rest)
	return n, thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(src[:n])).Decode(v)
}

// thriftWalk passes over values in the compact protocol. After an error, all that it reads is zero.
type thriftWalk struct {
	rest []byte
	err  error
}

func (w *thriftWalk) fail(err error) {
	if w.rest = nil; w.err == nil {
		w.err = err
	}
}

func (w *thriftWalk) skip(n uint64) {
	if n > uint64(len(w.rest)) {
		w.fail(io.ErrUnexpectedEOF)
		return
	}
	w.rest = w.rest[n:]
}

func (w *thriftWalk) byte() (b byte) {
	if len(w.rest) > 0 {
		b = w.rest[0]
	}
	w.skip(1)
	return b
}

func (w *thriftWalk) varint() uint64 {
	x, n := binary.Uvarint(w.rest)
	if n < 0 {
		w.fail(errThrift)
		return 0
	}
	w.skip(uint64(max(n, 1)))
	return x
}

func (w *thriftWalk) value(t thrift.Type, depth int) {
	if depth > deepestThrift {
		w.fail(errThrift)
		return
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		w.skip(1)
	case thrift.I16, thrift.I32, thrift.I64:
		w.varint()
	case thrift.DOUBLE:
		w.skip(8)
	case thrift.BINARY:
		w.skip(w.varint())
	case thrift.LIST, thrift.SET:
		header := w.byte()
		n := uint64(header >> 4)
		if n == 15 {
			n = w.varint()
		}
		for ; n > 0 && w.err == nil; n-- {
			w.value(thrift.Type(header&15), depth+1)
		}
	case thrift.STRUCT:
		for header := w.byte(); header != 0; header = w.byte() {
			if header>>4 == 0 {
				w.varint()
			}
			if t := thrift.Type(header & 15); t != thrift.TRUE && t != thrift.FALSE {
				w.value(t, depth+1)
			}
		}
	default:
		w.fail(errThrift)
	}
}
