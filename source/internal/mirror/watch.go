package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

const (
	listEvery = time.Second
	// listRest is how many times as long as a listing took the next one waits, which spares a source of very many tables.
	listRest = 20
)

// listing is the source's tables at one moment. It is applied once the log has come that far.
type listing struct {
	began    time.Time
	tables   []*catalog.Table
	position Position // past that moment
	retained int64
	err      error
}

// watch finds new tables, and whatever else the log may not tell of.
type watch struct {
	listings  chan *listing
	pending   *listing  // the oldest that the log has not reached
	appliedAt time.Time // when the last listing that was applied whole began
	news      bool      // it changed the mirror's status
}

func (s *session) startWatching(ctx context.Context) {
	listings, match := make(chan *listing, 1), s.matcher(s.Tables...)
	s.watch.listings = listings
	s.workers.Go(func() {
		for {
			l := &listing{began: time.Now()}
			if l.tables, l.err = s.source.Tables(ctx, match); l.err == nil {
				l.retained, l.err = s.source.Tend(ctx, l.tables)
			}
			if l.err == nil {
				l.position, l.err = s.source.Now(ctx)
			}
			select {
			case <-listings: // it is outdated
			default:
			}
			listings <- l
			if l.err != nil {
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(max(listEvery, listRest*time.Since(l.began))):
			}
		}
	})
}

// takeListing applies a listing, if the log has reached one.
func (s *session) takeListing(ctx context.Context) error {
	w := &s.watch
	if w.pending == nil {
		select {
		case w.pending = <-w.listings:
		default:
			return nil
		}
		if w.pending.err != nil {
			return w.pending.err
		}
		const noticeable = 1 << 20
		p := &s.stored.Progress
		w.news, p.RetainedBytes = w.news || p.RetainedBytes/noticeable != w.pending.retained/noticeable, w.pending.retained
	}
	l := w.pending
	if !s.log.Reached(l.position) {
		return nil
	}
	w.pending = nil
	whole, err := s.apply(ctx, l)
	if whole {
		w.appliedAt, w.news = l.began, w.news || s.stored.Progress.Lag > 0
	}
	return err
}

// apply brings the tracked tables up to a listing. It leaves out those of which something newer is known, and reports whether
// there were none.
func (s *session) apply(ctx context.Context, l *listing) (whole bool, _ error) {
	if err := s.checkDistinct(l.tables); err != nil {
		return false, err
	}
	listed := map[string]*catalog.Table{}
	for _, t := range l.tables {
		listed[t.ID] = t
	}
	whole = true
	var renames []Rename
	for id, t := range s.tables {
		switch now := listed[id]; {
		case t.changed.After(l.began):
			whole = whole && now != nil && t.table.FullName() == now.FullName() && string(t.table.Private) == string(now.Private)
		case now == nil:
			if err := s.leave(ctx, t); err != nil {
				return false, err
			}
		case t.table.FullName() != now.FullName():
			renames = append(renames, Rename{From: id, ID: id, Schema: now.Schema, Name: now.Name})
		}
	}
	if err := (*Sink)(s).Rename(ctx, renames...); err != nil {
		return false, err
	}
	taken := map[string]bool{}
	for _, t := range s.tables {
		taken[s.lakeName(t.table)] = true
	}
	for _, now := range l.tables {
		t := s.tables[now.ID]
		switch {
		case t == nil && taken[s.lakeName(now)]: // by a table that the next listing will move
			whole = false
		case t == nil:
			t = &tracked{table: now}
			s.tables[now.ID] = t
			s.enqueue(t)
		case t.changed.After(l.began):
			whole = whole && t.table.FullName() == now.FullName()
		case t.copy != nil && !t.following():
			if !t.copy.taken {
				t.table = now
			}
			whole = whole && string(t.table.Private) == string(now.Private)
		case !t.following():
			t.table = now
			s.enqueue(t)
		default:
			if err := s.reconcile(ctx, t, now); err != nil {
				return false, err
			}
		}
	}
	return whole, nil
}

func (s *session) reconcile(ctx context.Context, t *tracked, now *catalog.Table) error {
	if err := s.doubtIfDropped(ctx, t); err != nil || !t.following() {
		return err
	}
	target, err := s.targetOf(t)
	if err != nil {
		return err
	}
	return s.log.Reconcile(ctx, target, now)
}

// doubtIfDropped has a table copied anew if somebody has taken it from the lake.
func (s *session) doubtIfDropped(ctx context.Context, t *tracked) error {
	if !t.following() {
		return nil
	}
	existing, err := s.lake.Table(ctx, t.entry.Name)
	if errors.Is(err, table.ErrNotFound) || err == nil && existing.ID() != t.entry.ID {
		return s.doubt(ctx, t, "it was dropped from the lake")
	}
	return err
}

// leave stops mirroring a table. The lake keeps what it has of it.
func (s *session) leave(ctx context.Context, t *tracked) error {
	delete(s.tables, t.table.ID)
	s.waiting = slices.DeleteFunc(s.waiting, func(other *tracked) bool { return other == t })
	s.abandonCopy(t)
	if t.entry == nil {
		return nil
	}
	if t.target != nil {
		if err := t.target.stage(ctx); err != nil {
			return err
		}
	}
	s.notify("%s is no longer mirrored, since %s is gone or no longer matches; the lake keeps its rows", t.entry.Name, t.table.FullName())
	t.entry.State = catalog.Left
	return s.put(ctx, t.entry)
}

// put stages an entry with the log's changes.
func (s *session) put(ctx context.Context, e *catalog.Entry) error {
	tx, err := s.open(ctx)
	if err != nil {
		return err
	}
	return catalog.Put(ctx, tx, s.stored.Name, e)
}

func (s *session) putSettings(ctx context.Context) error {
	tx, err := s.open(ctx)
	if err != nil {
		return err
	}
	return catalog.PutSettings(ctx, tx, s.stored.Name, s.stored.Settings)
}
