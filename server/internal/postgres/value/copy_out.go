package value

import (
	"slices"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// copySignature starts COPY's binary format. Flags and the length of an extension follow it.
const copySignature = "PGCOPY\n\xff\r\n\x00"

// CopyWriter writes the rows of COPY ... TO.
type CopyWriter struct {
	dialect.CopyOptions
	columns []Column
	quoted  []bool
	cell    []byte
	pending []byte // what goes before the next row
}

// NewCopyWriter returns a writer of rows that have some columns.
func NewCopyWriter(o dialect.CopyOptions, columns []Column) (*CopyWriter, error) {
	quoted, err := chosen(o.ForceQuote, columns)
	w := &CopyWriter{CopyOptions: o, columns: columns, quoted: quoted}
	if o.Format == "binary" {
		w.pending = append([]byte(copySignature), make([]byte, 8)...)
	}
	return w, err
}

// Place returns that of the column which has a name as it is written, or else in any case.
func Place(name string, columns []Column) (int, error) {
	at := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(columns, func(c Column) bool { return dialect.Fold(c.Name) == dialect.Fold(name) })
	}
	if at < 0 {
		return 0, sqlstate.UnknownColumn.Errorf("unknown column %q", name)
	}
	return at, nil
}

// chosen returns which columns an option names.
func chosen(names []string, columns []Column) ([]bool, error) {
	if slices.Equal(names, []string{"*"}) {
		return slices.Repeat([]bool{true}, len(columns)), nil
	}
	flags := make([]bool, len(columns))
	for _, name := range names {
		at, err := Place(name, columns)
		if err != nil {
			return nil, err
		}
		flags[at] = true
	}
	return flags, nil
}

// AppendHeader appends the line of names, if one was asked for.
func (w *CopyWriter) AppendHeader(dst []byte) []byte {
	if !w.Header {
		return dst
	}
	for _, c := range w.columns {
		dst = append(w.appendCell(dst, []byte(c.Name), false), w.Delimiter)
	}
	return append(dst[:len(dst)-1], '\n')
}

// AppendRow appends one row.
func (w *CopyWriter) AppendRow(dst []byte, vectors []Vector, row int) []byte {
	if w.Format == "binary" {
		dst, w.pending = be.AppendUint16(append(dst, w.pending...), uint16(len(vectors))), nil
		for _, v := range vectors {
			dst = v.AppendSized(dst, row, true)
		}
		return dst
	}
	for i, v := range vectors {
		if v.IsNull(row) {
			dst = append(dst, w.Null...)
		} else {
			w.cell = v.AppendText(w.cell[:0], row)
			dst = w.appendCell(dst, w.cell, w.quoted[i])
		}
		dst = append(dst, w.Delimiter)
	}
	return append(dst[:len(dst)-1], '\n')
}

// AppendEnd appends what follows the last row, if anything does.
func (w *CopyWriter) AppendEnd(dst []byte) []byte {
	if w.Format != "binary" {
		return dst
	}
	return append(append(dst, w.pending...), 0xff, 0xff)
}

func (w *CopyWriter) appendCell(dst, text []byte, quoted bool) []byte {
	if w.Format == "text" {
		for _, c := range text {
			if '\b' <= c && c <= '\r' {
				dst, c = append(dst, '\\'), "btnvfr"[c-'\b']
			} else if c == '\\' || c == w.Delimiter {
				dst = append(dst, '\\')
			}
			dst = append(dst, c)
		}
		return dst
	}
	special := func(c byte) bool { return c == w.Delimiter || c == w.Quote || c == '\n' || c == '\r' }
	if !quoted && string(text) != w.Null && (string(text) != `\.` || len(w.columns) > 1) && !slices.ContainsFunc(text, special) {
		return append(dst, text...)
	}
	dst = append(dst, w.Quote)
	for _, c := range text {
		if c == w.Quote || c == w.Escape {
			dst = append(dst, w.Escape)
		}
		dst = append(dst, c)
	}
	return append(dst, w.Quote)
}
