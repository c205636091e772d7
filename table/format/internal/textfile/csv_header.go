package textfile

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// header is one record of a sample, taken for the header.
type header struct {
	sample
	index int
}

func (h header) record() sampleRecord { return h.records[h.index] }

// findByNames returns the record that best names t's columns, if any names one, and whether it names nothing else.
func findByNames(samples []sample, t *target.Target) (best header, found, sure bool) {
	most := 0
	for _, s := range samples {
		for i, r := range s.records {
			known, h := r.known(t), header{s, i}
			all := known == r.filled
			var better bool
			switch wide := s.wideAbove(i); {
			case known == 0, wide > 1, wide > 0 && !all:
			case all && sure:
				better = h.outranks(best)
			default:
				better = all || !sure && known > most
			}
			if better {
				best, most, found, sure = h, known, true, all
			}
		}
	}
	return best, found, sure
}

// outranks chooses between two records of nothing but names. The earlier wins, unless it is a title of one word
// right above the other.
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

// findByShape returns the header under the delimiter that splits most records alike. The first sample has a record.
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
		if len(r.cells) != width && !ragged || 2*r.filled <= fullest || s.isRemark(i, width) {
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
			overData && !r.hasData() && s.wideAbove(i) == 0 {
			return i
		}
		return 0
	}
	return 0
}

// isRemark reports whether a record that is wide enough for the header still belongs to the title: it starts with #
// or has an empty row below it, and what follows looks more like a header.
func (s sample) isRemark(i, width int) bool {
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

// isRemarkOverJSON reports whether the sample is JSON but for its first lines, which made it pass for CSV.
func (s sample) isRemarkOverJSON() bool {
	for i, r := range s.records {
		starts := func(prefix string) bool { return strings.HasPrefix(r.cells[0], prefix) }
		if !slices.ContainsFunc([]string{"```", "//", "/*", "# "}, starts) {
			return i > 0 && (starts(`{"`) || starts(`[{"`) || r.cells[0] == "{" || r.cells[0] == "[")
		}
	}
	return false
}
