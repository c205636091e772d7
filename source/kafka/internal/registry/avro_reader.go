package registry

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/avro"
)

// avroReader writes Avro's binary encoding as JSON. After an error its methods read nothing, and give zeros.
type avroReader struct {
	output
	rest  []byte
	start int // of this message's JSON
}

const cutOff = "the message is cut off"

func (r *avroReader) long() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail(cutOff)
	}
	if r.err != nil {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *avroReader) take(size int64) (taken []byte) {
	if size < 0 || size > int64(len(r.rest)) {
		r.fail(cutOff)
	}
	if r.err == nil {
		taken, r.rest = r.rest[:size], r.rest[size:]
	}
	return taken
}

// bits reads a little-endian number of some bytes.
func (r *avroReader) bits(size int64) uint64 {
	var word [8]byte
	copy(word[:], r.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

// index reads which of some choices was made.
func (r *avroReader) index(choices int) int {
	i := r.long()
	if i < 0 || i >= int64(choices) {
		r.fail("it has choice %d of only %d", i, choices)
	}
	return int(i)
}

func (r *avroReader) value(t *avroType, depth int) {
	switch t.kind {
	case "null":
		r.raw("null")
	case "boolean":
		b := r.bits(1)
		if b > 1 {
			r.fail("%d is not a boolean", b)
		}
		r.json = strconv.AppendBool(r.json, b == 1)
	case "int", "long":
		r.integer(t, r.long())
	case "float":
		r.float(float64(math.Float32frombits(uint32(r.bits(4)))), 32)
	case "double":
		r.float(math.Float64frombits(r.bits(8)), 64)
	case "string":
		r.string(r.take(r.long()))
	case "bytes":
		r.binary(t, r.take(r.long()))
	case "fixed":
		r.binary(t, r.take(t.size))
	case "enum":
		if i := r.index(len(t.symbols)); r.err == nil {
			r.string([]byte(t.symbols[i]))
		}
	case "union":
		if i := r.index(len(t.parts)); r.err == nil {
			r.value(t.parts[i], depth)
		}
	case "array":
		r.raw("[")
		r.blocks(t, depth)
		r.close(']')
	case "map":
		r.raw("{")
		r.blocks(t, depth)
		r.close('}')
	default:
		r.record(t, depth)
	}
}

// part writes a field or an element, and the comma after it.
func (r *avroReader) part(t *avroType, depth int) {
	if depth >= mostDepth || len(r.json)-r.start > mostBytes {
		r.fail("it is more than %d levels deep, or %d MiB long", mostDepth, mostBytes>>20)
		return
	}
	r.value(t, depth+1)
	r.raw(",")
}

func (r *avroReader) record(t *avroType, depth int) {
	r.raw("{")
	for i := 0; i < len(t.parts) && r.err == nil; i++ {
		r.raw(t.fields[i].label)
		if r.part(t.parts[i], depth); r.err != nil {
			r.blame(t.fields[i].name)
		}
	}
	r.close('}')
}

// blocks writes the elements of an array or the entries of a map.
func (r *avroReader) blocks(t *avroType, depth int) {
	for n := r.long(); n != 0; n = r.long() {
		count := uint64(n)
		if n < 0 { // the block's size follows
			count = -count
			r.long()
		}
		for ; count > 0 && r.err == nil; count-- {
			if t.kind == "map" {
				r.string(r.take(r.long()))
				r.raw(":")
			}
			r.part(t.parts[0], depth)
		}
	}
}

func (r *avroReader) integer(t *avroType, n int64) {
	if t.kind == "int" && n != int64(int32(n)) {
		r.fail("%d is out of range for an int", n)
	}
	switch unit := t.logical.unit; t.logical.name {
	case "date":
		r.time(time.Unix(n*24*60*60, 0), dateLayout)
	case "time":
		r.clock(n, unit)
	case "timestamp":
		r.time(sinceEpoch(n, unit), instantLayout)
	case "local-timestamp":
		r.time(sinceEpoch(n, unit), localLayout)
	default:
		r.int(n)
	}
}

func sinceEpoch(count int64, unit time.Duration) time.Time {
	perSecond := int64(time.Second / unit)
	return time.Unix(count/perSecond, count%perSecond*int64(unit))
}

func (r *avroReader) binary(t *avroType, raw []byte) {
	if r.err != nil {
		return
	}
	switch t.logical.name {
	case "decimal":
		r.decimal(raw, t.scale)
	case "big-decimal":
		after := r.rest
		r.rest = raw
		unscaled := r.take(r.long())
		r.decimal(unscaled, r.long())
		r.rest = after
	case "uuid":
		r.string([]byte(uuid.UUID(raw).String()))
	case "duration":
		r.string([]byte(avro.DurationFromBytes(raw).String()))
	default:
		r.bytes(raw)
	}
}
