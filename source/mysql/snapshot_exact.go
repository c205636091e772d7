package mysql

import (
	"context"
	"sync"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
	"github.com/tarnlake/tarn/source/internal/vector"
)

// exactSnapshot is for a table with no key, and for a server with no GTIDs that is never without a commit under way. It begins under
// LOCK TABLES READ, when no transaction that has written to the table is open. Writers go ahead of that lock while it waits,
// and it is held for three round trips.
type exactSnapshot struct {
	snapshot
	resumeLog func()
}

// ready fixes the moment, since the lock must not be held until the log has time for Take.
func (s *exactSnapshot) ready(ctx context.Context) error {
	locker, err := s.server.another(ctx)
	if err != nil {
		return err
	}
	defer locker.close()
	if err := s.conn.exec(ctx, brieflyWait, begin); err != nil {
		return err
	}
	if len(s.table.Key) > 0 { // the other kind of snapshot is then tried again soon
		if err := locker.exec(ctx, brieflyWait); err != nil {
			return err
		}
	}
	if err := locker.exec(ctx, "LOCK TABLES "+s.name()+" READ"); isDenied(err) {
		fix, err := grant(ctx, locker, "SELECT, LOCK TABLES ON "+quoteName(s.table.Schema)+".*")
		if err != nil {
			return err
		}
		return s.server.cannotMirror([]string{fix})
	} else if err != nil {
		return err
	}
	s.server.fixed.Add(1)
	s.resumeLog = sync.OnceFunc(func() { s.server.fixed.Add(-1) })
	return s.fixMoment(ctx, s.conn)
}

func (s *exactSnapshot) Take(ctx context.Context) (*catalog.Table, mirror.Position, error) {
	s.resumeLog()
	err := s.describe(ctx)
	return s.table, s.end.String(), changedOr(err)
}

func (s *exactSnapshot) Contains(transaction string) bool { return startsBefore(transaction, s.end) }

func (s *exactSnapshot) Read(ctx context.Context, newRows func() *vector.Rows) error {
	return s.read(ctx, s.conn, "", newRows())
}

func (s *exactSnapshot) Close() {
	s.resumeLog()
	s.conn.close()
}
