package textfile

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// header is a candidate for the header: one record of a sample.
type header struct {
	sample
	index int
}

func (h header) record() sampleRecord { return h.records[h.index] }

// findByNames returns the record that best names t's columns, if any names one, and whether it names nothing else.
func findByNames(samples []sample, t *target.Target) (best header, found, onlyNames bool) {
	most := 0
	for _, s := range samples {
		for i, r := range s.records {
			known, h := r.known(t), header{s, i}
			all := known == r.filled
			var better bool
			switch wide := s.fullRowsAbove(i); {
			case known == 0, wide > 1, wide > 0 && !all:
			case all && onlyNames:
				better = h.outranks(best)
			default:
				better = all || !onlyNames && known > most
			}
			if better {
				best, most, found, onlyNames = h, known, true, all
			}
		}
	}
	return best, found, onlyNames
}

// outranks chooses between two records that both hold only names of columns. The earlier wins, unless it is a title of
// one word right above the other.
func (h header) outranks(other header) bool {
	r, o := h.record(), other.record()
	switch {
	case r.start == o.start:
		return r.filled > o.filled
	case r.start > o.start:
		return o.filled == 1 && r.filled > 1 && h.index == other.index+1
	default:
		return r.filled > 1 || o.filled == 1 || other.index != h.index+1
	}
}

// findByShape finds the header where no names are known. It picks the delimiter that gives the most records as many
// cells as the header, and refuses a tie. The first sample must have a record.
func findByShape(samples []sample) (header, error) {
	best, most := header{samples[0], 0}, 0
	var rival byte
	for _, s := range samples {
		if len(s.records) == 0 {
			continue
		}
		h, alike := header{s, s.belowTitle()}, 0
		r := h.record()
		if len(r.cells) == 1 || r.err != nil {
			continue
		}
		for _, row := range s.records[h.index:] {
			if len(row.cells) == len(r.cells) && row.err == nil {
				alike++
			}
		}
		switch chosen := best.record(); {
		case alike > most, alike == most && s.delimiter == '\t': // a tab is seldom part of a name
			best, most, rival = h, alike, 0
		case alike == most && best.delimiter != '\t' && len(r.cells) > len(chosen.cells):
			best, rival = h, 0
		case alike == most && best.delimiter != '\t' && len(r.cells) == len(chosen.cells):
			rival = s.delimiter
		}
	}
	if rival != 0 {
		return best, fault.Invalidf("the cells could be parted by %q or by %q; say which with --delimiter", best.delimiter, rival)
	}
	return best, nil
}

// belowTitle returns the index of the first record that is as wide as the rest and mostly filled, provided that it
// reads as a header and what stands above it as a title. Otherwise it returns 0.
func (s sample) belowTitle() int {
	width, fullest := s.width(), 0
	for _, r := range s.records {
		if len(r.cells) == width {
			fullest = max(fullest, r.filled)
		}
	}
	for i, r := range s.records {
		ragged := len(r.cells) == width-1 && r.filled == fullest // the rows end with a delimiter, and the header does not
		if len(r.cells) != width && !ragged || 2*r.filled <= fullest || s.isTitleLine(i, width) {
			continue
		}
		if i == 0 || width == 1 && !r.afterBlank {
			return 0
		}
		above := s.records[i-1]
		setApart := r.afterBlank || strings.HasPrefix(above.cells[0], "#")
		overData := slices.ContainsFunc(s.records[i+1:], sampleRecord.hasData)
		titled := above.filled == 1 && (width > 2 || len(above.cells) > 1 || i == 1 && strings.Contains(above.cells[0], " "))
		if titled && s.records[0].filled == 1 && !r.hasData() || setApart && (!r.hasData() || r.filled > above.filled) ||
			overData && !r.hasData() && s.fullRowsAbove(i) == 0 {
			return i
		}
		return 0
	}
	return 0
}

// isTitleLine reports whether a record that is wide enough for the header still belongs to the title: it starts with #
// or has an empty row below it, and what follows looks more like a header.
func (s sample) isTitleLine(i, width int) bool {
	if i+2 >= len(s.records) || width == 1 {
		return false
	}
	r, next := s.records[i], s.records[i+1]
	if strings.HasPrefix(r.cells[0], "# ") && strings.HasPrefix(next.cells[0], "# ") {
		return true
	}
	marked := strings.HasPrefix(r.cells[0], "# ") || next.afterBlank && !s.records[i+2].afterBlank
	return marked && len(next.cells) == width && next.filled >= r.filled && !next.hasData() && s.records[i+2].hasData()
}

// isCommentedJSON reports whether the sample is JSON but for its first lines, which made it pass for CSV.
func (s sample) isCommentedJSON() bool {
	for i, r := range s.records {
		starts := func(prefix string) bool { return strings.HasPrefix(r.cells[0], prefix) }
		if !slices.ContainsFunc([]string{"```", "//", "/*", "# "}, starts) {
			return i > 0 && (starts(`{"`) || starts(`[{"`) || r.cells[0] == "{" || r.cells[0] == "[")
		}
	}
	return false
}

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
		at, afterBlank = r.end, r.filled == 0 && r.err == nil
		if !afterBlank {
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
			r.cells = append(r.cells, string(value))
			if len(bytes.TrimSpace(value)) > 0 {
				r.filled++
			}
		}
		r.end = end
		if r.err == nil {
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
		if notNumber == nil || notDate == nil || errors.As(notNumber, new(*text.Ambiguity)) || errors.As(notDate, new(*text.Ambiguity)) {
			return true
		}
	}
	return false
}

// fullRowsAbove counts the lines right above a record that have as many values as it, and so may be rows that taking it
// for the header would lose.
func (s sample) fullRowsAbove(i int) (n int) {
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
		counts[n]++
		if counts[n] > counts[width] || counts[n] == counts[width] && n > width {
			width = n
		}
	}
	return width
}
