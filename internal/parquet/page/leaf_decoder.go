package page

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
)

// Target is a vector that gets the rows of a node. Those of a nested node are only its NULLs and its offsets.
type Target struct {
	*Node
	Vector *column.Vector
}

// leafDecoder is the memory that a Decoder needs for leaves.
type leafDecoder struct {
	whole, selected       leafLevels
	slots, valid, scratch column.Bitmap
	starts                []int32 // the first entry of each row of the page, and then the number of entries
	before                []int   // how many values come before each word of the page's entries
}

func (l *leafDecoder) size() int { return 3*cap(l.whole.definition) + 2*cap(l.selected.definition) }

// AppendLeaf is Append for a page of a leaf. It adds the selected rows to each target, which is the leaf or a node above
// it. After an error their new rows are unspecified.
func (d *Decoder) AppendLeaf(targets []Target, leaf *Node, p *Page, s Selection) error {
	levels, values, ok := d.selectEntries(leaf, p, &s, targets[0].Node != leaf)
	if !ok {
		return ErrMalformed
	}
	l := &d.leaf
	for _, t := range targets {
		l.slots = l.rowsOf(l.slots, levels, t.Node, t.Node == leaf)
		at, rows := t.Vector.Len, l.slots.Count(0, len(levels.definition))
		if t.Node == leaf {
			if values.count() > 0 {
				if err := d.appendConverted(t.Vector, p, &values); err != nil {
					return err
				}
			}
			if values.count() < rows && d.chooseDefined(levels, t.Node, rows) {
				insertNulls(t.Vector, at, rows, d.chosen)
			}
			continue
		}
		t.Vector.Extend(rows, 0)
		if d.chooseDefined(levels, t.Node, rows) {
			t.Vector.SetNull(at)
			column.CopyBits(t.Vector.Valid, at, d.chosen, 0, rows)
		}
		if t.repeats() && rows > 0 {
			if int(t.Vector.Offsets[at])+len(levels.definition) > math.MaxInt32 {
				return ErrTooLarge
			}
			l.valid = l.rowsOf(l.valid, levels, t.Children[0], t.Children[0] == leaf)
			setOffsets(t.Vector.Offsets[at:], l.slots, l.valid)
		}
	}
	return nil
}

// selectEntries returns the levels of the selected rows, and which of the page's values they have. It leaves out the
// repetition levels if nothing needs them.
func (d *Decoder) selectEntries(leaf *Node, p *Page, s *Selection, nested bool) (levels leafLevels, values Selection, ok bool) {
	l, entries := &d.leaf, int(p.Entries)
	if len(s.Rows) == 1 {
		s.From, s.To, s.Rows = s.at(0), s.at(0)+1, nil
	}
	all := s.Rows == nil && s.count() == int(p.Rows)
	if l.whole.definition, ok = readLevelRun(l.whole.definition, p.Body.data[p.Repeats:p.Levels], entries, leaf.defined); !ok {
		return levels, values, false
	}
	levels.definition, l.valid = l.whole.definition, atLeast(l.valid, l.whole.definition, leaf.defined)
	if l.valid.Count(0, entries) != p.Values() || leaf.lists == 0 && p.Entries != p.Rows {
		return levels, values, false
	}
	if leaf.lists > 0 && (nested || !all) {
		if !l.readRepetition(leaf, p, all) {
			return levels, values, false
		}
		levels.repetition = l.whole.repetition
	}
	if s.Rows != nil {
		levels, values = d.gatherEntries(levels, s)
		return levels, values, true
	}
	from, to := 0, entries
	if !all {
		from, to = l.entriesOf(levels, s.From, s.To)
		levels.definition = levels.definition[from:to]
		if levels.repetition != nil {
			levels.repetition = levels.repetition[from:to]
		}
	}
	values.From = l.valid.Count(0, from)
	values.To = values.From + l.valid.Count(from, to)
	return levels, values, true
}

// readRepetition reads a page's repetition levels and, unless all rows are selected, lists where each starts.
func (l *leafDecoder) readRepetition(leaf *Node, p *Page, all bool) (ok bool) {
	entries := int(p.Entries)
	if l.whole.repetition, ok = readLevelRun(l.whole.repetition, p.Body.data[:p.Repeats], entries, leaf.lists); !ok {
		return false
	}
	l.scratch = atLeast(l.scratch, l.whole.repetition, 1)
	for w, word := range l.scratch {
		l.scratch[w] = ^word
	}
	if !all {
		l.starts = append(l.scratch.AppendRows(l.starts[:0], 0, entries, 0), p.Entries)
	}
	return l.scratch.Has(0) && l.scratch.Count(0, entries) == int(p.Rows)
}

