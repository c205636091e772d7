package output

import (
	"io"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// NewJSONLines returns a writer of one object a line. A NULL is written, since a missing field would leave
// a column as it is.
func NewJSONLines(out io.Writer, columns []Column) *Lines {
	l, names := newLines(out), fieldNames(columns)
	l.encoder = func(b *column.Batch, _ bool) func([]byte, int, int) []byte {
		return func(dst []byte, from, to int) []byte {
			for row := from; row < to; row++ {
				dst = append(appendObject(dst, names, b, row), '\n')
			}
			return dst
		}
	}
	return l
}

// NewJSON returns a writer of one array of objects.
func NewJSON(out io.Writer, columns []Column) *Lines {
	l, names := newLines(out), fieldNames(columns)
	l.head, l.tail = []byte("["), []byte("\n]\n")
	l.encoder = func(b *column.Batch, first bool) func([]byte, int, int) []byte {
		return func(dst []byte, from, to int) []byte {
			for row := from; row < to; row++ {
				if row > 0 || !first {
					dst = append(dst, ',')
				}
				dst = appendObject(append(dst, '\n'), names, b, row)
			}
			return dst
		}
	}
	return l
}

// fieldNames returns the text before each value of an object.
func fieldNames(columns []Column) [][]byte {
	names := make([][]byte, len(columns))
	for i, c := range columns {
		if i > 0 {
			names[i] = []byte(",")
		}
		names[i] = append(jsonscan.AppendQuoted(names[i], []byte(c.Name)), ':')
	}
	return names
}

func appendObject(dst []byte, names [][]byte, b *column.Batch, row int) []byte {
	dst = append(dst, '{')
	for i, v := range b.Columns {
		at := len(dst) + len(names[i])
		dst = text.AppendJSON(append(dst, names[i]...), v, row)
		if v.Type.Kind == schema.JSON {
			joinLines(dst[at:])
		}
	}
	return append(dst, '}')
}

// joinLines keeps a JSON value on one line. In JSON a line break can only be white space.
func joinLines(json []byte) {
	for i, c := range json {
		if c == '\n' || c == '\r' {
			json[i] = ' '
		}
	}
}
