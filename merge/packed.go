package merge

import (
	"encoding/binary"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Packed is an outcome in few bytes, which may be stored; docs/formats/files.md has the layout. Rows that each take the next
// change of the same blocks, as those of one UPDATE do, take none at all.
type Packed []byte

// Pack returns the outcome without its Keys. It returns nil if a row came from a KeyState with aggregates, since
// those are values, and a Packed has none.
func (o *Outcome) Pack() Packed {
	var effects, rows []byte
	var last []int32                         // by packed effect, the position that had it last
	numbers := make([]int32, len(o.effects)) // each effect's packed number, plus 1
	for i := 0; i < o.Len(); {
		row, end := o.row(i), i+1
		for end < o.Len() && follows(o.row(end), o.row(end-1)) {
			end++
		}
		rows = binary.AppendUvarint(binary.AppendUvarint(rows, uint64(end-i)), uint64(len(row)))
		for _, p := range row {
			if numbers[p.effect] == 0 {
				if o.effects[p.effect].totals != nil {
					return nil
				}
				effects, last = o.effects[p.effect].appendTo(effects), append(last, 0)
				numbers[p.effect] = int32(len(last))
			}
			n := numbers[p.effect] - 1
			rows = binary.AppendVarint(binary.AppendUvarint(rows, uint64(n)), int64(p.position-last[n]))
			last[n] = p.position
		}
		i = end
	}
	packed := make([]byte, 0, 3*binary.MaxVarintLen32+len(effects)+len(rows))
	for _, n := range [...]int{o.Len(), int(o.starts[o.Len()] - o.starts[0]), len(last)} {
		packed = binary.AppendUvarint(packed, uint64(n))
	}
	return append(append(packed, effects...), rows...)
}

// follows reports whether each part of a row is the change after that of the row before, with the same effect.
func follows(row, before []part) bool {
	if len(row) != len(before) {
		return false
	}
	for i, p := range before {
		if row[i] != (part{p.position + 1, p.effect}) {
			return false
		}
	}
	return true
}

func (e *effect) appendTo(dst []byte) []byte {
	intact := uint64(0)
	if e.intact {
		intact = 1
	}
	for _, n := range append([]uint64{intact, uint64(e.groups), uint64(len(e.columns))}, e.columns...) {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// Unpack returns the outcome that was packed. It checks nothing, so bytes that were stored need a checksum.
func (p Packed) Unpack() *Outcome {
	rows, parts := p.next(), p.next()
	o := &Outcome{effects: make([]effect, p.next()), parts: make([]part, parts), starts: make([]int32, rows+1)}
	for i := range o.effects {
		e := &o.effects[i]
		e.intact, e.groups, e.columns = p.next() == 1, schema.GroupSet(p.next()), make(column.Bitmap, p.next())
		for w := range e.columns {
			e.columns[w] = p.next()
		}
	}
	last := make([]int32, len(o.effects))
	for starts, at := o.starts[1:], 0; len(starts) > 0; {
		run, width := int(p.next()), int(p.next())
		parts := o.parts[at : at+run*width]
		for i := range width {
			effect, zigzag := int32(p.next()), p.next()
			last[effect] += int32(zigzag>>1) ^ -int32(zigzag&1)
			parts[i] = part{last[effect], effect}
		}
		for i := range len(parts) - width {
			parts[i+width] = part{parts[i].position + 1, parts[i].effect}
		}
		for i := range starts[:run] {
			at += width
			starts[i] = int32(at)
		}
		starts = starts[run:]
	}
	return o
}

// next takes an unsigned varint off the front.
func (p *Packed) next() uint64 {
	n, size := binary.Uvarint(*p)
	*p = (*p)[size:]
	return n
}
