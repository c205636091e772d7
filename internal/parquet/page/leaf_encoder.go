package page

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
)

// leafLevels are the levels of some entries of a leaf. Outside lists it has no repetition levels.
type leafLevels struct{ definition, repetition []byte }

var errStrayValues = errors.New("a nested vector has values inside a NULL")

// EncodeLeaf makes c the encoded form of one leaf of v, which has the fields of the leaf's root.
func (e *Encoder) EncodeLeaf(c *Chunk, v *column.Vector, leaf *Node, o Options) error {
	values := *e.shred(v, leaf)
	values.Type = leaf.Type
	e.start(c, &values, o)
	e.defined = atLeast(e.defined, e.levels.definition, leaf.defined)
	entries := len(e.levels.definition)
	if e.defined.Count(0, entries) != e.values.Len {
		return errStrayValues
	}
	for at, from := 0, 0; at < entries; {
		end, rows := e.leafPageEnd(c.Encoding, leaf, at, from)
		to := from + e.defined.Count(at, end)
		h := Header{Rows: int32(rows), Entries: int32(end - at), Nulls: int32(end - at - (to - from))}
		if e.body = e.body[:0]; leaf.lists > 0 {
			e.body = appendLevelRun(e.body, e.levels.repetition[at:end], leaf.lists)
		}
		h.Repeats = int32(len(e.body))
		e.body = appendLevelRun(e.body, e.levels.definition[at:end], leaf.defined)
		e.finishPage(c, h, from, to)
		at, from = end, to
	}
	e.finish(c)
	return nil
}

// shred sets e.levels to those of a leaf, and returns its vector.
func (e *Encoder) shred(v *column.Vector, leaf *Node) *column.Vector {
	l := &e.levels
	l.definition, l.repetition = resizeLevels(l.definition, v.Len), resizeLevels(l.repetition, v.Len)
	clear(l.definition)
	clear(l.repetition)
	for _, n := range leaf.Path() {
		if n.Parent != nil {
			v = v.Children[n.index]
		}
		if !n.Required() {
			l.define(v, n)
		}
		if n.repeats() {
			e.spare.expand(l, v, n)
			e.levels, e.spare = e.spare, e.levels
		}
	}
	return v
}

// define raises the levels of the entries in which a node is not NULL.
func (l *leafLevels) define(v *column.Vector, n *Node) {
	row, nulls := 0, v.HasNulls()
	for i, level := range l.definition {
		if level == n.defined-1 && (!nulls || v.Valid.Has(row)) {
			l.definition[i] = n.defined
		}
		if level >= n.slot {
			row++
		}
	}
}

// expand sets l to the entries of outer, but with one for each element of a list that has any.
func (l *leafLevels) expand(outer *leafLevels, list *column.Vector, n *Node) {
	most := len(outer.definition) + list.Children[0].Len
	definition, repetition := resizeLevels(l.definition, most), resizeLevels(l.repetition, most)
	fillLevels(definition, n.defined+1)
	fillLevels(repetition, n.lists+1)
	at, row := 0, 0
	for i, level := range outer.definition {
		elements := 0
		if level >= n.slot {
			elements = int(list.Offsets[row+1] - list.Offsets[row])
			row++
		}
		repetition[at] = outer.repetition[i]
		if elements == 0 || level < n.defined {
			definition[at], elements = level, 1
		}
		at += elements
	}
	l.definition, l.repetition = definition[:at], repetition[:at]
}

// leafPageEnd returns the entry at which a page ends that starts at the given entry and value, and how many rows it has.
// Rows are never split, and one that is too long for a page has its own.
func (e *Encoder) leafPageEnd(encoding Encoding, leaf *Node, at, from int) (end, rows int) {
	entries, values := len(e.levels.definition), directRows
	switch encoding {
	case Indexed:
		values = e.indexedRows()
	case DeltaLength:
		offsets := e.values.Offsets[from : min(from+values, e.values.Len)+1]
		over, _ := slices.BinarySearch(offsets, offsets[0]+int32(cmp.Or(e.options.PageBytes, defaultBytes))+1)
		values = over - 1
	}
	for end = at; end < min(entries, at+MaxRows); end++ {
		if values -= int(e.defined[end>>6] >> (end & 63) & 1); values < 0 {
			break
		}
	}
	if leaf.lists == 0 {
		return max(end, at+1), max(end-at, 1)
	}
	repetition := e.levels.repetition
	for end > at && end < entries && repetition[end] > 0 {
		end--
	}
	if end == at {
		for end++; end < entries && repetition[end] > 0; end++ {
		}
	}
	return end, bytes.Count(repetition[at:end], []byte{0})
}
