package compaction

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/txnlog"
)

// executor runs plans that read one snapshot. It owns the files that they make until those are installed.
type executor struct {
	*Service
	ctx      context.Context
	snap     manifest.Snapshot
	pin      *txnlog.Pin
	reserved txnlog.Reservation
	mode     runMode
	threads  int
	yields   bool // it pauses while a background merge computes

	mu   sync.Mutex
	made map[manifest.File]bool
}

func (s *Service) newExecutor(ctx context.Context, snap manifest.Snapshot, reserved txnlog.Reservation, mode runMode) *executor {
	return &executor{Service: s, ctx: ctx, snap: snap, reserved: reserved, mode: mode, threads: mode.threads(), made: map[manifest.File]bool{}}
}

// begin returns an executor on a table's newest state. The caller ends it.
func (s *Service) begin(ctx context.Context, id manifest.TableID, mode runMode) (*executor, error) {
	pin, err := s.log.Pin(ctx, id)
	if err != nil {
		return nil, err
	}
	e := s.newExecutor(ctx, pin.Snapshot, s.log.Reserve(), mode)
	e.pin = pin
	return e, nil
}

func (e *executor) end() {
	e.discardRest()
	e.reserved.Release()
	e.pin.Release()
}

// bufferBytes is the most bytes of rows that one plan has in memory.
func (e *executor) bufferBytes() int64 { return min(e.memory/16, 256<<20) }

// proceed is called between small pieces of work. It waits for a background merge if it must, and fails once the work
// is cancelled.
func (e *executor) proceed() error {
	if e.yields {
		e.backgroundCPU.Lock()
		defer e.backgroundCPU.Unlock()
	}
	return e.ctx.Err()
}

// own notes a file that a plan has made, to remove it unless it is kept.
func (e *executor) own(f manifest.File) {
	e.stateOf(e.snap.Table.ID).written.Add(f.Size)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.made[f] = true
}

// keep hands a block's files over to the timeline.
func (e *executor) keep(b manifest.Block) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.made, b.File)
	delete(e.made, b.Bloom)
}

// discard removes a file that a plan has made. One that cannot be removed is left to a sweep.
func (e *executor) discard(f manifest.File) {
	e.keep(manifest.Block{File: f})
	e.store.Forget(e.snap.Table.ID, f)
	if err := e.fs.Remove(e.store.Path(e.snap.Table.ID, f)); err != nil {
		e.warn("cannot remove an unused file", err)
	}
}

// discardRest removes what was made and not kept. No plan may be running.
func (e *executor) discardRest() {
	for f := range e.made {
		e.discard(f)
	}
}

func rewriteFor(kind manifest.RewriteKind, p policy.Plan) manifest.Rewrite {
	return manifest.Rewrite{Kind: kind, Partition: p.Partition, Bucket: p.Inputs.Bucket, Inputs: manifest.IDs(p.Inputs.Blocks)}
}

// install makes the rewrites' outputs part of the table. A rewrite whose inputs have gone is dropped, which is
// no failure: whatever is still needed is planned again.
func (e *executor) install(rewrites []manifest.Rewrite) error {
	if len(rewrites) == 0 {
		return nil
	}
	id := e.snap.Table.ID
	if err := e.store.SyncDir(id); err != nil {
		return err
	}
	for len(rewrites) > 0 {
		var now []manifest.Rewrite
		now, rewrites = onePerFileGroup(rewrites)
		applied, err := e.log.Install(e.ctx, id, now)
		uncertain := errors.Is(err, fault.ErrUncertain)
		for i := range now {
			if uncertain || err == nil && applied[i] {
				for _, b := range now[i].Outputs {
					e.keep(b)
				}
			} else if err == nil {
				e.stateOf(id).overtaken.Add(1)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// onePerFileGroup splits off the first rewrite of each file group, since that is the most that one Install takes.
func onePerFileGroup(rewrites []manifest.Rewrite) (first, rest []manifest.Rewrite) {
	type fileGroup struct {
		partition string
		bucket    manifest.Bucket
	}
	seen := map[fileGroup]bool{}
	for _, rewrite := range rewrites {
		if g := (fileGroup{rewrite.Partition, rewrite.Bucket}); seen[g] {
			rest = append(rest, rewrite)
		} else {
			seen[g], first = true, append(first, rewrite)
		}
	}
	return first, rest
}

// each calls do for every plan, even after a failure, and returns the first. In the foreground several run at once: a
// few large ones, for the parts of a fold that use one core, and more small ones, which mostly wait for the disk.
func (e *executor) each(plans []policy.Plan, do func(i int) error) error {
	const largeBytes, largeWeight = 1 << 20, 4
	slots := int64(largeWeight * min(runtime.GOMAXPROCS(0), 4))
	running := semaphore.NewWeighted(slots)
	var all errgroup.Group
	for i, p := range plans {
		weight := int64(1)
		if e.mode == background {
			weight = slots
		} else if p.Bytes() >= largeBytes {
			weight = largeWeight
		}
		_ = running.Acquire(context.Background(), weight) // it cannot fail without a deadline, and do checks for cancellation itself
		all.Go(func() error {
			defer running.Release(weight)
			buffers := e.bufferBytes() * min(weight, largeWeight) / largeWeight
			e.pool.Take(buffers)
			defer e.pool.GiveBack(buffers)
			return do(i)
		})
	}
	return all.Wait()
}

// output is a file that an executor writes. It is made when it gets its first row, and ends with finish or abort.
type output struct {
	executor *executor
	options  mor.WriterOptions
	writer   *mor.Writer
	rows     int
}

func (e *executor) newOutput(kind manifest.FileKind, s *schema.Schema, columns []mor.Column) *output {
	return &output{executor: e, options: mor.WriterOptions{
		Table: e.snap.Table.ID, Kind: kind, Columns: columns, Key: s.Key, NullableKey: s.NullableKey,
		Sorted: kind == manifest.Parquet && s.Keyed(), Threads: e.threads,
	}}
}

func (o *output) append(g rowGroup) error {
	if g.rows == 0 {
		return nil
	}
	if o.writer == nil {
		o.options.ID = o.executor.reserved.NewFile()
		writer, err := o.executor.store.Create(o.options)
		if err != nil {
			return err
		}
		o.writer = writer
	}
	o.rows += g.rows
	return o.writer.Append(g.rows, g.shapes, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
		if err := o.executor.proceed(); err != nil {
			return nil, err
		}
		return g.read(dst, id)
	})
}

// finish returns a block of all the file's rows, of which there must be some.
func (o *output) finish() (manifest.Block, error) {
	file, _, err := o.writer.Finish()
	if err != nil {
		return manifest.Block{}, err
	}
	o.executor.own(file)
	return manifest.Block{File: file, Rows: o.rows, Bytes: file.Size}, nil
}

// abort does nothing after finish.
func (o *output) abort() {
	if o.writer != nil {
		o.writer.Abort()
	}
}

// addBlooms gives the Parquet blocks the bloom filters that the table's settings ask for.
func (e *executor) addBlooms(blocks []manifest.Block) error {
	t := e.snap.Table
	for i := range blocks {
		b := &blocks[i]
		if len(t.Settings.Bloom) == 0 || b.File.Kind != manifest.Parquet {
			continue
		}
		bloom, err := e.store.BuildBloom(t.ID, e.reserved.NewFile(), b.File, t.Settings.Bloom)
		if err != nil {
			return err
		}
		e.own(bloom)
		b.Bloom, b.BloomOn = bloom, t.Settings.Bloom
	}
	return nil
}
