package textfile

import (
	"bytes"
	"errors"
	"strings"

	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// sampleRecords is how many records that are not blank are searched for the header.
const sampleRecords = 100

// sample is the first records of a file, as one dialect would read them. It leaves out blank ones.
type sample struct {
	dialect
	records []sampleRecord
	head    []byte
	ends    bool // the file has no more than head
}

type sampleRecord struct {
	start, end int
	cells      []string
	filled     int   // the cells that are not blank
	afterBlank bool  // an empty row precedes it
	padded     bool  // a space follows every delimiter, or in a padded dialect a quote
	err        error // a fault of quoting or encoding
}

// takeSample reads the whole records of head. The last needs no line break if the file ends there.
func takeSample(head []byte, ends bool, d dialect) sample {
	s := sample{dialect: d, head: head, ends: ends}
	afterBlank := false
	for at := 0; at < len(head) && len(s.records) < sampleRecords; {
		r := d.sampleRecord(head, at)
		if r.end == len(head) && !ends {
			break
		}
		r.end, r.afterBlank = skipBreak(head, r.end), afterBlank
		if at, afterBlank = r.end, r.filled == 0 && r.err == nil; !afterBlank {
			s.records = append(s.records, r)
		}
	}
	return s
}

func (d dialect) sampleRecord(head []byte, at int) sampleRecord {
	r := sampleRecord{start: at, padded: true}
	var scratch []byte
	var charset source.Charset
	for {
		c, end, err := d.cell(head, at)
		if err != nil {
			c = target.Cell{Start: int32(at), End: int32(end), Kind: target.Bare}
		}
		if len(r.cells) <= 2*limit.Columns { // enough to refuse it as a header, in little memory
			value, _ := c.Text(head, &scratch)
			if decoded, _, err := charset.Decode(value); err == nil {
				value = decoded
			}
			if r.cells = append(r.cells, string(value)); len(bytes.TrimSpace(value)) > 0 {
				r.filled++
			}
		}
		if r.end = end; r.err == nil {
			r.err = err
		}
		if end == len(head) || head[end] != d.delimiter {
			return r
		}
		at = end + 1
		r.padded = r.padded && (at == len(head) || head[at] == ' ' || d.padded && head[at] == '"' || d.endsCell(head[at]))
	}
}

// known counts the cells that name something in t.
func (r sampleRecord) known(t *target.Target) (n int) {
	for _, cell := range r.cells {
		if len(cell) <= 2*limit.NameBytes && t.Find(cell) != target.Unknown {
			n++
		}
	}
	return n
}

// hasData reports whether a cell is a number or a date, as few names are.
func (r sampleRecord) hasData() bool {
	for _, cell := range r.cells {
		var p text.Parser
		value := []byte(strings.TrimSpace(cell))
		_, notNumber := p.Number(value, schema.Of(schema.Float64))
		_, notDate := p.Moment(value, schema.Of(schema.Date))
		if notNumber == nil || notDate == nil || errors.As(notNumber, new(*text.Doubt)) || errors.As(notDate, new(*text.Doubt)) {
			return true
		}
	}
	return false
}

// wideAbove counts the lines right above a record that have as many values as it, and so may be rows that taking it
// for the header would lose.
func (s sample) wideAbove(i int) (n int) {
	for above := i - 1; above >= 0 && !s.records[above+1].afterBlank; above-- {
		if r := s.records[above]; r.filled >= max(2, s.records[i].filled) && !strings.HasPrefix(r.cells[0], "#") {
			n++
		}
	}
	return n
}

// width returns the commonest number of cells, the greatest of them on a tie.
func (s sample) width() (width int) {
	counts := map[int]int{}
	for _, r := range s.records {
		n := len(r.cells)
		if counts[n]++; counts[n] > counts[width] || counts[n] == counts[width] && n > width {
			width = n
		}
	}
	return width
}
