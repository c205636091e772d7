package cdc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// position is a place in a source's log, as a number of 128 bits. Tables store these numbers, so a source's must
// always keep their scale.
type position struct{ hi, lo uint64 }

func (p position) isZero() bool           { return p == position{} }
func (p position) before(q position) bool { return p.hi < q.hi || p.hi == q.hi && p.lo < q.lo }

func later(p, q position) position {
	if p.before(q) {
		return q
	}
	return p
}

func (p position) String() string {
	if p.hi == 0 {
		return strconv.FormatUint(p.lo, 10)
	}
	return new(big.Int).SetBytes(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, p.hi), p.lo)).String()
}

func (p position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *position) UnmarshalText(digits []byte) (err error) {
	*p, err = parsePosition(digits)
	return err
}

// parsePosition reads a number that is written in decimal, or in groups of hex digits between colons.
func parsePosition(number []byte) (position, error) {
	var p position
	base, valid := uint64(10), len(number) > 0
	if bytes.IndexByte(number, ':') >= 0 {
		base = 16
	}
	for _, c := range number {
		digit := base
		switch lower := c | 0x20; {
		case c == ':':
			continue
		case '0' <= c && c <= '9':
			digit = uint64(c - '0')
		case 'a' <= lower && lower <= 'f':
			digit = uint64(lower-'a') + 10
		}
		high, lo := bits.Mul64(p.lo, base)
		overflow, hi := bits.Mul64(p.hi, base)
		var carry uint64
		p.lo, carry = bits.Add64(lo, digit, 0)
		p.hi, carry = bits.Add64(hi, high, carry)
		valid = valid && digit < base && overflow == 0 && carry == 0
	}
	if !valid {
		return position{}, fmt.Errorf("%.80q is not a log position", number)
	}
	return p, nil
}

// A place in MySQL's log is packed into the 63 bits of a positive int64.
const (
	fileBits   = 21
	offsetBits = 32
	rowBits    = 10
	lastRow    = 1<<rowBits - 1
)

// binlogPosition returns the place of the first row of the event at an offset of a file such as mysql-bin.000010.
func binlogPosition(file, offset []byte) (position, error) {
	number, fileErr := strconv.ParseUint(string(file[bytes.LastIndexByte(file, '.')+1:]), 10, fileBits)
	at, offsetErr := strconv.ParseUint(string(offset), 10, offsetBits)
	if fileErr != nil || offsetErr != nil {
		return position{}, fmt.Errorf("%.80q at %.20q is not a place in a binary log of under %d files of 4 GiB", file, offset, 1<<fileBits)
	}
	return position{lo: (number<<offsetBits | at) << rowBits}, nil
}

// appendTo appends p to a column of type int64, decimal or string.
func (p position) appendTo(dst *column.Vector) error {
	if dst.Type.Kind == schema.Int64 && p.hi == 0 && p.lo <= math.MaxInt64 {
		dst.AppendInt(int64(p.lo))
		return nil
	}
	const zeros = "000000000000000000000000000000000000000" // as many as 128 bits have digits
	digits := p.String()
	if dst.Type.Kind == schema.String { // strings compare by bytes
		digits = zeros[len(digits):] + digits
	}
	if text.Parse(dst, []byte(digits), text.Options{}) != nil {
		return fmt.Errorf("the log position %s does not fit %s; make the column decimal(38,0) or string", p, dst.Type)
	}
	return nil
}
