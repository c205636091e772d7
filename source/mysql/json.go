package mysql

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
)

// The kinds of value in the server's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

const deepestJSON = 200 // twice what the server allows

var errBadJSON = errors.New("the log has JSON that tarn does not understand")

// appendJSON appends, byte for byte, the text that a SELECT gives for a value of binary JSON.
func appendJSON(text []byte, kind byte, data []byte, depth int) ([]byte, error) {
	r := reader{rest: data}
	switch kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		return appendContainer(text, data, kind <= jsonLargeObject, 2+2*int(kind%2), depth+1)
	case jsonLiteral:
		text = append(text, [...]string{"null", "true", "false"}[r.little(1)%3]...)
	case jsonInt16, jsonInt32, jsonInt64:
		text = strconv.AppendInt(text, r.signed(2<<((kind-jsonInt16)/2)), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		text = strconv.AppendUint(text, r.little(2<<((kind-jsonUint16)/2)), 10)
	case jsonDouble:
		text = appendDouble(text, math.Float64frombits(r.little(8)))
	case jsonString:
		text = appendQuoted(text, readVarying(&r))
	case jsonOpaque:
		typ := byte(r.little(1))
		if value := readVarying(&r); !r.short {
			return appendOpaque(text, typ, value)
		}
	default:
		return text, errBadJSON
	}
	if r.short {
		return text, errBadJSON
	}
	return text, nil
}

func readVarying(r *reader) []byte {
	length, n := binary.Uvarint(r.rest)
	r.bytes(n)
	return r.bytes(int(length))
}

// appendContainer appends an object or an array, whose offsets have some width. Its keys are listed first, and then its values.
func appendContainer(text, data []byte, isObject bool, width, depth int) (_ []byte, err error) {
	values, brackets := reader{rest: data}, "[]"
	count, _ := int(values.little(width)), values.little(width)
	var keys reader
	if isObject {
		keys.rest, brackets = values.bytes(count*(width+2)), "{}"
	}
	if values.short || depth > deepestJSON {
		return text, errBadJSON
	}
	at := func(offset uint64) []byte { return data[min(offset, uint64(len(data))):] }
	text = append(text, brackets[0])
	for i := range count {
		if i > 0 {
			text = append(text, ", "...)
		}
		var key reader
		if isObject {
			key.rest = at(keys.little(width))
			text = append(appendQuoted(text, key.bytes(int(keys.little(2)))), ": "...)
		}
		kind, value := byte(values.little(1)), values.rest
		offset := values.little(width)
		if inline := kind >= jsonLiteral && kind <= jsonUint16 || width == 4 && (kind == jsonInt32 || kind == jsonUint32); !inline {
			value = at(offset)
		}
		if values.short || key.short {
			return text, errBadJSON
		}
		if text, err = appendJSON(text, kind, value, depth); err != nil {
			return text, err
		}
	}
	return append(text, brackets[1]), nil
}

func appendQuoted(text, s []byte) []byte {
	text = append(text, '"')
	for _, c := range s {
		if c >= ' ' && c != '"' && c != '\\' {
			text = append(text, c)
		} else if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
			text = append(text, '\\', `"\bfnrt`[i])
		} else {
			text = fmt.Appendf(text, `\u%04x`, c)
		}
	}
	return append(text, '"')
}

// appendDouble uses an exponent below 1e-15, and for whole numbers from 1e15 on.
func appendDouble(text []byte, x float64) []byte {
	magnitude, whole := math.Abs(x), x == math.Trunc(x)
	var buffer [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], x, 'e', -1, 64), []byte("e"))
	switch {
	case magnitude != 0 && magnitude < 1e-15 || magnitude >= 1e15 && whole:
		return strconv.AppendInt(append(append(text, mantissa...), 'e'), int64(number(string(exponent))), 10)
	case whole:
		return strconv.AppendFloat(text, x, 'f', 1, 64)
	}
	return strconv.AppendFloat(text, x, 'f', -1, 64)
}

// appendOpaque appends a value of one of the server's types that JSON lacks.
func appendOpaque(text []byte, typ byte, value []byte) ([]byte, error) {
	r := reader{rest: value}
	switch typ {
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		precision, scale := int(r.little(1)), int(r.little(1))
		if precision == 0 || scale > precision || len(r.rest) < decimalSize(precision, scale) {
			return text, errBadJSON
		}
		return appendDecimal(text, r.rest, precision, scale), nil
	case protocol.MYSQL_TYPE_DATE, protocol.MYSQL_TYPE_DATETIME, protocol.MYSQL_TYPE_TIMESTAMP:
		x := r.little(8)
		text = unpackMoment(x>>24, int(x&(1<<24-1))).appendTo(append(text, '"'), typ != protocol.MYSQL_TYPE_DATE, 6)
	case protocol.MYSQL_TYPE_TIME:
		x := r.signed(8)
		if text = append(text, '"'); x < 0 {
			text, x = append(text, '-'), -x
		}
		text = unpackClock(uint64(x>>24), int(x&(1<<24-1))).appendTo(text, 6)
	case protocol.MYSQL_TYPE_VAR_STRING:
		return appendQuoted(text, value), nil
	default:
		const bytesPerLine = 57
		encoded := fmt.Appendf(nil, "base64:type%d:", typ)
		for ; len(value) > bytesPerLine; value = value[bytesPerLine:] {
			encoded = append(base64.StdEncoding.AppendEncode(encoded, value[:bytesPerLine]), '\n')
		}
		return appendQuoted(text, base64.StdEncoding.AppendEncode(encoded, value)), nil
	}
	return append(text, '"'), nil
}
