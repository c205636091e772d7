package mirror

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

const (
	// idleWait and copyWait are for how long the log is waited for before other work is looked at.
	idleWait, copyWait = 100 * time.Millisecond, 2 * time.Millisecond
	// storeIdleEvery is how often a position that moves with no change to a mirrored table is stored.
	storeIdleEvery = time.Second
	progressEvery  = 200 * time.Millisecond
)

// errStartOver ends a session that has to begin again from what the lake has, at once.
var errStartOver = errors.New("the mirror starts over")

// session is a mirror for the length of one connection. All of it belongs to the goroutine that reads the log.
type session struct {
	*mirror
	naming
	stored *catalog.Mirror
	source Source
	log    Log

	tables  map[string]*tracked // by the source's id
	waiting []*tracked          // for their turn to be copied
	copies  []*copyJob
	workers sync.WaitGroup

	tx          *table.Tx // for the log's changes; nil until it is needed
	written     []*Target // those with rows for tx
	transaction int64     // counts the calls of Log.Next
	reading     bool      // one of them is under way
	renamed     bool      // tx renames a table
	pace        pace
	position    Position // in the log, of the last commit
	shipment    shipment
	storedAt    time.Time // of the last commit
	newest      time.Time // when the last transaction that was read committed at the source
	reportedAt  time.Time
	moved       bool // it has got somewhere, so what ends it is a new failure

	watch watch
	check *check // nil unless the session only compares, and commits nothing
}

// tracked is one of the source's tables that is mirrored, or is to be.
type tracked struct {
	table  *catalog.Table
	entry  *catalog.Entry // nil until it has been copied
	target *Target        // nil until it is needed
	copy   *copyJob       // nil unless it is being copied
	// changed is when the log or a copy last said what the table is like. A listing from before then may be outdated.
	changed time.Time
	// notBefore holds back a copy that has just been given up.
	notBefore time.Time
	// attempts counts the copies that were started, and interruptions those that stopSharing ended.
	attempts, interruptions int
}

func (t *tracked) following() bool { return t.entry != nil && t.entry.State == catalog.Following }

func (s *session) track(entries []*catalog.Entry) {
	s.tables = map[string]*tracked{}
	for _, e := range entries {
		if e.State != catalog.Left {
			s.tables[e.Table.ID] = &tracked{table: e.Table, entry: e}
		}
	}
}

// entry returns that of one of the lake's tables, or nil.
func (s *session) entry(name string) *catalog.Entry {
	if i := slices.IndexFunc(s.stored.Entries, func(e *catalog.Entry) bool { return e.Name == name }); i >= 0 {
		return s.stored.Entries[i]
	}
	return nil
}

func (s *session) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer s.close(cancel)
	if err := s.start(ctx); err != nil {
		return err
	}
	s.position, s.storedAt = s.stored.Progress.Position, time.Now()
	if s.position == s.shippedBefore {
		s.log.Acknowledge(s.position)
	}
	if err := s.acknowledge(ctx); err != nil {
		return err
	}
	for _, t := range s.tables {
		if err := s.doubtIfDropped(ctx, t); err != nil {
			return err
		}
		if t.entry.Recopy && t.following() {
			s.enqueue(t)
		}
	}
	s.startWatching(ctx)
	for !s.options.Once || !s.caughtUp() {
		if err := s.step(ctx); err != nil {
			return err
		}
	}
	s.stored.Progress.FreshAt = s.watch.appliedAt
	if err := s.commit(ctx); err != nil {
		return err
	}
	return s.acknowledgeLast(ctx)
}

func (s *session) close(cancel context.CancelFunc) {
	if s.log != nil {
		s.log.Close()
	}
	cancel()
	s.workers.Wait()
	for _, c := range s.copies {
		c.close()
	}
	s.rollBack()
	if s.source != nil {
		s.source.Close()
	}
}

func (s *session) caughtUp() bool {
	return !s.watch.appliedAt.IsZero() && len(s.waiting)+len(s.copies) == 0
}

