package output

import (
	"bytes"
	"io"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

const byteOrderMark = "\uFEFF"

// A cell appends one value that is not NULL.
type cell func(dst []byte, v *column.Vector, row int) []byte

// NewCSV returns a writer of CSV that quotes only where it must.
func NewCSV(out io.Writer, columns []Column) *Lines {
	l := newLines(out)
	for i, c := range columns {
		if i > 0 {
			l.head = append(l.head, ',')
		}
		// A reader finds the format, the delimiter and the encoding in the header, so a name must not suggest others.
		l.head = appendField(l.head, []byte(c.Name), ",\"\r\n;\t|{[="+byteOrderMark)
	}
	l.head = append(l.head, '\n')
	l.encoder = delimited(csvCell, "\n")
	return l
}

// delimited returns the Lines.encoder of rows of comma-separated cells that finish with end.
func delimited(choose func(*column.Vector) cell, end string) func(*column.Batch, bool) func([]byte, int, int) []byte {
	return func(b *column.Batch, _ bool) func([]byte, int, int) []byte {
		cells := make([]cell, len(b.Columns))
		for i, v := range b.Columns {
			cells[i] = choose(v)
		}
		return func(dst []byte, from, to int) []byte {
			for row := from; row < to; row++ {
				for i, v := range b.Columns {
					if i > 0 {
						dst = append(dst, ',')
					}
					if !v.IsNull(row) {
						dst = cells[i](dst, v, row)
					}
				}
				dst = append(dst, end...)
			}
			return dst
		}
	}
}

func csvCell(v *column.Vector) cell {
	const special = ",\"\r\n"
	switch {
	case v.Type.Width() > 0:
		return text.Append
	case v.Type.IsNested():
		return nestedCell(special)
	case v.Type.Kind != schema.Binary && containsAny(v, special):
		return func(dst []byte, v *column.Vector, row int) []byte { return appendField(dst, v.Bytes(row), special) }
	default:
		return func(dst []byte, v *column.Vector, row int) []byte {
			if len(v.Bytes(row)) == 0 {
				return append(dst, `""`...)
			}
			return text.Append(dst, v, row)
		}
	}
}

// nestedCell writes a nested value as JSON, in quotes if that has a special character.
func nestedCell(special string) cell {
	return func(dst []byte, v *column.Vector, row int) []byte {
		at := len(dst)
		dst = text.Append(dst, v, row)
		return append(dst[:at], appendField(dst, dst[at:], special)[len(dst):]...)
	}
}

// containsAny searches a whole column at once, which is many times faster than searching each value.
func containsAny(v *column.Vector, chars string) bool {
	for i := range len(chars) {
		if bytes.IndexByte(v.Data[v.Offsets[0]:], chars[i]) >= 0 {
			return true
		}
	}
	return false
}

// appendField appends value, in quotes if it is empty or has a special character.
func appendField(dst, value []byte, special string) []byte {
	if len(value) > 0 && !bytes.ContainsAny(value, special) {
		return append(dst, value...)
	}
	dst = append(dst, '"')
	for {
		quote := bytes.IndexByte(value, '"')
		if quote < 0 {
			return append(append(dst, value...), '"')
		}
		dst, value = append(append(dst, value[:quote+1]...), '"'), value[quote+1:]
	}
}
