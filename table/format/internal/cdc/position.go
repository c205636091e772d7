package cdc

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"
)

// A place in MySQL's log is packed into the 63 bits of a positive int64.
const (
	fileBits   = 21
	offsetBits = 32
	rowBits    = 10 // later rows of one event tie, and so keep their order
)

// appendBinlogPosition appends the place of a row in the event at an offset of a file such as mysql-bin.000010.
func appendBinlogPosition(dst, file, offset, row []byte) ([]byte, error) {
	number, fileErr := strconv.ParseUint(string(file[bytes.LastIndexByte(file, '.')+1:]), 10, fileBits)
	at, offsetErr := strconv.ParseUint(string(offset), 10, offsetBits)
	if fileErr != nil || offsetErr != nil {
		return nil, fmt.Errorf("%.80q at %.20q is not a place in a binary log of under %d files of 4 GiB", file, offset, 1<<fileBits)
	}
	within, _ := strconv.ParseUint(string(row), 10, rowBits) // 0 if there is none, and the most if it is too large
	return strconv.AppendUint(dst, (number<<offsetBits|at)<<rowBits|within, 10), nil
}

// appendSequenceNumber appends a number that is written in decimal, or in groups of hex digits between colons.
func appendSequenceNumber(dst, number []byte) ([]byte, error) {
	const longest = 64
	base := 10
	if bytes.ContainsRune(number, ':') {
		base = 16
	}
	if len(number) <= longest {
		if n, ok := new(big.Int).SetString(string(bytes.ReplaceAll(number, []byte(":"), nil)), base); ok && n.Sign() >= 0 {
			return n.Append(dst, 10), nil
		}
	}
	return nil, fmt.Errorf("%.80q is not a log position", number)
}
