// Package mirrortest has the tests that every kind of source must pass, and what its own tests need.
package mirrortest

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

// Patience is for how long anything is waited for.
const Patience = time.Minute

// Kind is the functions of one kind of source.
type Kind struct {
	Mirror func(context.Context, *table.Lake, string, source.Options) error
	Check  func(ctx context.Context, lake *table.Lake, url, name string) ([]source.Comparison, error)
}

// Fixture is an empty database and an empty lake.
type Fixture struct {
	*testing.T
	Kind
	URL    string
	DB     *sql.DB
	Schema string // the database's default one
	Dir    string
	Lake   *table.Lake

	mu    sync.Mutex
	lines []string
}

// New makes the lake.
func New(t *testing.T, kind Kind, url string, db *sql.DB, schema string) *Fixture {
	f := &Fixture{T: t, Kind: kind, URL: url, DB: db, Schema: schema, Dir: t.TempDir()}
	f.open()
	return f
}

func (f *Fixture) open() {
	var err error
	f.Lake, err = table.Open(f.Dir, table.Options{})
	f.Must(err)
	f.Cleanup(func() {
		f.Must(f.Lake.Close())
		if f.Failed() {
			f.Logf("the mirror said:\n%s", f.Said())
		}
	})
}

// Recovered ships the lake to a new remote, and returns the fixture of a lake that is recovered from there.
func (f *Fixture) Recovered() *Fixture {
	f.Helper()
	store, err := remote.Folder("file://" + f.TempDir())
	f.Must(err)
	_, err = remote.Ship(f.Context(), f.Lake, store, remote.ShipOptions{})
	f.Must(err)
	return f.RecoveredFrom(store)
}

// RecoveredFrom returns the fixture of the same database, and of a lake that is recovered from a remote.
func (f *Fixture) RecoveredFrom(store remote.Store) *Fixture {
	f.Helper()
	heir := &Fixture{T: f.T, Kind: f.Kind, URL: f.URL, DB: f.DB, Schema: f.Schema, Dir: f.TempDir()}
	_, err := remote.Recover(f.Context(), store, heir.Dir, remote.RecoverOptions{})
	f.Must(err)
	heir.open()
	return heir
}

// Must ends the test on an error.
func (f *Fixture) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Exec runs statements at the source.
func (f *Fixture) Exec(statements ...string) {
	f.Helper()
	for _, statement := range statements {
		if _, err := f.DB.Exec(statement); err != nil {
			f.Fatalf("%s: %v", statement, err)
		}
	}
}

// Query returns the source's answer, sorted: a line for each row, with | between its values.
func (f *Fixture) Query(query string) []string {
	f.Helper()
	_, lines := f.query(query)
	return lines
}

func (f *Fixture) query(query string) (columns, lines []string) {
	f.Helper()
	rows, err := f.DB.Query(query)
	f.Must(err)
	defer rows.Close()
	columns, err = rows.Columns()
	f.Must(err)
	for rows.Next() {
		values, into, texts := make([]sql.NullString, len(columns)), []any{}, []string{}
		for i := range values {
			into = append(into, &values[i])
		}
		f.Must(rows.Scan(into...))
		for _, v := range values {
			if !v.Valid {
				v.String = "(null)"
			}
			texts = append(texts, v.String)
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	f.Must(rows.Err())
	slices.Sort(lines)
	return columns, lines
}

// Rows returns some columns of one of the lake's tables, or all, as Query does.
func (f *Fixture) Rows(name string, columns ...string) ([]string, error) {
	t, err := f.Lake.Table(f.Context(), name)
	if err != nil {
		return nil, err
	}
	var lines []string
	for batch, err := range t.Scan(f.Context(), table.Query{Columns: columns}) {
		if err != nil {
			return nil, err
		}
		for row := range int(batch.NumRows()) {
			var texts []string
			for _, values := range batch.Columns() {
				texts = append(texts, strings.Clone(values.ValueStr(row)))
			}
			lines = append(lines, strings.Join(texts, "|"))
		}
	}
	slices.Sort(lines)
	return lines, nil
}

// Columns returns those of one of the lake's tables, as table.ParseSchema reads them.
func (f *Fixture) Columns(name string) string {
	f.Helper()
	t, err := f.Lake.Table(f.Context(), name)
	f.Must(err)
	schema, err := t.Schema(f.Context())
	f.Must(err)
	var columns []string
	for _, field := range schema.Fields() {
		columns = append(columns, field.Name+" "+table.TypeName(field))
	}
	return strings.Join(columns, ", ")
}

// Expect waits until one of the lake's tables has some rows, which are sorted.
func (f *Fixture) Expect(name string, want ...string) {
	f.Helper()
	f.Eventually(func() error {
		got, err := f.Rows(name)
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("%s has %.200q, want %.200q", name, got, want)
		}
		return err
	})
}

// ExpectEqual compares a table of integers and strings with the source's, by no code of the mirror's.
func (f *Fixture) ExpectEqual(name string) {
	f.Helper()
	columns, want := f.query("SELECT * FROM " + name)
	got, err := f.Rows(name, columns...)
	f.Must(err)
	if has := f.Columns(name); strings.Count(has, ", ")+1 != len(columns) {
		f.Fatalf("%s has the columns %s, want %v", name, has, columns)
	}
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			f.Fatalf("%s%v has %d rows, want %d; from row %d on it has %.100q, want %.100q", name, columns, len(got), len(want), i,
				got[i:min(i+2, len(got))], want[i:min(i+2, len(want))])
		}
	}
}

