package owner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// The operations that read the lake as it was at a moment, which the caller has pinned.
var (
	// ListAt is List at a moment.
	ListAt = fromStore(16, slow, (*Owner).listAt)
	// FindAt returns the table that had a name at a moment, and its commit then.
	FindAt = Op[MomentRequest, FoundAt]{17, 0, findAt}
)

// MomentRequest is a moment, and a name as Find or List takes it.
type MomentRequest struct {
	Moment
	Name string `cbor:"Name,omitzero"`
}

// FoundAt is one commit of a table. If the table has been dropped since, it has all that reading the commit takes.
type FoundAt struct {
	Found
	CommitNumber
	RetiredBlocks
	Dropped *manifest.Table `cbor:"State,omitzero"`
}

// pastNames are the names that a table has given up, oldest first. The last is a dropped table's own.
type pastNames struct {
	table *table
	names []pastName
}

type pastName struct {
	name  string
	until int64
}

// namesAt returns the id of each table by its name at a moment. It may have tables that were made later.
func (o *Owner) namesAt(moment int64) *btree.Map[string, manifest.TableID] {
	c := o.catalog.Load()
	if moment >= c.renamed {
		return c.byName
	}
	o.headsMu.Lock() // copying a tree writes to it
	defer o.headsMu.Unlock()
	type named struct {
		pastName
		id manifest.TableID
	}
	var then []named
	c = o.catalog.Load()
	names := c.byName.Copy()
	for id, past := range c.past.Scan {
		if at := slices.IndexFunc(past.names, func(n pastName) bool { return n.until > moment }); at >= 0 {
			then = append(then, named{past.names[at], id})
			if _, exists := c.byID.Get(id); exists {
				names.Delete(past.table.name)
			}
		}
	}
	// Of the tables that had one name, all but the first were made after the moment.
	slices.SortFunc(then, func(a, b named) int { return cmp.Compare(b.until, a.until) })
	for _, t := range then {
		names.Set(t.name, t.id)
	}
	return names
}

func (o *Owner) listAt(_ context.Context, _ manifest.TableID, q MomentRequest) (Names, error) {
	found := namesLike(o.namesAt(q.Time), q.Name)
	for name, id := range found.IDs {
		if t := o.listed(id); t != nil && q.Time >= o.loadedAt.Load() && t.head.Load() == nil {
			continue // every table that was made since is loaded
		}
		state, _, err := o.lastState(id, name)
		if errors.Is(err, fault.ErrExpired) || err == nil && state.Created > q.Time {
			delete(found.IDs, name)
		} else if err != nil {
			return Names{}, err
		}
	}
	return found, nil
}

// lastState returns the head of a table, which may have been dropped. The caller has entered the store.
func (o *Owner) lastState(id manifest.TableID, name string) (state *manifest.Table, dropped bool, err error) {
	if t := o.listed(id); t != nil {
		err = o.loadOnce(t)
		return t.head.Load(), false, err
	}
	if past, kept := o.catalog.Load().past.Get(id); kept {
		if state = past.table.head.Load(); state == nil {
			state, err = get[manifest.Table](o.Store, record.Dropped(id))
		}
	}
	if state == nil && err == nil {
		err = fault.Errorf(fault.ErrExpired, "table %q has been dropped since, with its history", name)
	}
	return state, true, err
}

func findAt(ctx context.Context, o *Owner, _ wire.Header, q MomentRequest) (a FoundAt, err error) {
	if a.Found, err = findName(o.namesAt(q.Time), q.Name); err != nil {
		return a, err
	}
	if head, err := o.Head(a.ID); err == nil && head.Time <= q.Time {
		a.Commit = head.Commit
		return a, nil
	}
	// A cleaning or a sweep that came before the caller's pin may still be under way, so this is decided after them.
	err = o.enterAndDecide(ctx, false, func(s *step) error {
		state, dropped, err := s.lastState(a.ID, q.Name)
		if err != nil {
			return err
		}
		if !dropped {
			state = s.listed(a.ID).tip
		}
		if a.Commit, err = s.commitAt(state, q.Time); err != nil || !dropped {
			return err
		}
		a.Dropped = state
		return s.retiredFor(state, HistoryRequest{First: a.Commit, Last: a.Commit, Version: state.Version}, &a.RetiredBlocks)
	})
	return a, err
}

// forgetNames forgets the names that a table gave up by some time.
func (s *step) forgetNames(id manifest.TableID, by int64) {
	past, _ := s.catalog.Load().past.Get(id)
	n := 0
	for ; n < len(past.names) && past.names[n].until <= by; n++ {
		s.delete(record.PastName(id, past.names[n].until))
	}
	if n == 0 || s.err != nil {
		return
	}
	s.headsMu.Lock()
	defer s.headsMu.Unlock()
	next := s.catalog.Load().copy()
	if past.names = past.names[n:]; len(past.names) == 0 {
		next.past.Delete(id)
	} else {
		next.past.Set(id, past)
	}
	s.catalog.Store(next)
}
