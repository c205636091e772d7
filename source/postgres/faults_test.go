package postgres_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/internal/mirrortest"
	"github.com/tarnlake/tarn/source/postgres"
	"github.com/tarnlake/tarn/table"
)

const (
	oneTable = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)"
	ownSlots = " FROM pg_replication_slots WHERE database = current_database()"
)

func (f fixture) ended(mirror <-chan error) error {
	f.Helper()
	select {
	case err := <-mirror:
		return err
	case <-time.After(mirrortest.Patience):
		f.Fatal("the mirror is still running")
		return nil
	}
}

// expectLost wants the mirror to stop for some cause, and a new copy to get it going again.
func (f fixture) expectLost(cause string) {
	f.Helper()
	f.refuses(f.Once(source.Options{}), cause, "--recopy")
	f.Must(f.Once(source.Options{Recopy: []string{"*"}}))
	f.Exec("INSERT INTO t VALUES (100)")
	f.CatchUp()
	f.ExpectEqual("t")
}

func TestAMissingSettingIsNamedBeforeAnythingIsMade(t *testing.T) {
	f := fixtureOn(t, ownServer(t, "wal_level=replica"), oneTable)
	f.refuses(f.Once(source.Options{}), "ALTER SYSTEM SET wal_level = logical;")
	names, err := f.Lake.Tables(t.Context())
	f.Must(errors.Join(err, expect(names), expect(f.Query("SELECT pubname FROM pg_publication"))))
}

