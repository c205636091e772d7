package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/model"
)

// weather implements model.Faults: now and then it cuts the power, kills the process, fails an I/O or fills the disk.
type weather struct {
	random   *rand.Rand
	dir      string
	disk     *disktest.FS
	kind     string // of the fault that is coming or has come; empty for none
	fired    atomic.Bool
	healed   int
	unclosed []string
}

// brew sets a fault for some operation to come.
func (w *weather) brew() {
	kind, d := []string{"cut", "cut", "cut", "kill", "fail", "fill"}[w.random.IntN(6)], w.disk
	var left atomic.Int64
	left.Store(1 + w.random.Int64N([]int64{4, 20, 100}[w.random.IntN(3)]))
	w.kind = kind
	d.Intercept(func(op disktest.Op) error {
		strikes := (op.Changes() || kind == "fail") && left.Add(-1) == 0
		if strikes {
			w.fired.Store(true)
		}
		switch {
		case strikes && kind == "fill":
			d.SetRoom(0)
		case strikes, w.Fired() && (kind == "cut" || kind == "kill"):
			return errInjected
		}
		return nil
	})
}

func (w *weather) Fired() bool { return w.fired.Load() }

func (w *weather) Heal() {
	w.unclosed = append(w.unclosed, w.disk.Unclosed()...)
	if w.kind == "cut" {
		w.disk = w.disk.AfterPowerCut(w.random)
	} else {
		w.disk = w.disk.AfterKill()
	}
	w.kind = ""
	w.fired.Store(false)
	w.healed++
}

func (w *weather) open(o engine.Options) (*table.Lake, error) {
	o.FS = w.disk
	return openLake(w.dir, o)
}

// step runs one of the model's operations, and sometimes one that the model does not know.
func (w *weather) step(ctx context.Context, d *model.Driver) error {
	if w.kind == "" {
		w.brew()
	}
	if err := d.Step(ctx); err != nil {
		return err
	}
	if w.random.IntN(15) == 0 {
		if _, err := iceberg.Publish(ctx, d.Table()); err != nil && !w.Fired() && !errors.Is(err, table.ErrInvalid) {
			return fmt.Errorf("publishing: %w\n%s", err, d.Trace())
		}
	}
	if w.Fired() {
		return d.Recover(ctx)
	}
	return nil
}

// checkFiles follows each recovery.
func (w *weather) checkFiles(ctx context.Context, d *model.Driver) error {
	if w.unclosed != nil {
		return fmt.Errorf("files were left open: %v", w.unclosed)
	}
	_, err := d.Lake().Verify(ctx)
	return cmp.Or(err, picture{}.addPublished(w.disk))
}

func (w *weather) run(ctx context.Context, steps int) (err error) {
	source := rand.NewPCG(w.random.Uint64(), 0)
	d, err := model.Start(ctx, model.Options{Source: source, Open: w.open, Shared: true, Small: w.random.IntN(8) > 0, Faults: w})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	for range steps {
		before := w.healed
		if err := w.step(ctx, d); err != nil {
			return err
		}
		if w.healed > before {
			if err := w.checkFiles(ctx, d); err != nil {
				return fmt.Errorf("%w\n%s", err, d.Trace())
			}
		}
	}
	w.kind = "cut"
	return d.Recover(ctx)
}

func TestRandomOperationsSurviveRandomFaults(t *testing.T) {
	survived := 0
	for i := range cmp.Or(*runs, effort(12)) {
		t.Run(fmt.Sprint("run=", i), func(t *testing.T) {
			w := weather{random: seeded(t), dir: t.TempDir(), disk: disktest.New()}
			check(t, os.Mkdir(filepath.Join(w.dir, "sessions"), 0o777)) // for the socket
			goroutines := runtime.NumGoroutine()
			check(t, w.run(t.Context(), 100))
			check(t, awaitGoroutines(goroutines))
			survived += w.healed
		})
	}
	t.Logf("survived %d faults", survived)
}