// ExpectNoDifference runs the mirror's own check.
func (f *Fixture) ExpectNoDifference() {
	f.Helper()
	comparisons, err := f.Check(f.Context(), f.Lake, f.URL, "")
	f.Must(err)
	if len(comparisons) == 0 || slices.ContainsFunc(comparisons, func(c source.Comparison) bool { return c.Difference != "" }) {
		f.Fatalf("the check found %+v", comparisons)
	}
}

// Eventually waits until a test passes.
func (f *Fixture) Eventually(test func() error) {
	f.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if err := test(); err == nil {
			return
		} else if time.Since(began) > Patience {
			f.Fatal(err)
		}
	}
}

func (f *Fixture) note(line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lines = append(f.lines, line)
}

// Said returns all that the mirror has told its user.
func (f *Fixture) Said() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.lines, "\n")
}

// ExpectSaid waits until the mirror has said something.
func (f *Fixture) ExpectSaid(text string) {
	f.Helper()
	f.Eventually(func() error {
		if !strings.Contains(f.Said(), text) {
			return fmt.Errorf("the mirror has not said %q", text)
		}
		return nil
	})
}

// Copies returns how often a table has been copied.
func (f *Fixture) Copies(name string) int { return strings.Count(f.Said(), "copied "+name+":") }

// Once runs the mirror until it has caught up.
func (f *Fixture) Once(o source.Options) error {
	ctx, cancel := context.WithTimeout(f.Context(), Patience)
	defer cancel()
	o.Once, o.Notify = true, f.note
	return f.Mirror(ctx, f.Lake, f.URL, o)
}

// CatchUp is Once with the options that the lake remembers, and must succeed.
func (f *Fixture) CatchUp() {
	f.Helper()
	f.Must(f.Once(source.Options{}))
}

// Start runs the mirror until the test ends, or it fails. The channel gives its error.
func (f *Fixture) Start(o source.Options) <-chan error {
	ended := make(chan error, 1)
	o.Notify = f.note
	var running sync.WaitGroup
	running.Go(func() {
		err := f.Mirror(f.Context(), f.Lake, f.URL, o)
		f.note(fmt.Sprint("(it returned ", err, ")"))
		ended <- err
	})
	f.Cleanup(running.Wait)
	return ended
}

// The variables that make a test's binary run a mirror.
const lakeVariable, urlVariable, recopyVariable = "TARN_TEST_MIRROR_LAKE", "TARN_TEST_MIRROR_URL", "TARN_TEST_MIRROR_RECOPY"

// RunIfChild must begin TestMain. In a process that Torture started it runs the mirror, and never returns.
func RunIfChild(kind Kind) {
	dir := os.Getenv(lakeVariable)
	if dir == "" {
		return
	}
	lake, err := table.Open(dir, table.Options{Memory: 32 << 20})
	if err == nil {
		err = kind.Mirror(context.Background(), lake, os.Getenv(urlVariable), source.Options{
			Recopy: strings.Fields(os.Getenv(recopyVariable)), Notify: func(line string) { fmt.Println(line) },
		})
	}
	fmt.Println("the mirror has stopped:", err)
	os.Exit(1)
}