// step reads a transaction, if one comes soon, and then does whatever is due between transactions.
func (s *session) step(ctx context.Context) error {
	wait := idleWait
	if len(s.copies) > 0 || s.watch.pending != nil || s.watch.appliedAt.IsZero() {
		wait = copyWait
	}
	if s.hasChanges() && s.check == nil {
		wait = min(wait, time.Until(s.pace.due))
	}
	s.transaction, s.reading = s.transaction+1, true
	committed, err := s.log.Next(ctx, (*Sink)(s), wait)
	s.reading = false
	if err != nil {
		return err
	}
	if !committed.IsZero() {
		s.newest = committed
	}
	now := time.Now()
	if err := s.takeListing(ctx); err != nil {
		return err
	}
	if s.renamed { // whoever reads the log again then finds each table under the name that it has now
		s.renamed = false
		return s.commit(ctx)
	}
	if err := s.advanceCopies(ctx, now); err != nil || s.check != nil {
		return err
	}
	if s.shipment.done != nil {
		if err := s.acknowledge(ctx); err != nil {
			return err
		}
	}
	if s.options.Progress != nil && now.Sub(s.reportedAt) >= progressEvery {
		s.reportedAt = now
		s.options.Progress(s.status())
	}
	switch idle := now.Sub(s.storedAt); {
	case s.hasChanges():
		if now.Before(s.pace.due) {
			return nil
		}
	case idle < storeIdleEvery, idle < catalog.Heartbeat && len(s.copies) == 0 && !s.watch.news && s.log.Position() == s.position:
		return nil
	}
	return s.commit(ctx)
}

// hasChanges reports whether anything waits to be committed, beside the position.
func (s *session) hasChanges() bool { return s.tx != nil || len(s.written) > 0 }

// open returns the transaction that the log's changes go to.
func (s *session) open(ctx context.Context) (_ *table.Tx, err error) {
	if !s.hasChanges() {
		s.pace.begin()
	}
	if s.tx == nil {
		s.tx, err = s.begin(ctx)
	}
	return s.tx, err
}

// commit stores all that has been read, with the position. It is called only between the source's transactions.
func (s *session) commit(ctx context.Context) error {
	began, hadChanges := time.Now(), len(s.written) > 0
	tx, err := s.open(ctx)
	if err != nil {
		return err
	}
	p := &s.stored.Progress
	for _, t := range s.written {
		if err := t.stage(ctx); err != nil {
			return err
		}
		p.Changes += t.takeCount()
	}
	switch {
	case hadChanges:
		p.FreshAt, p.Lag = s.newest, max(began.Sub(s.newest), 0)
	case s.watch.pending == nil && !s.watch.appliedAt.IsZero():
		p.FreshAt, p.Lag = s.watch.appliedAt, 0
	case !p.FreshAt.IsZero():
		p.Lag = began.Sub(p.FreshAt)
	}
	if err := s.commitWithPosition(ctx, tx); err != nil {
		return err
	}
	s.rollBack()
	s.pace.committed(time.Since(began), p.Lag)
	return nil
}

// commitWithPosition commits a transaction of the lake at the log's position. It is the one place where the position moves.
func (s *session) commitWithPosition(ctx context.Context, tx *table.Tx) error {
	p := &s.stored.Progress
	p.Position = s.log.Position()
	p.Copying, p.CopyDone, p.CopyTotal = s.copyProgress()
	if err := catalog.Commit(ctx, tx, *p); err != nil {
		return err
	}
	s.moved = s.moved || p.Position != s.position && len(s.copies) == 0
	s.position, s.storedAt, s.watch.news = p.Position, time.Now(), false
	return s.acknowledge(ctx)
}

// keepAlive stores, from within a long transaction of the source, that the mirror is running and how far behind it is.
func (s *session) keepAlive(ctx context.Context) error {
	if !s.reading || s.check != nil || time.Since(s.storedAt) < catalog.Heartbeat {
		return nil
	}
	p := &s.stored.Progress
	if s.storedAt = time.Now(); !p.FreshAt.IsZero() {
		p.Lag = time.Since(p.FreshAt)
	}
	return s.storeProgress(ctx, *p)
}

// rollBack ends the log's transaction, which may have committed.
func (s *session) rollBack() {
	for _, t := range s.written {
		t.detach()
	}
	if s.tx != nil {
		_ = s.tx.Close() // it never fails
	}
	s.tx, s.written = nil, s.written[:0]
}

func (s *session) status() source.Status {
	p := s.stored.Progress
	status := source.Status{
		Name: s.stored.Name, Source: s.Address, Position: p.Position, Running: true, Updated: s.storedAt, Lag: p.Lag,
		RetainedBytes: p.RetainedBytes, CopiedRows: p.CopiedRows, Changes: p.Changes, Tables: s.stored.Kept(),
	}
	status.Copying, status.CopyDone, status.CopyTotal = s.copyProgress()
	return status
}
