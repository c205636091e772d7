package mor

import (
	"encoding/binary"
	"math"
)

// fields reads the values of a root or a section in order. Once one is missing or out of range, bad is set
// and all that follow are zero.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) fail() { f.rest, f.bad = nil, true }

func (f *fields) number(most uint64) uint64 {
	x, n := binary.Uvarint(f.rest)
	if n <= 0 || x > most {
		f.fail()
		return 0
	}
	f.rest = f.rest[n:]
	return x
}

func (f *fields) small() int32 { return int32(f.number(math.MaxInt32)) }

// count reads the length of a list whose elements follow, each of at least one byte.
func (f *fields) count() int { return int(f.number(uint64(len(f.rest)))) }

func (f *fields) bytes() []byte {
	n := f.count()
	if n > len(f.rest) {
		f.fail()
		return nil
	}
	value := f.rest[:n:n]
	f.rest = f.rest[n:]
	return value
}

func (f *fields) sum() uint32 {
	if len(f.rest) < 4 {
		f.fail()
		return 0
	}
	x := binary.LittleEndian.Uint32(f.rest)
	f.rest = f.rest[4:]
	return x
}

// done reports whether every value was good and nothing is left.
func (f *fields) done() bool { return !f.bad && len(f.rest) == 0 }

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, x := range numbers {
		dst = binary.AppendUvarint(dst, x)
	}
	return dst
}

func appendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func appendSum(dst []byte, sum uint32) []byte { return binary.LittleEndian.AppendUint32(dst, sum) }
