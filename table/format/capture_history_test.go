package format_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// sourceRow is a row of the source table. An empty note is NULL, and body stands for a value that is stored out of line.
type sourceRow struct {
	id, v      int
	body, note string
}

type entryKind int

const (
	rowChange entryKind = iota
	tableTruncate
	// Each of these gives a copy of every row.
	freshSnapshot       // by a connector that starts anew
	blockingSnapshot    // by one that pauses its reading of the log
	incrementalSnapshot // or a second bootstrap
)

// logEntry is one thing that a connector meets, with all that any maker would say of its place.
type logEntry struct {
	kind          entryKind
	before, after *sourceRow
	copied        []sourceRow

	lsn, previousCommit, commit int // previousCommit is 0 until the connector has seen a commit
	offset, row                 int // in the binary log
	began, time                 int // of the statement and of its commit, in seconds

	rows string // of the source after this entry, as wantRows takes them
}

// statement is a write that has begun. It takes effect when its transaction commits, so if another transaction commits
// the same row in between, it is one that waited for that row's lock.
type statement struct{ lsn, began int }

// sourceHistory generates what a source database does.
type sourceHistory struct {
	*rand.Rand
	rows    map[int]sourceRow
	open    [3][]statement
	entries []logEntry

	lsn, previousCommit, offset, clock, version int
}

const sourceKeys = 6

func generateHistory(r *rand.Rand) []logEntry {
	h := &sourceHistory{Rand: r, rows: map[int]sourceRow{}, lsn: 1000, offset: 4, clock: 1_700_000_000}
	h.run(12)
	h.entries = nil // the connector starts here, with transactions open
	h.copyTable(freshSnapshot)
	for range 6 {
		h.run(r.IntN(25))
		if kind := entryKind(r.IntN(int(incrementalSnapshot) + 1)); kind == tableTruncate {
			clear(h.rows)
			h.commit([]logEntry{{kind: kind, lsn: h.advance(), began: h.clock, rows: h.content()}})
		} else if kind != rowChange {
			h.copyTable(kind)
		}
	}
	h.run(10)
	return h.entries
}

func (h *sourceHistory) advance() int {
	h.lsn += 1 + h.IntN(50)
	h.clock += h.IntN(8) / 7 // much happens within one second
	return h.lsn
}

func (h *sourceHistory) run(steps int) {
	for range steps {
		open := &h.open[h.IntN(len(h.open))]
		if len(*open) == 0 || h.IntN(2) == 0 {
			*open = append(*open, statement{h.advance(), h.clock})
			continue
		}
		var changes []logEntry
		for _, s := range *open {
			changes = append(changes, h.write(s))
		}
		*open = nil
		h.commit(changes)
	}
}

// write inserts, updates, deletes or moves a row.
func (h *sourceHistory) write(s statement) logEntry {
	h.version++
	e, id := logEntry{lsn: s.lsn, began: s.began}, 1+h.IntN(sourceKeys)
	next := sourceRow{id: id, body: fmt.Sprint("b", h.version)}
	if old, exists := h.rows[id]; exists {
		e.before = &old
		delete(h.rows, id)
		if h.IntN(2) == 0 {
			next.body = old.body
		}
		if free := 1 + h.IntN(sourceKeys); h.rows[free].id == 0 && h.IntN(2) == 0 {
			next.id = free
		}
	}
	if e.before == nil || h.IntN(4) > 0 {
		next.v, next.note = h.version, []string{"", "x", "y"}[h.IntN(3)]
		h.rows[next.id], e.after = next, &next
	}
	e.rows = h.content()
	return e
}

func (h *sourceHistory) commit(changes []logEntry) {
	commit, compressed, row := h.advance(), h.IntN(2) == 0, 0
	for i, e := range changes {
		if i == 0 || h.IntN(2) == 0 { // a new event, which in a compressed transaction has no offset of its own
			row = 0
			if i == 0 || !compressed {
				h.offset += 100
			}
		}
		e.previousCommit, e.commit, e.offset, e.row, e.time = h.previousCommit, commit, h.offset, row, h.clock
		h.entries, row = append(h.entries, e), row+1
	}
	h.previousCommit = commit
}

// copyTable first changes every row with no trace in the log, which only the copy can then repair.
func (h *sourceHistory) copyTable(kind entryKind) {
	e := logEntry{kind: kind, lsn: h.previousCommit, commit: h.previousCommit, offset: h.offset}
	for _, id := range slices.Sorted(maps.Keys(h.rows)) {
		h.version++
		row := h.rows[id]
		row.v = h.version
		h.rows[id], e.copied = row, append(e.copied, row)
	}
	if kind == freshSnapshot || h.previousCommit == 0 {
		h.offset += 100
		e.lsn, e.commit, e.offset = h.advance(), h.lsn, h.offset
	}
	if kind == freshSnapshot {
		h.previousCommit = 0
		h.clock++
	}
	e.previousCommit, e.time, e.rows = h.previousCommit, h.clock, h.content()
	h.entries = append(h.entries, e)
}

func (h *sourceHistory) content() string {
	var rows []string
	for _, row := range h.rows {
		rows = append(rows, fmt.Sprintf("%d,%d,%s,%s", row.id, row.v, row.body, row.note))
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}
