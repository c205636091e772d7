package compaction_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/txnlog"
)

// doomedVariable names a lake for the test binary to compact, and to be killed while it does.
const doomedVariable = "TARN_TEST_DOOMED_LAKE"

func TestMain(m *testing.M) {
	dir := os.Getenv(doomedVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	fs := &hookedFS{}
	fs.onBaseFile(func() error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	service, _, _, err := newService(dir, txnlog.Options{FS: fs}, 0)
	if err != nil {
		panic(err)
	}
	service.Start()
	time.Sleep(time.Minute)
}

// makeFoldDue writes logs that are worth a fold at once.
func (r *fixture) makeFoldDue() {
	for i := range 6 {
		r.put(i*5000, i*5000+5000)
	}
}

func TestAPlanWhoseProcessIsKilledIsRunAgain(t *testing.T) {
	r := newFixture(t, onRequest, keyed("retain=0s"))
	r.makeFoldDue()
	before, _ := r.files()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), doomedVariable+"="+r.dir)
	if output, err := child.CombinedOutput(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the child ended with %v: %s", err, output)
	}
	r.expect("the plan still due, and its leftover", func(d table.Description) bool {
		n, _ := r.files()
		return d.PendingPlans == 1 && n == before+1
	})
	r.beside(inBackground).await("only live files", r.onlyLive)
}

func TestAFailingPlanIsReportedAndRetriedAndStopsNoWriter(t *testing.T) {
	r := newFixture(t, inBackground, keyed("retain=0s"))
	r.fs.onBaseFile(func() error { return syscall.ENOSPC })
	r.makeFoldDue()
	r.beside(onRequest).await("the error, in any process", func(d table.Description) bool {
		return strings.HasPrefix(d.LastError, "compact: ") && strings.Contains(d.LastError, syscall.ENOSPC.Error())
	})
	r.fallBehind()
	r.expect("no throttling", func(d table.Description) bool { return d.Throttled == 0 && d.Delay == 0 })
	if err := r.service.Settle(t.Context(), r.id); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("Maintain gave %v", err)
	}
	var metrics strings.Builder
	r.ok(r.lake.WriteMetrics(t.Context(), &metrics))
	if strings.Count(metrics.String(), "\n"+`tarn_maintenance_failing{table="t"} 1`+"\n") != 1 {
		t.Fatalf("the metrics do not show the failure:\n%s", &metrics)
	}

	r.fs.onBaseFile(nil)
	r.await("recovery", func(d table.Description) bool { return d.LastError == "" && r.onlyLive(d) })
}

// fallBehind writes more logs than maintenance tolerates.
func (r *fixture) fallBehind() {
	batch := r.next(span(0, 10_000))
	for r.describe().LogBytes < 24<<20 {
		r.write(batch)
	}
}

func TestWritersSlowDownWhileMaintenanceIsBehind(t *testing.T) {
	for name, other := range map[string]bool{"in their own lake": false, "in one opened beside it": true} {
		t.Run(name, func(t *testing.T) {
			service := newFixture(t, inBackground, keyed())
			r := service
			if other {
				r = service.beside(onRequest)
			}
			held, resume := service.stall()
			r.makeFoldDue()
			<-held
			r.expect("no delay yet", func(d table.Description) bool { return d.Delay == 0 })
			r.fallBehind()
			r.expect("a small delay", func(d table.Description) bool {
				return d.Delay > 0 && d.Delay < 100*time.Millisecond && d.Throttled > 0
			})
			resume()
			r.await("no delay", func(d table.Description) bool { return d.Delay == 0 && d.BaseFiles == 1 })
		})
	}
}

func TestWritersAreNotSlowedForMaintenanceThatNobodyRuns(t *testing.T) {
	r := newFixture(t, onRequest, keyed())
	r.fallBehind()
	r.expect("no throttling", func(d table.Description) bool { return d.Throttled == 0 && d.Delay == 0 })
	r.reopen(table.Options{ReadOnly: true})
	r.expect("a plan that waits", func(d table.Description) bool { return d.PendingPlans > 0 && d.Delay == 0 })
}

func TestACancelledCompactionLeavesNothing(t *testing.T) {
	spec := keyed()
	spec.Buckets = 4
	r := newFixture(t, onRequest, spec)
	r.makeFoldDue()
	ctx, cancel := context.WithCancel(t.Context())
	r.fs.onBaseFile(func() error { cancel(); return nil })
	if err := r.service.Compact(ctx, r.id, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	r.compact()
	r.clean()
	r.expect("only live files, and no error", func(d table.Description) bool { return r.onlyLive(d) && d.LastError == "" })
}

func TestOneDamagedBucketStopsNoOther(t *testing.T) {
	r := newFixture(t, onRequest, byDay(keyed()))
	r.put(0, 5000)
	r.close()
	logs, _ := filepath.Glob(filepath.Join(r.dir, "data", "*", "*"))
	r.ok(os.Truncate(logs[0], 1000))
	r.reopen(onRequest)
	r.put(dayRows, dayRows+5000)
	r.pass(time.Minute)
	if err := r.service.Settle(t.Context(), r.id); !errors.Is(err, table.ErrCorrupt) {
		t.Fatalf("got %v", err)
	}
	if d := r.describe(); d.BaseFiles != 1 || !strings.Contains(d.LastError, filepath.Base(logs[0])) {
		t.Fatalf("got %+v", d)
	}
	_, err := r.Delete(t.Context(), "day = 0")
	r.ok(err)
	r.maintain()
	if d := r.describe(); d.LastError != "" {
		t.Fatalf("the error outlasted its cause: %s", d.LastError)
	}
}
