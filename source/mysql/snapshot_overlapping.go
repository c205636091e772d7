package mysql

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"runtime"
	"strings"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
	"github.com/tarnlake/tarn/source/internal/vector"
)

const (
	rowsPerReader   = 50_000 // at the least
	mostReaders     = 4
	rangesPerReader = 8 // more than one, since keys may be spread unevenly
	// longestAwait bounds the wait for commits, which holds up the log.
	longestAwait = 200 * time.Millisecond
)

// overlappingSnapshot takes no lock. It counts as containing the transactions that had committed before it began, and may have a few more. The
// log applies those again, and since its changes replace whole rows by their key, the table is right by the time that the log has passed
// the snapshot. The table does not show before then. For the same reason, its readers need not share one moment.
type overlappingSnapshot struct {
	snapshot
	readers []*conn // the first is the snapshot's own
	// committed has the GTIDs that it contains. Without those, it contains all that comes before a place.
	committed *protocol.MysqlGTIDSet
	before    place
}

// ready keeps DDL off the table, and reads no row.
func (s *overlappingSnapshot) ready(ctx context.Context) error {
	hold := "SELECT 1 FROM " + s.name() + " LIMIT 0"
	s.readers = []*conn{s.conn}
	for s.rangeColumn() != "" && len(s.readers) < min(int(s.rows/rowsPerReader), runtime.GOMAXPROCS(0), mostReaders) {
		c, err := s.server.another(ctx)
		if err != nil {
			return err
		}
		s.readers = append(s.readers, c)
		if err := c.exec(ctx, brieflyWait); err != nil {
			return err
		}
	}
	for _, c := range s.readers {
		if err := c.exec(ctx, begin, hold); err != nil {
			return err
		}
	}
	return nil
}

// Take first waits for the transactions that the log has given, since the server logs one before it commits it.
func (s *overlappingSnapshot) Take(ctx context.Context) (*catalog.Table, mirror.Position, error) {
	await := s.awaitGTIDs
	if s.server.log.gtids == nil {
		await = s.awaitLull
	}
	if err := await(ctx); err != nil {
		return nil, "", err
	}
	err := s.fixMoment(ctx, s.readers...)
	if err == nil {
		err = s.describe(ctx)
	}
	if err == nil && len(s.table.Key) == 0 {
		err = mirror.ErrChanged
	}
	return s.table, s.end.String(), changedOr(err)
}

func (s *overlappingSnapshot) awaitGTIDs(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < longestAwait; time.Sleep(time.Millisecond) {
		executed, err := s.conn.value(ctx, "SELECT @@global.gtid_executed")
		if err != nil {
			return err
		}
		if s.committed, err = parseGTIDs(executed); err != nil || s.committed.Contain(s.server.log.gtids) {
			return err
		}
	}
	return mirror.ErrChanged
}

// awaitLull waits for an instant at which no transaction is between the log and its commit. The server counts those while it has no GTIDs.
func (s *overlappingSnapshot) awaitLull(ctx context.Context) error {
	status, err := s.server.logStatus(ctx, s.conn)
	s.before = status.end
	for began := time.Now(); err == nil && time.Since(began) < longestAwait; {
		var rows [][]string
		rows, err = s.conn.query(ctx, "SHOW GLOBAL STATUS LIKE 'Ongoing\\_anonymous\\_transaction\\_count'")
		if len(rows) == 1 && rows[0][1] == "0" {
			var mode string
			if mode, err = s.conn.value(ctx, "SELECT @@gtid_mode"); mode == "OFF" {
				return nil
			}
			break
		}
	}
	s.server.foundNoLull.Store(s.table.ID, true)
	return cmp.Or(err, mirror.ErrChanged)
}

func (s *overlappingSnapshot) Contains(transaction string) bool {
	if s.committed == nil {
		return startsBefore(transaction, s.before)
	}
	id, _, _ := strings.Cut(transaction, " ")
	set, err := parseGTIDs(id)
	return err == nil && s.committed.Contain(set)
}

func (s *overlappingSnapshot) MayContain(transaction string) bool {
	return startsBefore(transaction, s.end)
}

func (s *overlappingSnapshot) Read(ctx context.Context, newRows func() *vector.Rows) error {
	conditions, err := s.ranges(ctx)
	if err != nil {
		return err
	}
	queue := make(chan string, len(conditions))
	for _, where := range conditions {
		queue <- where
	}
	close(queue)
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range s.readers {
		group.Go(func() error {
			rows := newRows()
			for where := range queue {
				if err := s.read(ctx, c, where, rows); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// rangeColumn returns the key's first column if that is an integer, and otherwise "".
func (s *overlappingSnapshot) rangeColumn() string {
	if first := s.table.Columns[s.table.Key[0]]; parseType(first.SourceType).isInteger() {
		return quoteName(first.Name)
	}
	return ""
}

// ranges returns WHERE clauses that divide all possible rows among them.
func (s *overlappingSnapshot) ranges(ctx context.Context) (conditions []string, _ error) {
	column := s.rangeColumn()
	if column == "" || len(s.readers) == 1 {
		return []string{""}, nil
	}
	ends, err := s.conn.query(ctx, fmt.Sprintf("SELECT COALESCE(MIN(%s), 0), COALESCE(MAX(%[1]s), 0) FROM %s", column, s.name()))
	if err != nil {
		return nil, err
	}
	var bound, step big.Int
	bound.SetString(ends[0][0], 10)
	step.SetString(ends[0][1], 10)
	count := rangesPerReader * len(s.readers)
	step.Sub(&step, &bound).Div(&step, big.NewInt(int64(count)))
	from := "TRUE"
	for range count - 1 {
		bound.Add(&bound, &step)
		conditions = append(conditions, fmt.Sprintf(" WHERE %s AND %s < %s", from, column, &bound))
		from = fmt.Sprintf("%s >= %s", column, &bound)
	}
	return append(conditions, " WHERE "+from), nil
}

func (s *overlappingSnapshot) Close() {
	s.conn.close()
	for _, c := range s.readers {
		c.close()
	}
}