func TestTheStatementsThatARoleLacksAreEnough(t *testing.T) {
	f := newFixture(t, oneTable, "CREATE SCHEMA sales", "CREATE TABLE sales.u (n int)", "CREATE UNLOGGED TABLE scratch (n int)",
		"ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
	f.Exec("CREATE ROLE " + f.database + " LOGIN")
	f.URL = strings.Replace(f.URL, "postgres@", f.database+"@", 1)
	err := f.Once(source.Options{Tables: []string{"*.*"}})
	f.refuses(err, "REPLICATION;", "GRANT CREATE ON DATABASE", "ALTER TABLE public.t OWNER TO", "GRANT USAGE ON SCHEMA sales TO", "BYPASSRLS")
	f.Exec(strings.Split(err.Error(), "\n")[1:]...)
	f.refuses(f.Once(source.Options{Tables: []string{"t", "u"}}), `has no table "u"`)
	f.Must(f.Once(source.Options{Tables: []string{"*.*"}}))
	f.Expect("t", "1")
	f.Expect("sales_u")
	f.ExpectSaid("public.scratch is left out")
	f.ExpectNoDifference()

	f.Exec("INSERT INTO t VALUES (2)")
	running := f.Start(source.Options{})
	f.Expect("t", "1", "2")
	f.Exec("CREATE TABLE later (n int)")
	f.refuses(f.ended(running), "ALTER TABLE public.later OWNER TO")
}

func TestARestartedServerIsWaitedFor(t *testing.T) {
	f := fixtureOn(t, ownServer(t), oneTable)
	f.Start(source.Options{})
	f.Expect("t", "1")
	f.server.Stop()
	f.ExpectSaid("cannot connect")
	if all, err := source.Mirrors(t.Context(), f.Lake); err != nil || !all[0].Running || all[0].Error == "" {
		t.Errorf("the status is %+v (%v)", all, err)
	}
	f.Must(f.server.Start())
	f.Eventually(f.DB.Ping)
	f.Exec("INSERT INTO t VALUES (2)")
	f.Expect("t", "1", "2")
	if f.Copies("t") != 1 {
		t.Error("the table was copied again")
	}
}

func TestALostSlotOrPublicationStopsTheMirror(t *testing.T) {
	f := newFixture(t, oneTable)
	f.CatchUp()
	f.Exec("SELECT pg_drop_replication_slot(slot_name)"+ownSlots, "INSERT INTO t VALUES (2)")
	f.expectLost("is gone")

	f.Exec("DELETE FROM t")
	running := f.Start(source.Options{})
	f.Expect("t")
	f.Exec("DROP PUBLICATION "+f.Query("SELECT slot_name" + ownSlots)[0], "INSERT INTO t VALUES (3)")
	f.refuses(f.ended(running), "publication", "--recopy")
	f.expectLost("publication")
}

func TestPurgedLogStopsTheMirror(t *testing.T) {
	f := fixtureOn(t, ownServer(t, "max_slot_wal_keep_size=0"), oneTable)
	f.CatchUp()
	for id := 2; id < 5; id++ {
		f.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", id), "SELECT pg_switch_wal()", "CHECKPOINT")
	}
	f.expectLost("has removed log")
}

func TestAnotherDatabaseAtTheAddressStopsTheMirror(t *testing.T) {
	f := newFixture(t, oneTable)
	f.CatchUp()
	other := fixtureOn(t, shared, oneTable)
	f.refuses(f.Mirror(t.Context(), f.Lake, other.URL, source.Options{Once: true}), "another database", "--name")
	f.refuses(f.Mirror(t.Context(), f.Lake, other.URL, source.Options{Once: true, Name: "second"}), `has a table "t"`, "--prefix")
	f.Must(f.Mirror(t.Context(), f.Lake, other.URL, source.Options{Once: true, Name: "second", Prefix: "second_"}))
	f.Expect("second_t", "1")

	f.DB.SetMaxIdleConns(0)
	other.Exec("DROP DATABASE "+f.database+" WITH (FORCE)", "CREATE DATABASE "+f.database)
	f.Exec(oneTable, "INSERT INTO t VALUES (2)")
	f.expectLost("is not the one that was mirrored")
}

func TestALakeFromBeforeTheSlotStopsTheMirror(t *testing.T) {
	f := newFixture(t, oneTable)
	f.CatchUp()
	backup := filepath.Join(t.TempDir(), "backup")
	f.Must(f.Lake.Backup(t.Context(), backup))
	f.Exec("INSERT INTO t VALUES (2)")
	f.CatchUp()
	restored, err := table.Open(backup, table.Options{})
	f.Must(err)
	defer restored.Close()
	old := fixture{&mirrortest.Fixture{T: t, Kind: kind, URL: f.URL, DB: f.DB, Lake: restored}, f.server, f.database}
	old.expectLost("before the slot")
}

func TestASecondMirrorFencesTheFirstAndDroppingFencesBoth(t *testing.T) {
	f := newFixture(t, oneTable)
	first := f.Start(source.Options{})
	f.Expect("t", "1")
	second := f.Start(source.Options{})
	if err := f.ended(first); !errors.Is(err, table.ErrFenced) {
		t.Fatalf("the first mirror ended with %v", err)
	}
	f.Exec("INSERT INTO t VALUES (2)")
	f.Expect("t", "1", "2")

	f.Must(postgres.Drop(t.Context(), f.Lake, f.URL, ""))
	if err := f.ended(second); !errors.Is(err, table.ErrFenced) {
		t.Fatalf("the second mirror ended with %v", err)
	}
	f.Must(expect(f.Query("SELECT slot_name" + ownSlots + " UNION SELECT pubname FROM pg_publication")))
	f.Expect("t", "1", "2")
	if err := postgres.Drop(t.Context(), f.Lake, f.URL, ""); !errors.Is(err, table.ErrNotFound) {
		t.Fatalf("dropping again gave %v", err)
	}
	f.Exec("INSERT INTO t VALUES (3)")
	f.CatchUp()
	f.Expect("t", "1", "2", "3")
}

func TestTheSlotOfIdleTablesMovesOnButNeverPastTheLake(t *testing.T) {
	f := newFixture(t, oneTable, "CREATE TABLE busy (n int)")
	f.Start(source.Options{Tables: []string{"t"}})
	f.Expect("t", "1")
	f.Exec("INSERT INTO busy SELECT generate_series(1, 10000)")
	end := f.Query("SELECT pg_current_wal_lsn()")[0]
	f.Eventually(func() error {
		confirmed := f.Query("SELECT confirmed_flush_lsn" + ownSlots)[0]
		all, err := source.Mirrors(t.Context(), f.Lake)
		f.Must(err)
		f.Must(expect(f.Query(fmt.Sprintf("SELECT '%s'::pg_lsn <= '%s'", confirmed, all[0].Position)), "true"))
		return expect(f.Query(fmt.Sprintf("SELECT '%s'::pg_lsn >= '%s'", confirmed, end)), "true")
	})
	var metrics strings.Builder
	f.Must(source.WriteMetrics(t.Context(), f.Lake, &metrics))
	for _, want := range []string{`tarn_mirror_up{mirror="default"} 1`, `tarn_mirror_copied_rows_total{mirror="default"} 1`, "tarn_mirror_retained_bytes{"} {
		if !strings.Contains(metrics.String(), want) {
			t.Errorf("the metrics lack %s:\n%s", want, &metrics)
		}
	}
}

func TestTheServerHearsFromAMirrorThatIsBusy(t *testing.T) {
	f := newFixture(t, oneTable)
	heard := "SELECT reply_time::text FROM pg_stat_replication WHERE pid = (SELECT active_pid" + ownSlots + ")"
	f.Must(f.Mirror(t.Context(), f.Lake, f.URL, source.Options{Once: true, Notify: func(string) { // holds up the goroutine that commits
		for range 2 {
			before := f.Query(heard)
			f.Eventually(func() error {
				if now := f.Query(heard); len(now) == 0 || expect(now, before...) == nil {
					return errors.New("the server has not heard from the mirror")
				}
				return nil
			})
		}
	}}))
}

func TestThePasswordIsNeitherShownNorStored(t *testing.T) {
	const secret = "hunter2"
	f := newFixture(t, oneTable)
	at := fmt.Sprintf("127.0.0.1:%d", f.server.Port)
	for _, url := range []string{
		"postgres://postgres:" + secret + "@" + at + "/nothing",
		"postgres://postgres:" + secret + "%zz@" + at + "/db",
		"postgres://postgres:" + secret + "/x@" + at + "/db",
		"postgres://postgres:x@" + secret + "@" + at + "/db",
		"postgres://127.0.0.1:1?" + secret + "@" + at + "/db",
		"postgres://postgres@" + at + "/db?password=" + secret + "&sslmode=sometimes",
	} {
		if err := f.Mirror(t.Context(), f.Lake, url, source.Options{}); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s gave %v", url, err)
		}
	}
	f.URL = strings.Replace(f.URL, "@", ":"+secret+"@", 1)
	f.CatchUp()
	records, err := f.Rows(source.StateTable)
	f.Must(err)
	all := f.Said() + strings.Join(records, "")
	f.Must(filepath.WalkDir(f.Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			content, _ := os.ReadFile(path) // it may have been cleaned
			all += string(content)
		}
		return err
	}))
	if strings.Contains(all, secret) || !strings.Contains(all, at) {
		t.Error("the password was kept, or the address was not")
	}
}

