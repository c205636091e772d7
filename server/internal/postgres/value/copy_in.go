package value

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// CopyReader cuts the input of COPY ... FROM into rows of cells.
type CopyReader struct {
	dialect.CopyOptions
	Line int // of the row that was read last, counted from 1. In binary it counts rows

	in      *bufio.Reader
	columns []Column
	longest int // the size of the largest row

	forceNull, forceNotNull []bool

	line, data []byte // the row as it came, and its cells one after another
	cells      [][]byte
}

// NewCopyReader returns a reader of rows that have some columns, and that are no longer than so many bytes.
func NewCopyReader(in io.Reader, o dialect.CopyOptions, columns []Column, longest int) (*CopyReader, error) {
	forceNull, err := chosen(o.ForceNull, columns)
	forceNotNull, other := chosen(o.ForceNotNull, columns)
	return &CopyReader{
		CopyOptions: o, in: bufio.NewReaderSize(in, 64<<10), columns: columns, longest: longest,
		forceNull: forceNull, forceNotNull: forceNotNull, data: []byte{},
	}, errors.Join(err, other)
}

// Next returns a cell for each column, which is nil for NULL, or io.EOF. The cells are valid until its next call.
func (r *CopyReader) Next() ([][]byte, error) {
	read := r.readText
	if r.Format == "binary" {
		read = r.readBinary
	}
	for {
		first := r.Line == 0
		r.Line++
		r.data, r.cells = r.data[:0], r.cells[:0]
		if err := read(); err != nil {
			return nil, err
		}
		switch header := first && r.Header; {
		case header && !r.MatchHeader:
		case len(r.cells) > len(r.columns):
			return nil, errFormat("there are more values than the %d columns", len(r.columns))
		case len(r.cells) < len(r.columns):
			return nil, errFormat("there is no value for the column %q", r.columns[len(r.cells)].Name)
		case !header:
			return r.cells, nil
		case !slices.EqualFunc(r.cells, r.columns, func(name []byte, c Column) bool { return string(name) == c.Name }):
			return nil, errFormat("the header does not name the columns, in their order")
		}
	}
}

func errFormat(format string, args ...any) error {
	return sqlstate.BadCopyFormat.Errorf(format, args...)
}

func (r *CopyReader) errLong() error {
	return sqlstate.LimitExceeded.Errorf("the row is longer than %d bytes; is a quote never closed?", r.longest)
}

// end checks that nothing follows the mark that ends the rows.
func (r *CopyReader) end() error {
	if _, err := r.in.ReadByte(); err != nil {
		return err
	}
	return errFormat("more follows the mark that ends the data")
}

func (r *CopyReader) readText() error {
	if err := r.readLine(); err != nil {
		return err
	}
	if string(r.line) == `\.` {
		return r.end()
	}
	for rest, more := r.line, true; more && len(r.cells) <= len(r.columns); {
		start, size, null := len(r.data), 0, false
		if r.Format == "csv" {
			size, null = r.appendCSVCell(rest)
		} else {
			size, null = r.appendTextCell(rest)
		}
		if r.cells = append(r.cells, r.data[start:]); null {
			r.cells[len(r.cells)-1] = nil
		}
		rest, more = rest[min(size+1, len(rest)):], size < len(rest)
	}
	return nil
}

// readLine reads up to a line break that is neither in quotes nor after a backslash, and drops that.
func (r *CopyReader) readLine() error {
	r.line = r.line[:0]
	quoted, escaped := false, false
	for {
		part, err := r.in.ReadSlice('\n')
		if r.line = append(r.line, part...); len(r.line) > r.longest {
			return r.errLong()
		}
		breaks := false
		if !quoted && !escaped && bytes.IndexByte(part, cmp.Or(r.Quote, '\\')) < 0 { // only the last byte can count
			part = part[max(len(part)-1, 0):]
		}
		for _, c := range part {
			switch {
			case escaped:
				escaped = false
			case r.Format == "text" && c == '\\', quoted && c == r.Escape && r.Escape != r.Quote:
				escaped = true
			case r.Format == "csv" && c == r.Quote:
				quoted = !quoted
			case c == '\n':
				breaks = !quoted
			}
		}
		switch {
		case breaks:
			r.line = bytes.TrimSuffix(r.line[:len(r.line)-1], []byte("\r"))
			return nil
		case err == nil, errors.Is(err, bufio.ErrBufferFull):
		case !errors.Is(err, io.EOF), len(r.line) == 0:
			return err
		case quoted:
			return errFormat("a quote is never closed")
		default:
			return nil
		}
	}
}

// appendTextCell adds the cell that starts some text to r.data, and returns its size as it was written.
func (r *CopyReader) appendTextCell(text []byte) (size int, null bool) {
	for size < len(text) && text[size] != r.Delimiter {
		if text[size] == '\\' && size+1 < len(text) {
			size++
		}
		size++
	}
	r.data = dialect.Unescape(r.data, text[:size])
	return size, string(text[:size]) == r.Null
}

func (r *CopyReader) appendCSVCell(text []byte) (size int, null bool) {
	start, quoted, hasQuotes := len(r.data), false, false
	for ; size < len(text) && (quoted || text[size] != r.Delimiter); size++ {
		switch c := text[size]; {
		case quoted && c == r.Escape && size+1 < len(text) && (text[size+1] == r.Quote || text[size+1] == r.Escape):
			size++
			r.data = append(r.data, text[size])
		case c == r.Quote:
			quoted, hasQuotes = !quoted, true
		default:
			r.data = append(r.data, c)
		}
	}
	at := min(len(r.cells), len(r.columns)-1)
	return size, string(r.data[start:]) == r.Null && (hasQuotes && r.forceNull[at] || !hasQuotes && !r.forceNotNull[at])
}

func (r *CopyReader) readBinary() error {
	if r.Line == 1 {
		header, err := r.take(len(copySignature) + 8)
		if err != nil {
			return err
		}
		if !bytes.HasPrefix(header, []byte(copySignature+"\x00\x00")) {
			return errFormat("the data does not start as COPY's binary format does")
		}
		if _, err := r.take(int(be.Uint32(header[len(header)-4:]))); err != nil {
			return err
		}
	}
	if _, err := r.in.Peek(1); err != nil { // the mark at the end may be left out
		return err
	}
	head, err := r.take(2)
	if err != nil {
		return err
	} else if be.Uint16(head) == 0xffff {
		return r.end()
	}
	for range min(int(be.Uint16(head)), len(r.columns)+1) {
		var cell []byte
		if head, err = r.take(4); err == nil && be.Uint32(head) != 0xffffffff {
			cell, err = r.take(int(be.Uint32(head)))
		}
		if r.cells = append(r.cells, cell); err != nil {
			return err
		}
	}
	return nil
}

// take reads so many bytes into r.data, which grows only as they come.
func (r *CopyReader) take(n int) ([]byte, error) {
	start := len(r.data)
	if start+n > r.longest {
		return nil, r.errLong()
	}
	for n > 0 {
		part, err := r.in.Peek(min(n, r.in.Size()))
		if errors.Is(err, io.EOF) {
			return nil, errFormat("the data ends within a row")
		} else if err != nil {
			return nil, err
		}
		r.data, n = append(r.data, part...), n-len(part)
		_, _ = r.in.Discard(len(part)) // which are buffered
	}
	return r.data[start:], nil
}
