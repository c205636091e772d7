package mirrortest

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/table"
)

var (
	tortureFor = flag.Duration("torture", 15*time.Second, "for how long the mirror is tortured")
	seed       = flag.Uint64("seed", 0, "the seed of the torture's choices; 0 takes the time")
)

// Dialect is what the torture needs to know of a database.
type Dialect struct {
	// Cut ends the mirror's connections.
	Cut func()
	// Long is an expression for some thousand characters that do not compress.
	Long string
	// Statements are more alterations and changes, in which {table} is a table with the key id and the columns n and body, both
	// of which stay. {column} is one of a few that come and go, and {n} a small number. They may fail.
	Statements []string
}

// statements are those that every database takes. The ones listed more often are chosen more often.
var (
	changes = []string{
		"INSERT INTO {table} (id, n, body) VALUES ({n}, {n}, 'short')",
		"INSERT INTO {table} (id, n, body) VALUES ({n}, NULL, {long})",
		"INSERT INTO {table} (id, n) SELECT id + {n}, id FROM accounts WHERE id < 20 AND id + {n} NOT IN (SELECT id FROM {table})",
		"UPDATE {table} SET n = {n} WHERE id % 7 = {n} % 7",
		"UPDATE {table} SET body = {long} WHERE id % 31 = {n} % 31",
		"UPDATE {table} SET {column} = {n} WHERE id % 5 = {n} % 5",
		"UPDATE {table} SET id = {n} WHERE id = {n}",
		"UPDATE {table} SET id = -id - 1 WHERE id % 13 = {n} % 13",
		"DELETE FROM {table} WHERE id % 17 = {n} % 17",
		"INSERT INTO events VALUES ({n}, 'happened')",
	}
	alterations = []string{
		"ALTER TABLE {table} ADD COLUMN {column} int",
		"ALTER TABLE {table} ADD COLUMN {column} int DEFAULT {n}",
		"ALTER TABLE {table} ADD COLUMN {column} varchar(20) DEFAULT 'it''s {n}'",
		"ALTER TABLE {table} DROP COLUMN {column}",
		"ALTER TABLE {table} RENAME COLUMN {column} TO {column}",
		"ALTER TABLE {table} RENAME TO {table}",
		"CREATE TABLE {table} (id int PRIMARY KEY, n int, body text)",
		"TRUNCATE TABLE {table}",
	}
)

const accounts = 200

// Torture runs random transactions and DDL, and kills the mirror's process and its connections again and again. No moment of the
// lake may show half a transaction, and whenever the source rests every table must equal its own.
func (f *Fixture) Torture(d Dialect) {
	if *seed == 0 {
		*seed = uint64(time.Now().UnixNano())
	}
	f.Logf("-seed %d", *seed)
	f.Exec("CREATE TABLE accounts (id int PRIMARY KEY, balance bigint)", "CREATE TABLE transfers (account int, amount bigint)", "CREATE TABLE events (n int, what text)")
	for id := range accounts {
		f.Exec(fmt.Sprintf("INSERT INTO accounts VALUES (%d, 0)", id))
	}
	// No new copy hides what the log makes of the table steady.
	for _, name := range []string{"t0", "t1", "t2", "steady"} {
		f.Exec("CREATE TABLE " + name + " (id int PRIMARY KEY, n int, body text)")
	}

	ctx, stop := context.WithCancel(f.Context())
	var (
		workers                 sync.WaitGroup
		resting                 sync.RWMutex
		commits, altered, reads atomic.Int64
	)
	defer workers.Wait()
	defer stop()
	repeat := func(stream uint64, pause time.Duration, done *atomic.Int64, work func(*rand.Rand) bool) {
		workers.Go(func() {
			for r := rand.New(rand.NewPCG(*seed, stream)); ctx.Err() == nil; time.Sleep(time.Duration(r.Int64N(int64(2 * pause)))) {
				resting.RLock()
				if work(r) {
					done.Add(1)
				}
				resting.RUnlock()
			}
		})
	}
	for stream := range uint64(2) {
		repeat(stream, 2*time.Millisecond, &commits, f.transfer)
		repeat(2+stream, 5*time.Millisecond, &commits, func(r *rand.Rand) bool { return f.transact(r, d.draw(r, changes, 1+r.IntN(3))...) })
	}
	repeat(6, 5*time.Millisecond, &commits, func(r *rand.Rand) bool {
		return f.transact(r, d.draw(r, []string{strings.ReplaceAll(changes[r.IntN(len(changes))], "{table}", "steady")}, 1+r.IntN(3))...)
	})
	repeat(4, 40*time.Millisecond, &altered, func(r *rand.Rand) bool {
		statements := d.draw(r, append(alterations[:len(alterations):len(alterations)], d.Statements...), 1)
		switch r.IntN(30) {
		case 0:
			statements = d.draw(r, []string{"DROP TABLE {table}"}, 1)
		case 1, 2, 3, 4, 5, 6: // between changes to its table
			on := strings.NewReplacer("{table}", fmt.Sprint("t", r.IntN(5)))
			statements = d.draw(r, []string{on.Replace(changes[3])}, 3)
			statements[1] = d.draw(r, []string{on.Replace(alterations[r.IntN(len(alterations))])}, 1)[0]
		}
		return f.transact(r, statements...)
	})
	repeat(5, 10*time.Millisecond, &reads, func(*rand.Rand) bool {
		return f.SumsAgree([][2]string{{"accounts", "balance"}, {"transfers", "amount"}})
	})

	compare := func() {
		resting.Lock()
		defer resting.Unlock()
		f.CatchUp()
		for _, name := range f.Query("SELECT table_name FROM information_schema.tables WHERE table_schema = '" + f.Schema + "'") {
			f.ExpectEqual(name)
		}
	}
	kills, cuts := 0, 0
	for r, began := rand.New(rand.NewPCG(*seed, 100)), time.Now(); time.Since(began) < *tortureFor || altered.Load() < 30 || reads.Load() < 50; {
		for range 3 {
			cuts += f.runAndKill(r, d, kills == 0)
			kills++
		}
		if f.Failed() || time.Since(began) > *tortureFor+2*Patience {
			f.Fatal("it has failed, or too little has happened to prove anything")
		}
		compare()
	}
	stop()
	workers.Wait()
	compare()
	f.ExpectNoDifference()
	f.Logf("%d transactions, %d alterations, %d reads, %d kills, %d cuts, %d copies", commits.Load(), altered.Load(), reads.Load(), kills, cuts, strings.Count(f.Said(), "copied "))
	if f.Copies("accounts") > 1 || f.Copies("steady") > 1 {
		f.Error("a table that was never altered was copied again")
	}
}

