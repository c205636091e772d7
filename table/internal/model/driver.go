package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Options configure a run.
type Options struct {
	Source rand.Source
	// Open opens the lake, which is empty the first time.
	Open func(engine.Options) (*table.Lake, error)
	// Shared lets a run keep the lake open twice, and work through the handle that does not own the timeline.
	Shared bool
	// Small keeps every commit to a few hundred rows, and Large gives some tens of thousands.
	Small, Large bool
	// Hot gives the run what one in four has anyway: keys with thousands of changes, and mostly the least memory.
	Hot bool
	// Partitioning is drawn at random if it is not set. The operations are the same under each.
	Partitioning Partitioning
	// Faults, if set, excuses errors. It never excuses a wrong answer.
	Faults Faults
}

// Faults is a file system that can fail.
type Faults interface {
	// Fired reports whether it has failed since it was last healed.
	Fired() bool
	// Heal is called with the lake closed. It loses what a crash would, and stops failing until it is set to
	// again, which its owner may do between steps.
	Heal()
}

// Driver runs random operations on a table and on its model. It is not safe for concurrent use.
type Driver struct {
	generator
	options Options
	spec    table.Spec
	model   *history
	// pending holds the histories that may be true, beside model, if the operation under way fails.
	pending []*history
	// afterFault, if set, is called after such a failure, to put into a known state what no reader can see.
	afterFault     func(context.Context) error
	views          map[string]viewQuery
	trace          []string
	grown, evolved int
	named          int
	repartitioned  int64 // the last commit that may have converted a partition column, which no writer reads before
	session
}

// session is what ends when the lake is closed.
type session struct {
	lakes        []*table.Lake // the last is the one in use
	table        *table.Table
	writers      []*writer
	transactions []*transaction
	snapshots    []snapshot
	scans        []*openScan
	streams      map[string]*table.Stream
}

// ErrNoColumn says that a run's table has no column for the Partitioning that was asked for.
var ErrNoColumn = errors.New("no column fits the partitioning")

// Start creates a random table.
func Start(ctx context.Context, o Options) (*Driver, error) {
	d := &Driver{generator: generator{Rand: rand.New(o.Source)}, options: o, views: map[string]viewQuery{}}
	d.keys = pick(&d.generator, 4, 12, 12, 40, 40, 200, 200, 900, 900, 6000)
	if o.Hot || d.oneIn(4) {
		d.keys, d.burst = min(d.keys, 200), 3000
	}
	switch {
	case o.Small:
		d.keys, d.burst = min(d.keys, 900), min(d.burst, 600)
	case o.Large:
		d.keys = pick(&d.generator, 3000, 6000, 6000, 20_000, 60_000)
	}
	l := d.randomLayout()
	d.options.Partitioning = cmp.Or(o.Partitioning, pick(&d.generator, Partitionings...))
	d.spec = d.randomSpec(l, d.options.Partitioning)
	if p := o.Partitioning; p != "" && p != Plain && slices.Equal(d.spec.PartitionBy, l.partitionBy(Plain)) {
		return nil, ErrNoColumn
	}
	d.model = &history{name: tablePrefix, versions: []version{{layout: l}}, tags: map[string]int64{}, consumers: map[string]int64{}}
	shown := d.spec
	shown.Schema = nil
	d.logf("create %v", l)
	d.logf("with %+v", shown)
	err := d.openLake()
	if err == nil {
		d.table, err = d.Lake().Create(ctx, d.model.name, d.spec)
	}
	if err != nil {
		return nil, d.report(errors.Join(err, d.Close()))
	}
	return d, nil
}

// Lake returns the lake, until the next step.
func (d *Driver) Lake() *table.Lake { return d.lakes[len(d.lakes)-1] }

// Table returns the table, until the next step.
func (d *Driver) Table() *table.Table { return d.table }

// Step runs one random operation. Its error lists all the operations so far, and ends the run.
//
// If an operation fails for an injected fault, Step reopens the lake and checks that the operation is either
// whole or absent.
func (d *Driver) Step(ctx context.Context) error {
	if d.oneIn(6) {
		d.clock++
	}
	return d.run(ctx, d.randomOperation())
}

// Verify finishes the reads that are open, checks the lake's files, and compares the whole table with the model.
func (d *Driver) Verify(ctx context.Context) error {
	return d.run(ctx, func(ctx context.Context) error {
		for len(d.scans) > 0 {
			if err := d.finishScan(ctx); err != nil {
				return err
			}
		}
		d.logf("verify the lake")
		if _, err := d.Lake().Verify(ctx); err != nil {
			return err
		}
		return d.checkAll(ctx)
	})
}