func TestACopyDoesNotLoseACommitThatIsLoggedButNotYetVisible(t *testing.T) {
	f := fixtureOn(t, ownServer(t, "synchronous_standby_names=absent", "synchronous_commit=local"), oneTable)
	f.CatchUp()
	committed := make(chan error, 1)
	go func() {
		_, err := f.DB.Exec("SET LOCAL synchronous_commit = on; INSERT INTO t VALUES (2)")
		committed <- err
	}()
	const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	f.Eventually(func() error { return expect(f.Query("SELECT count(*)"+waiting), "1") })
	f.CatchUp()
	f.Expect("t", "1", "2")

	f.Exec("CREATE TABLE later (n int)")
	f.Start(source.Options{Recopy: []string{"t"}})
	f.ExpectSaid("copied later")
	f.Exec("SELECT pg_cancel_backend(pid)" + waiting)
	f.Must(<-committed)
	f.Eventually(func() error { return expect([]string{fmt.Sprint(f.Copies("t"))}, "2") })
	f.ExpectEqual("t")
}

func TestDDLThatIsLoggedButNotYetVisibleIsWaitedFor(t *testing.T) {
	f := fixtureOn(t, ownServer(t, "synchronous_standby_names=absent", "synchronous_commit=local"), "CREATE TABLE t (id int PRIMARY KEY, a text)", "INSERT INTO t VALUES (1, 'old')")
	f.Start(source.Options{})
	f.Expect("t", "1|old")
	committed := make(chan error, 1)
	go func() {
		_, err := f.DB.Exec("SET LOCAL synchronous_commit = on; ALTER TABLE t DROP a; ALTER TABLE t ADD a text; INSERT INTO t VALUES (2, 'new')")
		committed <- err
	}()
	const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	f.Eventually(func() error { return expect(f.Query("SELECT count(*)"+waiting), "1") })
	time.Sleep(500 * time.Millisecond) // for a mirror that does not wait to go wrong
	f.Exec("SELECT pg_cancel_backend(pid)" + waiting)
	f.Must(<-committed)
	f.Expect("t", "1|(null)", "2|new")
}
