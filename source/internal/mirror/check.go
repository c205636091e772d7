package mirror

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/table"
)

const mostAttemptsToCheck = 20

// check is the state of a session that compares the lake with the source.
//
// Both may be changing, so it brings them to one moment. It reads the log from the lake's position by itself, into a transaction
// that it never commits. A table takes exactly those of the source's transactions that its snapshot contains, and must then
// equal that snapshot, which is copied to a table that is never committed either.
type check struct {
	results map[*tracked]source.Comparison
	// described has each table as its snapshot had it, and copied the snapshot's rows.
	described map[*tracked]*catalog.Table
	copied    map[*tracked]*table.Table
}

func (c *check) skip(t *tracked, why string) {
	c.results[t] = source.Comparison{Table: t.entry.Name, Difference: "it cannot be compared until the mirror has caught up, since " + why}
}

// Check compares each of a mirror's tables with the source's. The mirror may be running or not: a change that it has yet to
// read from the log is no difference.
func Check(ctx context.Context, lake *table.Lake, db Database, name string) ([]source.Comparison, error) {
	m, err := newMirror(lake, db, source.Options{Name: name})
	if err != nil {
		return nil, err
	}
	s := &session{mirror: m, check: &check{map[*tracked]source.Comparison{}, map[*tracked]*catalog.Table{}, map[*tracked]*table.Table{}}}
	ctx, cancel := context.WithCancel(ctx)
	defer s.close(cancel)
	if err := s.startAside(ctx); err != nil {
		return nil, err
	}
	tables, err := s.source.Tables(ctx, s.matcher(s.Tables...))
	if err != nil {
		return nil, err
	}
	var results []source.Comparison
	for _, now := range tables {
		switch t := s.tables[now.ID]; {
		case t == nil || !t.following():
			results = append(results, source.Comparison{Table: s.lakeName(now), Difference: "the mirror has yet to copy it"})
		case t.table.FullName() != now.FullName():
			results = append(results, source.Comparison{Table: t.entry.Name, Difference: "the mirror has yet to rename it to " + s.lakeName(now)})
		default:
			if err := s.doubtIfDropped(ctx, t); err != nil {
				return nil, err
			} else if t.following() {
				s.enqueue(t)
			}
		}
	}
	for len(s.waiting)+len(s.copies) > 0 {
		if err := s.step(ctx); err != nil {
			return nil, err
		}
	}
	results = slices.AppendSeq(results, maps.Values(s.check.results))
	slices.SortFunc(results, func(a, b source.Comparison) int { return cmp.Compare(a.Table, b.Table) })
	return results, nil
}

// startAside begins a transaction of the lake, and starts a log of its own at the position that this has.
func (s *session) startAside(ctx context.Context) (err error) {
	if s.stored, s.source, err = s.connectTo(ctx); err != nil {
		return err
	}
	if err := s.checkServer(); err != nil {
		return err
	}
	if s.stored.Progress.Position == "" {
		return failure.Invalidf("the mirror %q has yet to copy anything; run it first", s.stored.Name)
	}
	if s.log, err = s.source.Open(ctx, true); err != nil {
		return err
	}
	// A stream's state is no part of a transaction's moment. One that is the same before and after is that moment's.
	for before := ""; before != s.stored.Progress.Position; {
		s.rollBack()
		before = s.stored.Progress.Position
		if s.tx, err = s.lake.Begin(ctx, table.TxOptions{}); err != nil {
			return err
		}
		after, err := catalog.LoadProgress(ctx, s.lake, s.stored.Name)
		if err != nil {
			return err
		}
		s.stored.Progress = after
	}
	progress := s.stored.Progress
	if s.stored, err = catalog.Load(ctx, s.tx, s.stored.Name); err != nil {
		return err
	}
	s.naming = naming{&s.stored.Settings, s.source.DefaultSchema()}
	s.track(s.stored.Entries)
	return s.log.Start(ctx, progress.Position)
}

// overlaps reports whether the snapshot may have the transaction under way all the same. Both sides of a check then take that.
func (c *copyJob) overlaps(s *session) bool {
	snapshot, ok := c.snapshot.(Overlapping)
	return ok && snapshot.MayContain(s.log.Transaction())
}

// readAside starts copying a snapshot to a table of the check's own.
func (s *session) readAside(ctx context.Context, c *copyJob, described *catalog.Table) error {
	l, err := s.layout(described)
	if err != nil {
		return err
	}
	if c.tx, err = s.lake.Begin(ctx, table.TxOptions{Plain: true}); err != nil {
		return err
	}
	const name = "_tarn_checking"
	spec := table.Spec{Schema: arrow.NewSchema(l.stored, nil)}
	if _, ok := c.snapshot.(Overlapping); ok {
		if c.target, err = s.newTarget(c.tracked, c, described); err != nil {
			return err
		}
		c.target.name, spec.Key = name, l.key
	}
	into, err := c.tx.Create(ctx, name, spec)
	if err != nil {
		return err
	}
	s.check.described[c.tracked], s.check.copied[c.tracked] = described, into
	s.inBackground(ctx, c, func(ctx context.Context) error { return c.read(ctx, into, l) })
	return nil
}

// compare compares a table with its snapshot, whose transactions it has all taken.
func (s *session) compare(ctx context.Context, c *copyJob) error {
	t := c.tracked
	defer c.close()
	defer s.removeCopy(c)
	if !t.following() {
		return nil
	}
	target, err := s.targetOf(t)
	if err != nil {
		return err
	}
	if err := s.log.Reconcile(ctx, target, s.check.described[t]); err != nil || !t.following() {
		return err
	}
	t.entry.State = catalog.Left // it needs no more changes
	mirrored, err := target.staged(ctx)
	if err == nil && c.target != nil {
		err = c.target.stage(ctx)
	}
	if err != nil {
		return fmt.Errorf("table %q: %w", c.name, err)
	}
	result, err := difference(ctx, s.check.copied[t], mirrored, target.layout.key)
	result.Table = c.name
	s.check.results[t] = result
	return err
}
