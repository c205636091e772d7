package processes

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/typed"
)

// A job writes the batches from 0 up to the given one to the events, going on from wherever it was cut off.
var jobs = map[string]func(ctx context.Context, lake *table.Lake, batches int64) error{
	"upserts":    replayUpserts,
	"state":      withStream(keepState),
	"epochs":     withStream(replayEpochs),
	"two-phases": withStream(prepareAndCommit),
	"resume":     withStream(resumeLoad),
}

// batchEvents returns the events of one batch. Every seventh is too large to be kept inside the timeline.
func batchEvents(batch int64) []event {
	events := make([]event, 10)
	if batch%7 == 6 {
		events = make([]event, 10_000)
	}
	for i := range events {
		events[i].N = batch<<20 | int64(i)
	}
	return events
}

type source struct {
	*table.Stream
	events *typed.Table[event]
	status table.StreamStatus
}

func (s source) batch(n int64) arrow.RecordBatch {
	batch, err := s.events.Batch(batchEvents(n)...)
	if err != nil {
		panic(err)
	}
	return batch
}

func (s source) nextEpoch() int64 {
	if s.status.Epoch == nil {
		return 0
	}
	return *s.status.Epoch + 1
}

func withStream(job func(context.Context, source, int64) error) func(context.Context, *table.Lake, int64) error {
	return func(ctx context.Context, lake *table.Lake, batches int64) (err error) {
		var s source
		if s.events, err = typed.Open[event](ctx, lake, "events"); err != nil {
			return err
		}
		if s.Stream, err = s.events.Untyped().OpenStream(ctx, "job", table.StreamOptions{}); err != nil {
			return err
		}
		if s.status, err = s.Status(ctx); err != nil {
			return err
		}
		return job(ctx, s, batches)
	}
}

// replayUpserts needs a key, so it replaces the table. It starts a little before where it has come.
func replayUpserts(ctx context.Context, lake *table.Lake, batches int64) error {
	type keyed struct {
		N int64 `tarn:"n,key"`
	}
	events, err := typed.Open[keyed](ctx, lake, "events")
	if err != nil {
		return err
	}
	var from int64
	for e, err := range events.All(ctx) {
		from = max(from, e.N>>20-2)
		if err != nil {
			return err
		}
	}
	for n := from; n < batches; n++ {
		var rows []keyed
		for _, e := range batchEvents(n) {
			rows = append(rows, keyed(e))
		}
		if _, err := events.Put(ctx, rows...); err != nil {
			return err
		}
	}
	return nil
}

func keepState(ctx context.Context, s source, batches int64) error {
	from, _ := strconv.ParseInt(string(s.status.State), 10, 64)
	for n := from; n < batches; n++ {
		if _, err := s.Write(ctx, s.batch(n), table.Checkpoint{State: strconv.AppendInt(nil, n+1, 10)}); err != nil {
			return err
		}
	}
	return nil
}

// replayEpochs starts from a checkpoint that is a little old.
func replayEpochs(ctx context.Context, s source, batches int64) error {
	for n := max(s.nextEpoch()-3, 0); n < batches; n++ {
		if _, err := s.Write(ctx, s.batch(n), table.Checkpoint{Epoch: &n}); err != nil {
			return err
		}
	}
	return nil
}

func prepareAndCommit(ctx context.Context, s source, batches int64) error {
	for n := s.nextEpoch(); n < batches; n++ {
		w, err := s.NewWriter(ctx, table.WriterOptions{})
		if err != nil {
			return err
		}
		if err = w.Write(ctx, s.batch(n)); err == nil {
			_, err = w.Prepare(ctx, table.Checkpoint{Epoch: &n})
		}
		if err == nil && (n%3 == 2 || n == batches-1) {
			_, err = s.Commit(ctx, n)
		}
		if err = errors.Join(err, w.Close()); err != nil {
			return err
		}
	}
	return nil
}

func resumeLoad(ctx context.Context, s source, batches int64) error {
	l, err := s.events.Untyped().NewLoader(ctx, table.LoaderOptions{Stream: s.Stream, Resume: true, EveryRows: 1500})
	if err != nil {
		return err
	}
	defer l.Close()
	for n := range batches {
		if err := l.Write(ctx, s.batch(n)); err != nil {
			return err
		}
	}
	return l.Finish(ctx)
}

func TestAJobThatIsKilledAgainAndAgainWritesEachRowOnce(t *testing.T) {
	for name := range jobs {
		t.Run(name, func(t *testing.T) {
			dir := newLake(t, t.TempDir())
			if name == "upserts" {
				lake, err := table.Open(dir, table.Options{})
				ok(t, err)
				ok(t, errors.Join(lake.Drop(t.Context(), "events"), lake.Close()))
			}
			// Each run has more to do than the last, and is given less time than the last that got through.
			var batches int64
			for killed, patience := 0, time.Second; killed < *kills; {
				batches += 7
				c := start(t, dir)
				_, err := c.ask("owns", 0, 0)
				ok(t, err)
				began, timer := time.Now(), time.AfterFunc(rand.N(patience), c.kill)
				if _, err = c.ask(name, batches, 0); errors.Is(err, errDied) {
					killed, patience = killed+1, patience*5/4
				} else {
					ok(t, err)
					patience = time.Since(began)
				}
				timer.Stop()
				c.kill()
			}
			_, err := start(t, dir).ask(name, batches, 0)
			ok(t, err)
			counts := countEvents(t, dir)
			for n := range batches {
				for _, e := range batchEvents(n) {
					if counts[e.N] != 1 {
						t.Fatalf("row %d of batch %d is there %d times", e.N&(1<<20-1), n, counts[e.N])
					}
					delete(counts, e.N)
				}
			}
			if len(counts) > 0 {
				t.Fatalf("%d rows were never written", len(counts))
			}
		})
	}
}