// draw returns some statements, with their blanks filled.
func (d Dialect) draw(r *rand.Rand, from []string, n int) (statements []string) {
	for range n {
		s := strings.ReplaceAll(from[r.IntN(len(from))], "{long}", d.Long)
		for blank, fill := range []func() string{
			func() string { return fmt.Sprint("t", r.IntN(5)) },
			func() string { return fmt.Sprint("c", r.IntN(3)) },
			func() string { return fmt.Sprint(r.IntN(200)) },
		} {
			name := []string{"{table}", "{column}", "{n}"}[blank]
			for strings.Contains(s, name) {
				s = strings.Replace(s, name, fill(), 1)
			}
		}
		statements = append(statements, s)
	}
	return statements
}

// transact runs statements as one transaction, which it sometimes draws out or rolls back. It reports whether that committed.
func (f *Fixture) transact(r *rand.Rand, statements ...string) bool {
	tx, err := f.DB.Begin()
	if err != nil {
		return false
	}
	defer func() { _ = tx.Rollback() }() // it may have committed
	for _, s := range statements {
		if _, err := tx.Exec(s); err != nil {
			return false
		}
		if r.IntN(50) == 0 {
			time.Sleep(50 * time.Millisecond)
		}
	}
	return r.IntN(10) != 0 && tx.Commit() == nil
}

// transfer keeps the sum of the balances equal to that of the transfers.
func (f *Fixture) transfer(r *rand.Rand) bool {
	account, amount := r.IntN(accounts), r.IntN(2000)-1000
	return f.transact(r, fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, account),
		fmt.Sprintf("INSERT INTO transfers VALUES (%d, %d)", account, amount))
}

// SumsAgree fails the test unless some columns of integers, each a table and a name, have the same sum at one moment of the lake.
// It reports whether the lake had them all.
func (f *Fixture) SumsAgree(columns [][2]string) bool {
	moment, err := f.Lake.Snapshot(f.Context(), table.At{})
	if err != nil {
		f.Error(err)
		return false
	}
	defer moment.Close()
	sums := make([]int64, len(columns))
	for i, c := range columns {
		if sums[i], err = sum(f.Context(), moment, c[0], c[1]); errors.Is(err, table.ErrNotFound) {
			return false
		} else if err != nil || sums[i] != sums[0] {
			f.Errorf("the sums of %v are %v (%v)", columns[:i+1], sums[:i+1], err)
			return false
		}
	}
	return true
}

func sum(ctx context.Context, moment *table.LakeSnapshot, name, column string) (total int64, _ error) {
	t, err := moment.Table(ctx, name)
	if err != nil {
		return 0, err
	}
	defer t.Close()
	for batch, err := range t.Scan(ctx, table.Query{Columns: []string{column}}) {
		if err != nil {
			return 0, err
		}
		for row := range int(batch.NumRows()) {
			switch values := batch.Column(0).(type) {
			case *array.Int32:
				total += int64(values.Value(row))
			case *array.Int64:
				total += values.Value(row)
			}
		}
	}
	return total, nil
}

// runAndKill runs the mirror in another process for a while, and returns how often it cut that one's connections.
func (f *Fixture) runAndKill(r *rand.Rand, d Dialect, first bool) (cuts int) {
	var output bytes.Buffer
	child := exec.Command(os.Args[0])
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), lakeVariable+"="+f.Dir, urlVariable+"="+f.URL), &output, &output
	if !first && r.IntN(3) == 0 {
		child.Env = append(child.Env, recopyVariable+"=transfers")
	}
	f.Must(child.Start())
	defer func() {
		_ = child.Process.Kill() // if it has exited, that shows below
		_ = child.Wait()
		f.note(output.String() + "(killed)")
		if child.ProcessState.Exited() {
			f.Errorf("the mirror exited by itself:\n%s", &output)
		}
	}()
	for ; ; cuts++ {
		// A mirror that has never run does not try again, and on a slow machine one that is never left in peace gets nowhere.
		if first && cuts == 0 || r.IntN(3) > 0 {
			f.awaitProgress()
		}
		time.Sleep(time.Duration(r.ExpFloat64() * float64(300*time.Millisecond)))
		if r.IntN(2) == 0 {
			return cuts
		}
		d.Cut()
	}
}

// awaitProgress waits a while for the mirror's position to move.
func (f *Fixture) awaitProgress() {
	position := func() string {
		if all, _ := source.Mirrors(f.Context(), f.Lake); len(all) > 0 {
			return all[0].Position
		}
		return ""
	}
	for before, began := position(), time.Now(); position() == before && time.Since(began) < Patience/4; {
		time.Sleep(10 * time.Millisecond)
	}
}
