package cdc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
)

// The table keeps a key's change with the highest position, and of equal ones the last to arrive. So it ends as the
// source does if positions never fall, neither along the log nor along a tail of it that is delivered again, and if a
// second delivery reaches the positions of the first or else stays below them all the way.
//
// Most messages state such a position. The rest get theirs from what came before them, which a sourceState remembers.
// A replayed message gets the position that it had wherever it can be told from a new one. Where it cannot, it is taken
// for new, and a floor lifts all that follows it to the same position, so that those messages apply in arrival order.

// origin is what a message says of its place in the source's log.
type origin struct {
	kind   originKind
	server []byte // the name of the connector, if the message has it
	at     position
	stated position // the plain value of the message's own fields, which at may lie above
	time   int64    // in any one unit; 0 if unknown

	previousCommit position // of PostgreSQL; 0 if unknown
	firstCommit    bool     // the message says that the connector has seen no commit yet
	precedesCopies bool     // the maker's copies have no position, so they will need this one
	unordered      string   // if at does not follow the commit order, advice on what does
}

type originKind uint8

const (
	logged           originKind = iota
	postgresSnapshot            // its position may lie above those of the transaction that follows it
	copiedRow                   // read from the table, and so with no position
	copyStart
	copyEnd
)

// sourceState is what is remembered of one source table. It is stored as JSON; see docs/formats/timeline.md.
type sourceState struct {
	Highest   position `json:"highest,omitzero"`
	Newest    int64    `json:"newest,omitzero"` // the latest time of any message
	Floors    []floor  `json:"floors,omitzero"`
	Truncated position `json:"truncated,omitzero"` // of a truncate, while the table has no row from before it

	Copies     []tableCopy `json:"copies,omitzero"`
	CopiedTill int64       `json:"copied_till,omitzero"` // the latest time of any copy's message
	HasStart   bool        `json:"has_start,omitzero"`   // the newest copy had a message for its start
	HasEnd     bool        `json:"has_end,omitzero"`

	changed bool // since the last batch
}

// floor is the lowest position for the messages whose previous commit is From or later.
type floor struct {
	From position `json:"from,omitzero"`
	At   position `json:"at"`
}

// tableCopy is the position of the copied rows that were sent from some time on.
type tableCopy struct {
	Began int64    `json:"began"`
	At    position `json:"at"`
}

// remembered is how many floors and copies a source keeps. A replay of an older one gets a lower position than it had,
// and so changes nothing.
const remembered = 16

func appendRecent[T any](list []T, item T) []T {
	return append(list[max(0, len(list)+1-remembered):], item)
}

func (s *sourceState) lift(p, previousCommit position) position {
	for _, f := range s.Floors {
		if !previousCommit.before(f.From) {
			p = later(p, f.At)
		}
	}
	return p
}

func (s *sourceState) addFloor(f floor) {
	if s.lift(f.From, f.From).before(f.At) {
		s.Floors = slices.DeleteFunc(s.Floors, func(old floor) bool { return !old.From.before(f.From) && !f.At.before(old.At) })
		s.Floors = appendRecent(s.Floors, f)
	}
}

// copyPosition returns the position of a message of a copy: the highest that was seen when that copy began.
func (s *sourceState) copyPosition(o origin) position {
	o.time = cmp.Or(o.time, s.Newest) // with no time, nothing shows it to be a replay
	replayed := len(s.Copies) > 0 && o.time <= s.CopiedTill && o.time < s.Newest
	continues := o.kind != copyStart && s.HasStart && (!s.HasEnd || o.time <= s.CopiedTill)
	if o.kind == copyEnd {
		s.HasEnd = s.HasEnd || o.time >= s.CopiedTill
	} else if !replayed && !continues {
		s.HasStart, s.HasEnd = o.kind == copyStart, false
		if n := len(s.Copies); n == 0 || s.Copies[n-1].At != s.Highest {
			s.Copies = appendRecent(s.Copies, tableCopy{o.time, s.Highest})
			if !s.HasStart || o.time <= s.Newest { // it may be a replay, or have been overtaken by later changes
				s.addFloor(floor{At: s.Highest})
			}
		}
	}
	s.CopiedTill = max(s.CopiedTill, o.time)
	for _, c := range slices.Backward(s.Copies) {
		if c.Began <= o.time {
			return c.At
		}
	}
	return position{}
}

