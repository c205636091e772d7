package mirror

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/vector"
	"github.com/tarnlake/tarn/table"
)

const (
	mostCopies = 8
	// mostPassed bounds the transactions that are remembered while a snapshot is being readied.
	mostPassed = 1 << 20
	// heldUpAfter is when the user is told that the source keeps the mirror waiting.
	heldUpAfter = 5 * time.Second
	// copyPause is how long a table waits after an attempt to copy it was given up.
	copyPause = 100 * time.Millisecond
)

// copyJob copies one table. A goroutine readies the snapshot, the log's goroutine takes it, and another goroutine reads it.
type copyJob struct {
	tracked *tracked
	name    string // in the lake
	began   time.Time
	heldUp  bool // the source was slow to ready the snapshot
	cancel  context.CancelFunc

	// done is closed when the goroutine of the step under way has set err, and the first of them snapshot.
	done     chan struct{}
	err      error
	snapshot Snapshot
	rows     atomic.Int64

	// passed names the transactions with changes to the table that went by before the snapshot was taken. It must contain them
	// all. It may not, since a source can write a transaction to its log before it shows it.
	passed []string
	// lastTransaction is the last that was asked about, and lacksLast the answer.
	lastTransaction int64
	lacksLast       bool

	// The rest is set once the snapshot is taken.
	taken    bool
	until    Position
	estimate int64
	tx       *table.Tx
	lakeID   int64
	target   *Target
	dropped  []string // the columns that the user had added to the mirror's group
}

func (s *session) enqueue(t *tracked) {
	if !slices.Contains(s.waiting, t) {
		s.waiting = append(s.waiting, t)
	}
}

// lacks reports whether the snapshot is taken, and lacks the transaction under way.
func (c *copyJob) lacks(s *session) bool {
	if c.lastTransaction != s.transaction {
		c.lastTransaction = s.transaction
		if c.taken {
			c.lacksLast = !c.snapshot.Contains(s.log.Transaction())
		} else {
			c.passed = append(c.passed, s.log.Transaction())
		}
	}
	return c.lacksLast
}

// advanceCopies takes each copy on to its next step, if it is ready for that, and starts those whose turn has come.
func (s *session) advanceCopies(ctx context.Context, now time.Time) error {
	for i := len(s.copies) - 1; i >= 0; i-- {
		c := s.copies[i]
		var err error
		select {
		case <-c.done:
			err = s.advance(ctx, c)
		default:
			if len(c.passed) > mostPassed {
				err = ErrChanged
			} else if !c.taken && !c.heldUp && now.Sub(c.began) > heldUpAfter {
				c.heldUp = true
				s.notify("%s waits to be copied until a transaction at the source has ended", c.name)
			}
		}
		if errors.Is(err, ErrChanged) {
			s.abandonCopy(c.tracked)
			if s.check != nil && c.tracked.attempts > mostAttemptsToCheck { // no listing would tell it that the table is gone
				s.check.skip(c.tracked, "it has been renamed or dropped")
			} else {
				s.enqueue(c.tracked)
			}
		} else if err != nil {
			return fmt.Errorf("copying %s: %w", c.tracked.table.FullName(), err)
		}
	}
	for len(s.waiting) > 0 && s.hasRoomToCopy() && !now.Before(s.waiting[0].notBefore) {
		t := s.waiting[0]
		if t.following() && t.interruptions >= mostInterruptions {
			if err := s.doubt(ctx, t, "it changes in ways that a copy beside it cannot follow"); err != nil {
				return err
			}
		}
		s.waiting = s.waiting[1:]
		s.startCopy(ctx, t)
	}
	return nil
}

func (s *session) hasRoomToCopy() bool {
	working := 0
	for _, c := range s.copies {
		if c.taken || !c.heldUp {
			working++
		}
	}
	return working < max(runtime.GOMAXPROCS(0), 2) && len(s.copies) < mostCopies
}

func (s *session) advance(ctx context.Context, c *copyJob) error {
	switch {
	case c.err != nil:
		return c.err
	case !c.taken:
		return s.take(ctx, c)
	case !s.log.Reached(c.until):
		return nil
	case s.check != nil:
		return s.compare(ctx, c)
	}
	return s.show(ctx, c)
}

// inBackground runs a step of a copy.
func (s *session) inBackground(ctx context.Context, c *copyJob, step func(context.Context) error) {
	if c.cancel != nil {
		c.cancel()
	}
	ctx, c.cancel = context.WithCancel(ctx)
	done := make(chan struct{})
	c.done = done
	s.workers.Go(func() {
		defer close(done)
		c.err = step(ctx)
	})
}

func (s *session) startCopy(ctx context.Context, t *tracked) {
	c := &copyJob{tracked: t, name: s.lakeName(t.table), began: time.Now()}
	t.copy, t.attempts, s.copies = c, t.attempts+1, append(s.copies, c)
	described, aside := t.table, s.check != nil
	s.inBackground(ctx, c, func(ctx context.Context) (err error) {
		c.snapshot, err = s.source.Snapshot(ctx, described, aside)
		return err
	})
}

