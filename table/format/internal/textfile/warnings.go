package textfile

import (
	"bytes"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/table/format/internal/target"
)

// doubt is a kind of cell that is read, but deserves a warning.
type doubt struct {
	text    string // that every such cell has, so that the cells of most chunks need no look
	warning string
	holds   func(src []byte, c target.Cell) bool
}

// wholeCell is the doubt about a cell that is some text, with no quotes.
func wholeCell(text, warning string) doubt {
	return doubt{text, warning, func(src []byte, c target.Cell) bool {
		return c.Kind == target.Bare && string(src[c.Start:c.End]) == text
	}}
}

// csvDoubts returns the doubts about CSV that has no escapes.
func csvDoubts(nulls []string) []doubt {
	if slices.Contains(nulls, `\N`) {
		return nil
	}
	return []doubt{wholeCell(`\N`, `\N is read as text; if MySQL or PostgreSQL exported the file, give --escape backslash`)}
}

// doubtsIn returns the doubts that a chunk may give cause for.
func (f *file) doubtsIn(c *chunk) []doubt {
	return slices.DeleteFunc(slices.Clone(f.doubts), func(d doubt) bool { return !bytes.Contains(c.Text, []byte(d.text)) })
}

// findDoubtful notes a cell of b for each doubt that has none yet.
func (v *converter) findDoubtful(b *cellBlock) {
	v.doubts = slices.DeleteFunc(v.doubts, func(d doubt) bool {
		for row := range b.Records {
			for i, cells := range b.Columns {
				if v.columns[i] >= 0 && d.holds(b.Chunk.Text, cells[row]) {
					v.doubtful = append(v.doubtful, &badInput{At: int(cells[row].Start), Column: b.Names[i], Err: errors.New(d.warning)})
					return true
				}
			}
		}
		return false
	})
}
