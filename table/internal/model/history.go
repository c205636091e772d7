package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/table"
)

// version is one commit: what it did, and the table after it.
type version struct {
	layout *layout
	content
	changes   []change
	overwrite *condition // the partitions that it cleared
	removed   []row      // the rows that it deleted by a filter, from a table without a key
}

// epoch is what a stream wrote or prepared under one number.
type epoch struct {
	bound   []int
	inputs  []input
	changes []change
	state   []byte // nil keeps the one before
}

// stream is what a table remembers of a named writer.
type stream struct {
	last                int64 // 0 before the first epoch
	state               []byte
	claims              []int
	committed, prepared map[int64]epoch
}

// history is the whole model of a table. An operation changes a clone, which is kept if it succeeds.
type history struct {
	name            string
	sibling         *history  // nil until a transaction has created one
	versions        []version // by commit
	streams         map[string]stream
	tags, consumers map[string]int64
	floor           int64 // the oldest commit that is sure not to have expired
}

func (h *history) clone() *history {
	next := &history{h.name, h.sibling, slices.Clip(h.versions), map[string]stream{}, maps.Clone(h.tags), maps.Clone(h.consumers), h.floor}
	for name, s := range h.streams {
		s.committed, s.prepared = maps.Clone(s.committed), maps.Clone(s.prepared)
		next.streams[name] = s
	}
	return next
}

func (h *history) newest() int64 { return int64(len(h.versions) - 1) }

func (h *history) head() version { return h.versions[h.newest()] }

func (h *history) commit(changes []change, overwrite *condition) {
	h.commitWith(nil, changes, overwrite)
}

func (h *history) commitWith(removed []row, changes []change, overwrite *condition) {
	next := version{h.head().layout, h.head().content, changes, overwrite, removed}
	next.content, _ = next.less(next.layout, removed)
	if overwrite != nil {
		next.content = next.without(*overwrite)
	}
	next.content = next.with(changes).withDefaults(next.layout)
	h.versions = append(h.versions, next)
}

func (h *history) commitEpoch(name string, number int64, e epoch) {
	h.commit(e.changes, nil)
	s := h.streams[name]
	s.last = number
	if e.state != nil {
		s.state = e.state
	}
	s.committed[number] = e
	delete(s.prepared, number)
	h.streams[name] = s
}

// expire lets go of the commits that no consumer needs.
func (h *history) expire() {
	h.floor = max(h.floor, slices.Min(slices.AppendSeq([]int64{h.newest()}, maps.Values(h.consumers))))
}

// claimed reports whether a stream other than the named one has claimed any of some groups.
func (h *history) claimed(by string, groups []int) bool {
	for name, s := range h.streams {
		if name != by && overlap(s.claims, groups) {
			return true
		}
	}
	return false
}

func (h *history) touchesClaimed(by string, changes []change) bool {
	return slices.ContainsFunc(changes, func(c change) bool { return !c.delete && h.claimed(by, c.groups) })
}

func overlap(a, b []int) bool {
	return slices.ContainsFunc(a, func(x int) bool { return slices.Contains(b, x) })
}

// outcome is how an operation may end.
type outcome struct {
	mustFail bool
	classes  []error
}

// fails adds a reason for which the operation must fail, if it applies.
func (o *outcome) fails(applies bool, class error) {
	o.mustFail = o.mustFail || applies
	o.mayFail(applies, class)
}

// mayFail adds a reason for which the operation is allowed to fail, if it applies.
func (o *outcome) mayFail(applies bool, class error) {
	if applies && !slices.Contains(o.classes, class) {
		o.classes = append(o.classes, class)
	}
}

// checkTransaction finds the conflicts of changes with the commits since they read.
func (h *history) checkTransaction(o *outcome, readAt int64, changes []change) {
	mine := map[string][]change{}
	for _, c := range changes {
		if key := c.layout.keyOf(c.carried); c.layout.keyed() && !slices.ContainsFunc(mine[key], c.conflictsAs) {
			mine[key] = append(mine[key], c)
		}
	}
	for _, v := range h.versions[readAt+1:] {
		o.fails(v.overwrite != nil && anyIn(*v.overwrite, changes), table.ErrConflict)
		for _, theirs := range v.changes {
			if o.mustFail && slices.Contains(o.classes, table.ErrConflict) {
				return
			}
			for _, c := range mine[theirs.layout.keyOf(theirs.carried)] {
				if c.delete || theirs.delete {
					o.fails(overlap(c.groups, theirs.groups), table.ErrConflict)
					continue
				}
				for id := range c.carried {
					same := c.writes(id) && theirs.writes(id)
					_, exists := h.head().layout.byID(id)
					o.fails(same && exists, table.ErrConflict)
					o.mayFail(same, table.ErrConflict)
				}
			}
		}
	}
}

// conflictsAs reports whether two changes of one writer to one key are sure to conflict with the same others.
func (c change) conflictsAs(other change) bool {
	anyValues := func(value, value) bool { return true }
	return c.delete == other.delete && slices.Equal(c.groups, other.groups) && maps.EqualFunc(c.carried, other.carried, anyValues)
}

// checkOverwrite finds the conflicts of an overwrite with the commits since it began. Whether another
// overwrite "wrote to" a partition in which it only removed rows is left open.
func (h *history) checkOverwrite(o *outcome, began int64, partitions condition) {
	for _, v := range h.versions[began+1:] {
		o.fails(anyIn(partitions, v.changes) || slices.ContainsFunc(v.removed, partitions.keeps), table.ErrConflict)
		if v.overwrite != nil {
			o.fails(v.changes == nil && slices.ContainsFunc(v.rows(*v.overwrite), partitions.keeps), table.ErrConflict) // a restore
			o.mayFail(true, table.ErrConflict)
		}
	}
}

func anyIn(partitions condition, changes []change) bool {
	return slices.ContainsFunc(changes, func(c change) bool { return partitions.keeps(c.carried) })
}

// summary shows all of the history but its rows, as Driver.summary does for the table.
func (h *history) summary() string {
	streams := map[string]string{}
	for name, s := range h.streams {
		claims := h.head().layout.groupNames(s.claims)
		streams[name] = streamSummary(s.last, s.state, slices.Sorted(maps.Keys(s.prepared)), claims)
	}
	return summaryOf(h.catalogSummary(), h.newest(), streams, h.tags, h.consumers)
}

func streamSummary(epoch int64, state []byte, prepared []int64, claims []string) string {
	return fmt.Sprintf("{epoch %d %q, prepared %v, claims %v}", epoch, state, prepared, slices.Compact(slices.Sorted(slices.Values(claims))))
}

func summaryOf(catalog string, commit int64, streams map[string]string, tags, consumers map[string]int64) string {
	return fmt.Sprintf("%s, commit %d, streams %v, tags %v, consumers %v", catalog, commit, streams, tags, consumers)
}