// take takes the snapshot, at a known place in the log, and starts reading it.
func (s *session) take(ctx context.Context, c *copyJob) error {
	t := c.tracked
	described, until, err := c.snapshot.Take(ctx)
	if err != nil {
		return err
	}
	if described.FullName() != t.table.FullName() || slices.ContainsFunc(c.passed, func(name string) bool { return !c.snapshot.Contains(name) }) {
		return ErrChanged
	}
	c.taken, c.passed, c.until, c.estimate = true, nil, until, c.snapshot.Estimate()
	if s.check != nil {
		return s.readAside(ctx, c, described)
	}
	if err := s.checkFits(described); err != nil {
		return err
	}
	if err := s.checkFree(ctx, c.name, false); err != nil {
		return err
	}
	if err := s.adoptTypes(ctx, c.name, described); err != nil {
		return err
	}
	if s.hasChanges() { // they may be to this table, from before it was in doubt
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	if c.dropped, err = s.addedByHand(ctx, c.name, described); err != nil {
		return err
	}
	if !t.following() {
		t.table, t.changed = described, time.Now()
	}
	if c.tx, err = s.begin(ctx); err != nil {
		return err
	}
	if c.target, err = s.newTarget(t, c, described); err != nil {
		return err
	}
	into, err := define(ctx, c.tx, c.name, c.target.layout)
	if err != nil {
		return fmt.Errorf("table %q: %w", c.name, err)
	}
	c.lakeID = into.ID()
	l := c.target.layout
	s.inBackground(ctx, c, func(ctx context.Context) error { return c.read(ctx, into, l) })
	return nil
}

// read replaces a table's rows with the snapshot's.
func (c *copyJob) read(ctx context.Context, into *table.Table, l layout) error {
	w, err := into.NewWriter(ctx, table.WriterOptions{Overwrite: true, Groups: defaultGroup, SizeHint: c.estimate})
	if err != nil {
		return err
	}
	defer w.Close()
	write := func(ctx context.Context, batch arrow.RecordBatch) error {
		c.rows.Add(batch.NumRows())
		return writeError(c.name, l, w.Write(ctx, batch))
	}
	var (
		mu  sync.Mutex
		all []*vector.Rows
	)
	err = c.snapshot.Read(ctx, func() *vector.Rows {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, vector.NewRows(l.decoded, largestBatch, write))
		return all[len(all)-1]
	})
	c.snapshot.Close()
	if err != nil {
		return err
	}
	for _, rows := range all {
		if err := rows.Flush(ctx); err != nil {
			return err
		}
	}
	_, err = w.Commit(ctx)
	return err
}

// awaitRows waits until the snapshot's rows are in the transaction.
func (c *copyJob) awaitRows(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.done:
		return c.err
	}
}

// show commits a copy, at the position of all other tables.
func (s *session) show(ctx context.Context, c *copyJob) error {
	if s.hasChanges() {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	t := c.tracked
	if err := c.target.stage(ctx); err != nil {
		return err
	}
	if t.entry = s.entry(c.name); t.entry == nil {
		t.entry = new(catalog.Entry)
		s.stored.Entries = append(s.stored.Entries, t.entry)
	}
	t.table, t.changed = c.target.Table, time.Now()
	*t.entry = catalog.Entry{Name: c.name, ID: c.lakeID, State: catalog.Following, Table: t.table}
	if err := catalog.Put(ctx, c.tx, s.stored.Name, t.entry); err != nil {
		return err
	}
	s.stored.Progress.CopiedRows += c.rows.Load()
	s.stored.Progress.Changes += c.target.takeCount()
	s.removeCopy(c)
	defer c.close()
	if err := s.commitWithPosition(ctx, c.tx); err != nil {
		return err
	}
	t.target, s.moved = nil, true
	s.notify("copied %s: %s in %s", c.name, rowCount(c.rows.Load()), time.Since(c.began).Round(time.Millisecond))
	for _, column := range c.dropped {
		s.notify("warning: the copy has dropped %s.%s, which the source lacks; the commits before it have its values, and a column of your own needs a group of its own", c.name, column)
	}
	for i := range t.table.Columns {
		if note := s.columnNote(t.table, i); note != "" {
			s.notify("%s", note)
		}
	}
	for _, note := range t.table.Notes {
		s.notify("%s %s", c.name, note)
	}
	return nil
}

func (s *session) removeCopy(c *copyJob) {
	c.tracked.copy = nil
	if target := c.tracked.target; target != nil {
		target.shared = nil
	}
	s.copies = slices.DeleteFunc(s.copies, func(other *copyJob) bool { return other == c })
}

// abandonCopy gives up a table's copy, if it has one.
func (s *session) abandonCopy(t *tracked) {
	if c := t.copy; c != nil {
		s.removeCopy(c)
		c.close()
		t.notBefore = time.Now().Add(copyPause)
	}
}

func (c *copyJob) close() {
	c.cancel()
	<-c.done
	if c.snapshot != nil {
		c.snapshot.Close()
	}
	if c.target != nil {
		c.target.closeWriter()
	}
	if c.tx != nil {
		_ = c.tx.Close() // it never fails
	}
}

func (s *session) copyProgress() (tables int, done, total int64) {
	for _, c := range s.copies {
		rows := c.rows.Load()
		done, total = done+rows, total+max(rows, c.estimate)
	}
	return len(s.copies) + len(s.waiting), done, total
}
