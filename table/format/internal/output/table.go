package output

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

const (
	pageRows  = 1000
	pageBytes = 4 << 20
	gap       = "  "
	minWidth  = 24  // no column is cut to less
	maxWidth  = 256 // a longer cell sticks out, so that one value cannot pad every row
)

// Table writes aligned rows for a terminal. It holds rows back a page at a time to measure them. Columns
// only ever grow, and when one does the header is repeated.
type Table struct {
	out      *bufio.Writer
	columns  []Column
	terminal int      // the width to fit, or 0
	header   []string // made printable, as cells are
	cells    []string // the rows held back, one after another
	pending  int      // bytes in cells
	needed   []int    // the widest cell of each column so far
	widths   []int    // those of the last header written
}

// NewTable returns a writer that cuts text to fit a terminal of the given width, or if that is 0, never.
func NewTable(out io.Writer, columns []Column, width int) *Table {
	t := &Table{out: bufio.NewWriterSize(out, bufferBytes), columns: columns, terminal: width}
	for _, c := range columns {
		name := printable(c.Name)
		t.header, t.needed = append(t.header, name), append(t.needed, runewidth.StringWidth(name))
	}
	return t
}

// Write adds a batch's rows.
func (t *Table) Write(b *column.Batch) error {
	var value []byte
	for row := range b.Rows {
		for i, v := range b.Columns {
			shown := "NULL"
			if !v.IsNull(row) {
				value = text.Append(value[:0], v, row)
				shown = printable(string(value))
			}
			t.cells, t.pending = append(t.cells, shown), t.pending+len(shown)
			t.needed[i] = max(t.needed[i], min(runewidth.StringWidth(shown), max(maxWidth, t.terminal)))
		}
		if len(t.cells) >= pageRows*len(t.columns) || t.pending >= pageBytes {
			if err := t.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Flush writes the rows held back.
func (t *Table) Flush() error {
	if widths := t.fit(); !slices.Equal(widths, t.widths) {
		if t.widths != nil {
			t.writeRow(nil)
		}
		t.widths = widths
		rule := make([]string, len(widths))
		for i, w := range widths {
			rule[i] = strings.Repeat("-", w)
		}
		t.writeRow(t.header)
		t.writeRow(rule)
	}
	for row := range slices.Chunk(t.cells, max(1, len(t.columns))) {
		t.writeRow(row)
	}
	t.cells, t.pending = t.cells[:0], 0
	return t.out.Flush()
}

// Close writes the rows held back.
func (t *Table) Close() error { return t.Flush() }

// fit returns each column's width. Only text is narrowed, the widest first: a cut number would be a wrong one.
func (t *Table) fit() []int {
	widths := slices.Clone(t.needed)
	for limit := max(maxWidth, t.terminal); t.terminal > 0 && limit >= minWidth; limit-- {
		total := -len(gap)
		for i, c := range t.columns {
			if c.Type.Width() == 0 {
				widths[i] = min(widths[i], limit)
			}
			total += len(gap) + widths[i]
		}
		if total <= t.terminal {
			break
		}
	}
	return widths
}

// writeRow leaves its error to the buffer, which repeats it at the next flush.
func (t *Table) writeRow(cells []string) {
	line, padding := t.out.AvailableBuffer(), 0
	for i, shown := range cells {
		width := runewidth.StringWidth(shown)
		if t.terminal > 0 && width > t.widths[i] {
			shown = runewidth.Truncate(shown, t.widths[i], "…")
			width = runewidth.StringWidth(shown)
		}
		spare := max(0, t.widths[i]-width)
		if kind := t.columns[i].Type.Kind; kind >= schema.Int32 && kind <= schema.Decimal {
			padding, spare = padding+spare, 0
		}
		if shown != "" { // padding waits for text to follow it, so that no line ends in spaces
			line, padding = append(append(line, strings.Repeat(" ", padding)...), shown...), 0
		}
		padding += spare + len(gap)
	}
	_, _ = t.out.Write(append(line, '\n'))
}

// printable escapes, as Go does, what would move the cursor, command the terminal or reorder the line.
func printable(s string) string {
	if s = strings.ToValidUTF8(s, "\uFFFD"); !strings.ContainsFunc(s, isControl) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if isControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
