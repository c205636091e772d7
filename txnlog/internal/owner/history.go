package owner

import (
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

const commitsPerAnswer = 1024

func lostCommit(t *manifest.Table, commit int64) error {
	return fault.Corruptf("the timeline has lost the record of commit %d of table %q", commit, t.Name)
}

// commitsAfter visits the records of all commits after one that must be within history.
func (o *Owner) commitsAfter(t *manifest.Table, after int64, visit func(*manifest.Commit) error) error {
	if err := t.CheckInHistory(after); err != nil || after == t.Commit {
		return err
	}
	err := scan(o.Store, record.Commit(t.ID, after+1), record.Commit(t.ID, t.Commit+1), func(_ record.Key, c *manifest.Commit) (bool, error) {
		if c.Number != after+1 {
			return false, nil
		}
		after++
		return true, visit(c)
	})
	if err == nil && after != t.Commit {
		return lostCommit(t, after+1)
	}
	return err
}

func (o *Owner) commits(q *wire.Request) (r wire.Response, err error) {
	t, err := o.Head(q.Table)
	if err != nil {
		return r, err
	}
	first, last := max(q.From, t.Oldest), min(q.Number, t.Commit)
	if r.Number = t.Commit; first > last {
		return r, nil
	}
	err = scan(o.Store, record.Commit(t.ID, first), record.Commit(t.ID, last+1), func(_ record.Key, c *manifest.Commit) (bool, error) {
		r.Commits = append(r.Commits, *c)
		return len(r.Commits) < commitsPerAnswer, nil
	})
	return r, err
}

func (o *Owner) timeOf(t *manifest.Table, commit int64) (int64, error) {
	if commit == t.Commit {
		return t.Time, nil
	}
	c, err := get[manifest.Commit](o.Store, record.Commit(t.ID, commit))
	if err != nil {
		return 0, err
	} else if c == nil {
		return 0, lostCommit(t, commit)
	}
	return c.Time, nil
}

// newestBy returns the last commit within history that was made by some time, or else the oldest.
func (o *Owner) newestBy(t *manifest.Table, micros int64) (int64, error) {
	if t.Time <= micros {
		return t.Commit, nil
	}
	low, high := t.Oldest, t.Commit
	// Cleaning mostly finds that nothing is old enough, so the first probe is the lowest.
	for probe := low + 1; high-low > 1; probe = low + (high-low)/2 {
		at, err := o.timeOf(t, probe)
		if err != nil {
			return 0, err
		}
		if at <= micros {
			low = probe
		} else {
			high = probe
		}
	}
	return low, nil
}

func (s *step) atTime(t *table) (err error) {
	state, micros := t.tip, s.q.Number
	show := func(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
	if micros < state.Created {
		return fault.NotFoundf("table %q did not exist at %s; it was made at %s", state.Name, show(micros), show(state.Created))
	}
	oldest, err := s.timeOf(state, state.Oldest)
	if err != nil {
		return err
	}
	if micros < oldest {
		return fault.Errorf(fault.ErrExpired, "table %q as of %s has expired; the oldest there is commit %d, of %s",
			state.Name, show(micros), state.Oldest, show(oldest))
	}
	s.r.Number, err = s.newestBy(state, micros)
	return err
}

// history returns the blocks that some commits need beyond those of one version of their table.
func (s *step) history(t *table) error {
	state, q := t.tip, s.q
	if _, tagged := tagOn(state, q.From); !tagged || q.From != q.Number {
		if err := state.CheckInHistory(q.From); err != nil {
			return err
		}
	}
	if q.From >= state.LastRetired {
		return nil
	}
	// The caller's pin now keeps the records, so reading them need not hold up other steps.
	s.then = func() error {
		from, to := record.Retired(state.ID, q.From+1, 0), record.All(state.ID, record.RetiredKind).End()
		return scan(s.Store, from, to, func(key record.Key, blocks *record.Retirement) (bool, error) {
			for _, r := range *blocks {
				if key.Number(0) <= q.Version && r.Block.First <= q.Number {
					s.r.Retired = append(s.r.Retired, r)
				}
			}
			return true, nil
		})
	}
	return nil
}

func (o *Owner) inline(q *wire.Request) (wire.Response, error) {
	data, err := o.Store.Get(record.Inline(q.Table, q.File))
	if err == nil && data == nil {
		err = fault.Corruptf("the timeline has lost the rows of %s", manifest.File{ID: q.File, Kind: manifest.Inline}.Name())
	}
	return wire.Response{Data: data}, err
}