// entriesOf returns the entries of rows [from, to) of a page.
func (l *leafDecoder) entriesOf(page leafLevels, from, to int) (first, end int) {
	if page.repetition == nil {
		return from, to
	}
	return int(l.starts[from]), int(l.starts[to])
}

// gatherEntries is the rest of selectEntries for a list of rows. It takes each run of adjacent rows at once.
func (d *Decoder) gatherEntries(page leafLevels, s *Selection) (levels leafLevels, values Selection) {
	l := &d.leaf
	l.valid = append(l.valid, 0) // for the end of the last entry
	l.before = resize(l.before, len(l.valid))
	count := 0
	for w, word := range l.valid {
		l.before[w], count = count, count+bits.OnesCount64(word)
	}
	valuesBefore := func(entry int) int { return l.before[entry>>6] + bits.OnesCount64(l.valid[entry>>6]&(1<<(entry&63)-1)) }
	definition, repetition, ranks := l.selected.definition[:0], l.selected.repetition[:0], d.ranks[:0]
	for rows := s.Rows; len(rows) > 0; {
		n := 1
		for n < len(rows) && rows[n] == rows[0]+int32(n) {
			n++
		}
		from, to := l.entriesOf(page, int(rows[0]-s.Base), int(rows[0]-s.Base)+n)
		definition, rows = append(definition, page.definition[from:to]...), rows[n:]
		if page.repetition != nil {
			repetition = append(repetition, page.repetition[from:to]...)
		}
		first := valuesBefore(from)
		ranks = column.AppendCount(ranks, first, valuesBefore(to)-first)
	}
	l.selected, d.ranks = leafLevels{slices.Grow(definition, Padding), slices.Grow(repetition, Padding)}, ranks
	if levels = l.selected; page.repetition == nil {
		levels.repetition = nil
	}
	if len(ranks) > 0 {
		values = Selection{From: int(ranks[0]), To: int(ranks[len(ranks)-1]) + 1, Rows: ranks}
	}
	return levels, values
}

// rowsOf returns the set of the entries that are rows of a node's vector, in the memory of dst.
func (l *leafDecoder) rowsOf(dst column.Bitmap, levels leafLevels, n *Node, isLeaf bool) column.Bitmap {
	dst = atLeast(dst, levels.definition, n.slot)
	if !isLeaf && levels.repetition != nil {
		l.scratch = atLeast(l.scratch, levels.repetition, n.lists+1)
		for w, word := range l.scratch {
			dst[w] &^= word
		}
	}
	return dst
}

// chooseDefined sets d.chosen to those of a node's rows that are not NULL, and reports whether any is NULL. The rows are
// the entries in d.leaf.slots.
func (d *Decoder) chooseDefined(levels leafLevels, n *Node, rows int) (nulls bool) {
	l := &d.leaf
	l.valid, d.chosen = atLeast(l.valid, levels.definition, n.defined), resize(d.chosen, column.Words(rows))
	if rows == len(levels.definition) {
		copy(d.chosen, l.valid)
		return d.chosen.Count(0, rows) < rows
	}
	d.chosen.SetRange(0, rows)
	row := 0
	for w, slots := range l.slots {
		for rest := slots &^ l.valid[w]; rest != 0; rest &= rest - 1 {
			d.chosen.Clear(row + bits.OnesCount64(slots&(rest&-rest-1)))
			nulls = true
		}
		row += bits.OnesCount64(slots)
	}
	return nulls
}

// setOffsets continues offsets from its first one, for the lists and their elements that start at the given entries.
func setOffsets(offsets []int32, lists, elements column.Bitmap) {
	first, end, i := offsets[0], offsets[0], 0
	for w, rest := range lists {
		word := elements[w]
		for ; rest != 0; rest, i = rest&(rest-1), i+1 {
			offsets[i] = end + int32(bits.OnesCount64(word&(rest&-rest-1)))
		}
		end += int32(bits.OnesCount64(word))
	}
	offsets[0], offsets[i] = first, end
}
