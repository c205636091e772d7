package mirror

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/table"
)

// start connects to the source, and opens its log at the position that the lake has.
func (s *session) start(ctx context.Context) (err error) {
	name := s.options.Name
	if s.stored, err = catalog.Load(ctx, s.lake, name); err != nil {
		return err
	}
	known := s.stored.Settings.ID
	id := cmp.Or(known, s.newID())
	if s.source, err = s.db.Connect(ctx, id); err != nil {
		return err
	}
	if err := s.checkServer(); err != nil {
		return err
	}
	if s.started {
		s.naming = naming{&s.stored.Settings, s.source.DefaultSchema()}
		s.track(s.stored.Entries)
		return s.openLog(ctx)
	}
	tables, err := s.verify(ctx)
	if err != nil {
		return err
	}
	if s.stream == nil {
		if s.stream, err = catalog.OpenStream(ctx, s.lake, name); err != nil {
			return err
		}
		// An earlier process may have gone on until now.
		if s.stored, err = catalog.Load(ctx, s.lake, name); err != nil {
			return err
		}
		if s.stored.Settings.ID != known {
			return errStartOver
		}
	}
	if err := s.applyOptions(ctx, id, tables); err != nil {
		return err
	}
	if err := s.openLog(ctx); err != nil {
		return err
	}
	s.started = true
	return nil
}

// mayStartAnew reports whether the user has allowed a mirror that has lost its position to copy everything.
func (s *session) mayStartAnew() bool { return !s.started && len(s.options.Recopy) > 0 }

func (s *session) checkServer() error {
	switch was := s.stored.Settings; {
	case was.ID == "" || was.Server == s.source.Server() || s.mayStartAnew():
		return nil
	case was.Address != s.db.Address():
		return failure.Invalidf("the mirror %q is of %s, and %s is another database; give it a --name of its own, or use --recopy '*' to replace the tables with its",
			s.options.Name, was.Address, s.db.Address())
	default:
		return &LostError{"the server at " + was.Address + " is not the one that was mirrored, or was restored or promoted"}
	}
}

func (s *session) markStale(ctx context.Context, tx *table.Tx, e *catalog.Entry) error {
	if e.State == catalog.Following {
		e.State = catalog.Stale
	}
	return catalog.Put(ctx, tx, s.stored.Name, e)
}

// openLog sets the source up if the mirror has no position, and starts the log.
func (s *session) openLog(ctx context.Context) (err error) {
	p := &s.stored.Progress
	p.Stopped, p.Error = false, ""
	if err := s.storeProgress(ctx, *p); err != nil { // a mirror that has been fenced must leave the source alone
		return err
	}
	if p.Position == "" {
		if p.Position, err = s.beginAtSource(ctx); err != nil {
			return err
		}
		err := s.store(ctx, *p, func(tx *table.Tx) error {
			for _, e := range s.stored.Entries {
				if err := s.markStale(ctx, tx, e); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if s.log, err = s.source.Open(ctx, false); err != nil {
		return err
	}
	err = s.log.Start(ctx, p.Position)
	if lost, ok := errors.AsType[*LostError](err); ok && s.mayStartAnew() {
		s.notify("%s, so every table is copied anew", lost.Cause)
		p.Position = ""
		return cmp.Or(s.storeProgress(ctx, *p), errStartOver)
	}
	return err
}

func (s *session) beginAtSource(ctx context.Context) (position Position, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		position, err = s.source.Begin(ctx)
	}()
	select {
	case <-done:
	case <-time.After(heldUpAfter):
		s.notify("waiting for the transactions that are under way at the source to end")
		<-done
	}
	return position, err
}