func (d *Driver) randomOperation() func(context.Context) error {
	operations := []struct {
		weight int
		run    func(context.Context) error
	}{
		{24, d.write}, {5, d.beginWriter}, {3, d.continueWriter}, {5, d.finishWriter}, {3, d.deleteWhere}, {2, d.load},
		{5, d.transact}, {2, d.beginTransaction}, {5, d.continueTransaction}, {1, d.rename},
		{6, d.writeEpoch}, {2, d.replayEpoch}, {3, d.commitOrAbortEpoch}, {1, d.manageStream},
		{4, d.alter}, {4, d.convert}, {1, d.set}, {2, d.tag}, {1, d.restore}, {1, d.consume}, {2, d.manageView}, {5, d.checkViews},
		{4, d.compact}, {4, d.maintain}, {2, d.grow}, {2, d.clean}, {1, d.reopen}, {2, d.expireRows}, {1, d.erase},
		{14, d.scan}, {5, d.lookup}, {6, d.readChanges}, {2, d.openOrCloseSnapshot}, {2, d.beginScan}, {2, d.finishScan}, {2, d.checkAll},
	}
	for {
		if o := pick(&d.generator, operations...); d.IntN(operations[0].weight) < o.weight {
			return o.run
		}
	}
}

func (d *Driver) run(ctx context.Context, operation func(context.Context) error) error {
	err := operation(ctx)
	if _, isWrong := errors.AsType[wrongAnswer](err); err != nil && !isWrong && d.options.Faults != nil && d.options.Faults.Fired() {
		d.logf("fault: %v", err)
		err = d.recover(ctx)
	}
	d.pending, d.afterFault = nil, nil
	return d.report(err)
}

// Recover closes the lake, heals the faults, and checks that all that was acknowledged is still there.
func (d *Driver) Recover(ctx context.Context) error { return d.report(d.recover(ctx)) }

func (d *Driver) recover(ctx context.Context) error {
	d.logf("recover; closing gives %v", d.Close())
	d.options.Faults.Heal()
	if err := d.reopen(ctx); err != nil {
		return err
	}
	summary, err := d.summary(ctx)
	if err != nil {
		return err
	}
	for _, h := range d.pending {
		if h.summary() == summary {
			d.setModel(h)
		}
	}
	if d.afterFault != nil {
		if err := d.afterFault(ctx); err != nil {
			return err
		}
	}
	return d.checkAll(ctx)
}

// attempt makes a call, and on success the model becomes next. A failure that want allows is no error.
func (d *Driver) attempt(next *history, want outcome, call func() error) error {
	if !want.mustFail {
		d.pending = append(d.pending, next)
	}
	ok, err := d.checkOutcome(want, call())
	if ok {
		d.setModel(next)
	}
	return err
}

// errorOf drops the result of a call.
func errorOf[T any](_ T, err error) error { return err }

// checkOutcome reports whether a call succeeded, and returns an error if it should not have ended as it did.
func (d *Driver) checkOutcome(want outcome, err error) (bool, error) {
	switch {
	case err == nil && want.mustFail:
		return false, wrongf("it succeeded, want one of %q", want.classes)
	case slices.ContainsFunc(want.classes, func(class error) bool { return errors.Is(err, class) }):
		d.logf("  refused: %v", err)
		return false, nil
	default:
		return err == nil, err
	}
}

func (d *Driver) setModel(h *history) {
	if h.newest() != d.model.newest() {
		d.logf("  = commit %d", h.newest())
	}
	d.model = h
	if d.spec.Settings["retain"] == "0s" {
		h.expire()
	}
}

func (d *Driver) openLake() error {
	d.streams = map[string]*table.Stream{}
	for handles := pick(&d.generator, 1, 1, 1, 1, 2); handles > 0; handles-- {
		o := engine.Options{Memory: pick[int64](&d.generator, 0, 0, 16<<20, 1<<20), NoMaintenance: !d.oneIn(3)}
		if d.burst > 0 && !d.oneIn(5) {
			o.Memory = 1 << 20
		}
		o.NoCombining = d.oneIn(3) // so that readers meet long histories under every rule
		d.logf("open with memory %d, background maintenance %v, combining %v", o.Memory, !o.NoMaintenance, !o.NoCombining)
		lake, err := d.options.Open(o)
		if err != nil {
			return err
		}
		d.lakes = append(d.lakes, lake)
		if !d.options.Shared {
			break
		}
	}
	return nil
}

func (d *Driver) reopen(ctx context.Context) error {
	err := d.Close()
	if err == nil {
		err = d.openLake()
	}
	if err == nil {
		d.table, err = d.find(ctx, tablePrefix)
	}
	return err
}

// Close abandons what is open, and closes the lake.
func (d *Driver) Close() error {
	var errs []error
	for _, s := range d.scans {
		s.stop()
	}
	for _, w := range d.writers {
		errs = append(errs, w.out.Close())
	}
	for _, tx := range d.transactions {
		errs = append(errs, tx.Close())
	}
	for _, s := range d.snapshots {
		errs = append(errs, s.Close())
	}
	for _, lake := range slices.Backward(d.lakes) {
		errs = append(errs, lake.Close())
	}
	d.session = session{}
	return errors.Join(errs...)
}

func (d *Driver) logf(format string, args ...any) {
	d.trace = append(d.trace, fmt.Sprintf(format, args...))
}

// Trace lists the operations so far.
func (d *Driver) Trace() string { return "    " + strings.Join(d.trace, "\n    ") }

func (d *Driver) report(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("after these operations:\n%s\nthe last of them failed: %w", d.Trace(), err)
}

// wrongAnswer is an answer that differs from the model's.
type wrongAnswer string

func (w wrongAnswer) Error() string { return string(w) }

func wrongf(format string, args ...any) error { return wrongAnswer(fmt.Sprintf(format, args...)) }
