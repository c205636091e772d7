package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

// snapshot is an ordinary repeatable-read transaction, which blocks no writer. Which of the log's transactions it contains follows
// from their ids.
type snapshot struct {
	server *server
	conn   conn
	close  func()
	table  *catalog.Table
	aside  bool
	rows   int64

	// Transactions from next on had not begun, and those in running had not ended.
	next    uint32
	running []uint32
}

func (s *server) Snapshot(ctx context.Context, t *catalog.Table, aside bool) (_ mirror.Snapshot, err error) {
	c, err := s.borrow(ctx)
	if err != nil {
		return nil, err
	}
	if !aside {
		err = s.publish(ctx, c, t)
	}
	if err == nil {
		err = awaitWriters(ctx, c, t)
	}
	if err == nil {
		// LOCK takes no snapshot. It must come first, since an older snapshot sees no rows in a table that was rewritten.
		err = c.exec(ctx, beginReading+lockToRead(t))
	}
	if hasCode(err, undefinedTable, undefinedSchema, undefinedObject, duplicateObject, wrongObjectType, deadlock) {
		err = mirror.ErrChanged
	} else if hasCode(err, insufficientPrivilege) {
		_, lacking := s.Verify(ctx, []*catalog.Table{t})
		err = cmp.Or(lacking, err)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return &snapshot{server: s, conn: c, close: sync.OnceFunc(func() { s.giveBack(c) }), table: t, aside: aside}, nil
}

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "

func lockToRead(t *catalog.Table) string {
	return "LOCK TABLE " + quoteName(t.Schema, t.Name) + " IN ACCESS SHARE MODE"
}

// published returns a table as a connection sees it, and whether that is in the right publication.
func (s *server) published(ctx context.Context, c conn, t *catalog.Table) (*catalog.Table, bool, error) {
	now, err := s.describeOne(ctx, c, t.ID)
	if err != nil {
		return nil, false, err
	}
	if now == nil || now.FullName() != t.FullName() {
		return nil, false, mirror.ErrChanged
	}
	f, err := factsOf(now)
	return now, f.Membership != 0, err
}

// publish puts a table in the publication that fits it, and takes it out of the other.
func (s *server) publish(ctx context.Context, c conn, t *catalog.Table) error {
	f, err := factsOf(t)
	if err != nil || f.Membership != 0 { // if that is out of date, Take finds out
		return err
	}
	if err := s.checkPublications(ctx); err != nil {
		return err
	}
	var in []string
	err = query(ctx, c, &in, fmt.Sprintf("SELECT json_agg(pubname) FROM pg_publication_rel JOIN %s p ON p.oid = prpubid WHERE prrelid = %s", s.soundPublications(), t.ID))
	if err != nil {
		return err
	}
	statements, name := "BEGIN", quoteName(t.Schema, t.Name)
	for _, publication := range in {
		statements += fmt.Sprintf("; ALTER PUBLICATION %s DROP TABLE ONLY %s", publication, name)
	}
	if err := c.exec(ctx, statements+fmt.Sprintf("; ALTER PUBLICATION %s ADD TABLE ONLY %s", s.publicationOf(t), name)); err != nil {
		return err
	}
	// The table is locked only now, and may have lost its key before.
	if _, done, err := s.published(ctx, c, t); err != nil {
		return err
	} else if !done {
		return mirror.ErrChanged
	}
	return c.exec(ctx, "COMMIT")
}

// awaitWriters waits for the transactions that have written to a table to end. One of them may have written before the table was
// published, or have gone by in the log already, so the snapshot must contain it.
func awaitWriters(ctx context.Context, c conn, t *catalog.Table) error {
	var writers []string
	err := query(ctx, c, &writers, `WITH RECURSIVE locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),
		tree (oid) AS (SELECT `+t.ID+`::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
		SELECT json_agg(DISTINCT own.transactionid::text) FROM locks held JOIN locks own USING (virtualtransaction)
		WHERE held.relation IN (SELECT oid FROM tree) AND held.mode NOT IN ('AccessShareLock', 'RowShareLock')
			AND held.database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock'`)
	for pause := time.Millisecond; err == nil && len(writers) > 0; pause = min(2*pause, 500*time.Millisecond) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		err = query(ctx, c, &writers, `SELECT coalesce(json_agg(transactionid::text), '[]') FROM pg_locks
			WHERE mode = 'ExclusiveLock' AND granted AND transactionid = ANY ('{`+strings.Join(writers, ",")+`}'::xid[])`)
	}
	return err
}

func (s *snapshot) Take(ctx context.Context) (*catalog.Table, mirror.Position, error) {
	var taken struct {
		Next    uint64
		Running []uint64
		Locked  string
	}
	err := query(ctx, s.conn, &taken, `SELECT json_build_object('next', pg_snapshot_xmax(s)::text::int8,
		'running', ARRAY(SELECT pg_snapshot_xip(s)::text::int8), 'locked', to_regclass(`+quoteText(quoteName(s.table.Schema, s.table.Name))+`)::oid)
		FROM pg_current_snapshot() s`)
	if err != nil {
		return nil, "", err
	}
	s.next = uint32(taken.Next)
	for _, id := range taken.Running {
		s.running = append(s.running, uint32(id))
	}
	described, published, err := s.server.published(ctx, s.conn, s.table)
	if err != nil {
		return nil, "", err
	}
	if taken.Locked != described.ID || !published && !s.aside {
		return nil, "", mirror.ErrChanged
	}
	s.table = described
	var plans []struct {
		Plan struct {
			Rows float64 `json:"Plan Rows"`
		}
	}
	if err := query(ctx, s.conn, &plans, "EXPLAIN (FORMAT JSON) "+s.selectAll()); err != nil {
		return nil, "", err
	}
	s.rows = int64(plans[0].Plan.Rows)
	until, err := s.server.Now(ctx)
	return described, until, err
}

// Contains compares ids as the server does, since the log has only their low 32 bits.
func (s *snapshot) Contains(transaction string) bool {
	id, _ := strconv.ParseUint(transaction, 10, 32) // the log wrote it
	return int32(uint32(id)-s.next) < 0 && !slices.Contains(s.running, uint32(id))
}

func (s *snapshot) Estimate() int64 { return s.rows }
func (s *snapshot) Close()          { s.close() }
