package page

import "github.com/tarnlake/tarn/internal/column"

// choose returns the encoding for e.values. If it is Indexed, e.distinct has numbered them.
func (e *Encoder) choose() Encoding {
	v := &e.values
	direct, bits := Plain, 8*v.Type.Width() // the best without a dictionary, and what it takes for a value
	entries := min(maxEntries, v.Len/2)
	if e.options.Effort == Fast {
		entries = min(maxEntries, v.Len/8)
	}
	switch {
	case v.Len == 0:
		return Plain
	case v.Type.Width() == 0 && e.options.Effort == Small && numberTexts(&e.distinct, v, 1):
		// However few the rows: PyIceberg cannot read the path of a position delete file in a delta encoding.
		return Indexed
	case v.Type.Width() == 0:
		direct, bits = DeltaLength, 8*(len(v.Data)-int(v.Offsets[0]))/v.Len+4
	case v.Type.IsInteger():
		if width := e.deltaWidth(); width < bits-bits/8 {
			// Deltas are compact already, and only a small dictionary beats them.
			direct, bits, entries = Delta, width, min(v.Len/16, 1<<min(12, max(0, width-2)))
		}
	case !v.Type.IsFloat():
		return Plain
	}
	if e.options.Effort == Fastest || v.Len < leastIndexed || entries < 2 {
		return direct
	}
	var numbered bool
	switch v.Type.Width() {
	case 0:
		numbered = numberTexts(&e.distinct, v, entries)
	case 4:
		numbered = numberFixed(&e.distinct, column.Values[uint32](v), entries)
	default:
		numbered = numberFixed(&e.distinct, column.Values[uint64](v), entries)
	}
	if !numbered {
		return direct
	}
	entries = len(e.distinct.firsts)
	if indexed := v.Len*int(indexWidth(entries)) + entries*8*(v.Size()/v.Len); indexed < v.Len*bits*7/8 {
		return Indexed
	}
	return direct
}

// deltaWidth estimates the bits that a delta takes, from a few blocks spread over the chunk.
func (e *Encoder) deltaWidth() int {
	const samples = 8
	v, total, blocks := &e.values, uint(0), uint(0)
	for from := 0; from+1 < v.Len; from += max(8*blockValues, v.Len/samples) {
		to := min(v.Len, from+blockValues+1)
		var width uint
		if v.Type.Width() == 4 {
			_, width = differences(e.block32[:to-from-1], column.Values[int32](v)[from:to])
		} else {
			_, width = differences(e.block64[:to-from-1], column.Values[int64](v)[from:to])
		}
		total, blocks = total+width, blocks+1
	}
	if blocks == 0 || int(total/blocks)*miniValues > 8*len(v.Data) { // a miniblock is stored whole
		return 8 * v.Type.Width()
	}
	return int(total / blocks)
}