// completeEntry is an entry of the stored state that says that the table was empty when the state began. Without it the
// table may have rows of a source that has no state.
const completeEntry = "complete"

// order gives positions to the messages for one position column.
type order struct {
	table    *Table
	sources  map[string]*sourceState
	complete bool
	storing  bool      // some source needs its state, so those of all are stored
	highest  *position // of the table, once it has been read
	uniform  bool      // every row had that position, as after a snapshot that nothing has followed
}

func newOrder(t *Table) (*order, error) {
	r := &order{table: t, sources: map[string]*sourceState{}, complete: true}
	if t == nil {
		return r, nil
	}
	r.complete, r.storing = t.Empty || t.State[completeEntry] != nil, len(t.State) > 0
	for name, stored := range t.State {
		if name == completeEntry {
			continue
		}
		r.sources[name] = new(sourceState)
		if err := json.Unmarshal(stored, r.sources[name]); err != nil {
			return nil, fault.Corruptf("the stored positions of the source %q: %w", name, err)
		}
	}
	return r, nil
}

// source returns the state of a source, for the caller to change.
func (r *order) source(name []byte) *sourceState {
	s := r.sources[string(name)]
	if s == nil {
		s = new(sourceState)
		r.sources[string(name)] = s
	}
	s.changed = true
	return s
}

// tableHighest returns a position that no row lies above, of those that no state accounts for.
func (r *order) tableHighest() (position, error) {
	if r.complete {
		return position{}, nil
	}
	if r.highest == nil {
		lowest, digits, err := r.table.Positions()
		if err != nil {
			return position{}, otherError{err}
		}
		r.uniform = bytes.Equal(lowest, digits)
		digits, _, _ = bytes.Cut(digits, []byte("."))
		p, _ := parsePosition(digits) // other text was not written as a position
		r.highest = &p
	}
	return *r.highest, nil
}

// position returns the position of a message of a source, and takes the message into its state.
func (r *order) position(s *sourceState, o origin) (position, error) {
	isCopy := o.kind >= copiedRow
	r.storing = r.storing || isCopy || o.precedesCopies || o.firstCommit
	if isCopy && s.Highest.isZero() || o.kind == logged && o.firstCommit && len(s.Floors) == 0 {
		// The message must beat whatever the table has of this source, and no state says what that is.
		if !r.complete && r.table.Prepared {
			return position{}, stopAt(errors.New("the message's position depends on the table's rows, of which some are only prepared; commit or abort those epochs first"))
		}
		highest, err := r.tableHighest()
		if err != nil {
			return position{}, err
		}
		if isCopy || r.uniform { // otherwise the table has gone on from its snapshot, and a lower change is a replay
			s.addFloor(floor{At: highest})
			s.Highest = later(s.Highest, highest)
		}
	}
	switch n := len(s.Copies); {
	case isCopy:
		o.at = s.copyPosition(o)
	case o.kind == postgresSnapshot:
		f := floor{From: o.previousCommit, At: o.at}
		if r.complete && s.Highest.isZero() { // no message came before it, so any that follows is newer
			f.From = position{}
		}
		s.addFloor(f)
		r.storing = r.storing || len(s.Floors) > 0
	case o.firstCommit && o.time > s.Newest:
		s.addFloor(floor{At: s.Highest}) // from a connector that began anew, and whose snapshot had no rows
	case n > 0 && o.time > s.Copies[n-1].Began && o.at.before(s.Copies[n-1].At):
		s.addFloor(floor{At: s.Copies[n-1].At}) // newer than the copy and yet below it, as after a failover
	}
	p := s.lift(o.at, o.previousCommit)
	s.Highest, s.Newest = later(s.Highest, p), max(s.Newest, o.time)
	return p, nil
}

// hasChanges reports whether there is state to store.
func (r *order) hasChanges() bool {
	if r.storing && r.table != nil {
		for _, s := range r.sources {
			if s.changed {
				return true
			}
		}
	}
	return false
}

// takeChanges returns the entries to store: those of each source that has had a message since the last call. They are
// whole, so a commit that fails loses nothing that the next would not store.
func (r *order) takeChanges() map[string][]byte {
	if !r.hasChanges() {
		return nil
	}
	state := map[string][]byte{}
	if r.complete {
		state[completeEntry] = []byte("true")
	}
	for name, s := range r.sources {
		if s.changed {
			state[name], _ = json.Marshal(s) // it has nothing that could fail
			s.changed = false
		}
	}
	return state
}
