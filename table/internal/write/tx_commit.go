package write

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// mostInline bounds the rows that one transaction puts in the timeline, however many tables it writes.
const mostInline = 2 << 20

// Commit makes all that the transaction did visible and durable at once, and ends it whatever the outcome. It returns what
// became of each table that it created or wrote.
func (tx *Tx) Commit(ctx context.Context, c Checkpoint) (results map[string]Result, err error) {
	defer tx.Close()
	err = tx.call(ctx, func(ctx context.Context) error {
		defer tx.end() // before another call can take the lock, and stage what is never committed
		if err := c.check(Options{Stream: tx.options.Stream}); err != nil {
			return err
		}
		s := &submission{Tx: tx, checkpoint: c}
		defer s.resumeMaintenance()
		if err := s.prepare(ctx); err != nil {
			return err
		}
		outcomes, err := s.send(ctx)
		skipped := slices.ContainsFunc(outcomes, func(o manifest.Outcome) bool { return o.Skipped })
		if tx.committed = errors.Is(err, fault.ErrUncertain) || err == nil && !skipped; tx.committed {
			for _, stage := range s.written {
				stage.all.keep()
				stage.deletions.keep()
				tx.eng.Log.CountRejected(ctx, stage.ID(), stage.rejected)
			}
		}
		if err == nil {
			results = s.results(outcomes, skipped)
		}
		return err
	})
	return results, err
}

// submission is a transaction on its way to the timeline.
type submission struct {
	*Tx
	checkpoint Checkpoint
	request    manifest.LakeWrite
	// written has the stage of each of the request's writes, but for a last one that has only the stream's progress.
	written []*Stage
	stream  *manifest.StreamWrite // within the request
	digests [2]manifest.Digest
	resumes []func() // of the maintenance that it has paused
}

// prepare makes the files durable, and the request.
func (s *submission) prepare(ctx context.Context) error {
	for _, stage := range s.drops {
		drop := manifest.Drop{Subject: manifest.Subject{ID: stage.ID(), Name: stage.firstName}}
		if stage.read {
			drop.ReadAt = &stage.pin.Commit
		}
		s.request.Drops = append(s.request.Drops, drop)
	}
	for _, stage := range s.stages {
		if stage.dropped {
			continue
		}
		if stage.created {
			s.request.Creates = append(s.request.Creates, stage.definition())
		} else if stage.name != stage.firstName {
			s.request.Renames = append(s.request.Renames, manifest.Rename{Subject: manifest.Subject{ID: stage.ID(), Name: stage.firstName}, To: stage.name})
		}
		if !stage.written {
			continue
		}
		if o := &stage.all.options; o.ReadAt == nil && s.read && !s.options.Plain {
			o.ReadAt = &stage.pin.Commit
		}
		s.written = append(s.written, stage)
	}
	if err := s.flushAll(ctx); err != nil {
		return err
	}
	id := s.reservation.NewFile()
	for _, stage := range s.written {
		s.request.Writes = append(s.request.Writes, manifest.TableWrite{Subject: manifest.Subject{ID: stage.ID(), Name: stage.name}, Write: stage.request(id)})
	}
	s.addStream()
	return nil
}

// flushAll writes the buffers side by side, and then waits for maintenance where that is behind.
func (s *submission) flushAll(ctx context.Context) error {
	outputs, rooms, left := make([]*output, len(s.written)), make([]int, len(s.written)), mostInline
	for i, stage := range s.written {
		rooms[i] = min(s.eng.Log.InlineRoom(), left)
		left -= min(stage.buffer.size(), rooms[i])
	}
	err := inParallel(len(s.written), runtime.GOMAXPROCS(0), func(i int) (err error) {
		if s.written[i].buffer.rows > 0 {
			outputs[i], err = s.written[i].writeBuffer(ctx, rooms[i])
		}
		return err
	})
	for i, stage := range s.written {
		if outputs[i] != nil {
			if err == nil {
				err = stage.adopt(outputs[i])
			}
			outputs[i].removeAll()
		}
		stage.emptyBuffer()
	}
	for _, stage := range s.written {
		if err == nil && !stage.created && stage.all.rows > 0 {
			err = s.eng.Service.Throttle(ctx, stage.ID())
		}
	}
	return err
}

// definition returns a table that the transaction creates, which has its alterations from commit 0 on.
func (s *Stage) definition() *manifest.Table {
	t, first := *s.pin.Table, *s.all.schema
	first.Since = 0
	t.Name, t.Settings, t.Schemas = s.name, s.currentHead().Settings, []*schema.Schema{&first}
	return &t
}

// request returns the part of the table's commit that is the same in every attempt.
func (s *Stage) request(id manifest.FileID) manifest.Write {
	all := &s.all
	request := all.request(Checkpoint{})
	request.Transaction, request.Features = nil, append(request.Features, s.features...)
	if s.created {
		all.base = all.schema
		return request
	}
	if s.settings != nil {
		request.Settings, request.BaseSettings, request.BaseSchema = s.settings, &s.pin.Table.Settings, all.base.Since
	}
	if len(s.deletions.removals) > 0 {
		request.Features = append(request.Features, manifest.Removals)
	}
	request.Overwrite = s.overwrite
	if readAt := all.options.ReadAt; readAt != nil {
		if s.overwrite != nil {
			s.overwrite.Began = min(s.overwrite.Began, *readAt)
		}
		if !s.clearsAll() && all.rows > 0 {
			request.Transaction = &manifest.Transaction{CheckedThrough: *readAt, ID: id}
		}
	}
	return request
}

// addStream has the stream's table store the checkpoint, with a digest of the changes to all tables.
func (s *submission) addStream() {
	o, c := s.options, s.checkpoint
	if o.Stream == nil {
		return
	}
	for _, stage := range s.written {
		for kind, d := range stage.all.digests {
			if d[1] != 0 && stage.ID() != o.StreamTable.ID { // that table's is the same as without a transaction
				d[0] = mix(d[0] + mix(uint64(stage.ID())))
			}
			s.digests[kind] = addDigests(s.digests[kind], d)
		}
	}
	kind := Options{Evolve: s.evolves}.digestKind()
	s.stream = &manifest.StreamWrite{Name: o.Stream.Name, Fence: o.Stream.Fence, Progress: manifest.Progress{
		Epoch: cloneEpoch(c.Epoch), Digest: s.digests[kind], State: slices.Clone(c.State), Position: s.position.stored(kind),
	}}
	at := slices.IndexFunc(s.written, func(stage *Stage) bool { return stage.ID() == o.StreamTable.ID })
	if at < 0 {
		at, s.request.Writes = len(s.written), append(s.request.Writes, manifest.TableWrite{Subject: o.StreamTable})
	}
	s.request.Writes[at].Write.Stream = s.stream
}

// send submits the request until no table has anything left to catch up with.
func (s *submission) send(ctx context.Context) (outcomes []manifest.Outcome, err error) {
	r := &s.request
	if len(r.Drops)+len(r.Renames)+len(r.Creates)+len(r.Writes) == 0 {
		return nil, nil
	}
	defer func() {
		for i := 0; err != nil && i < len(s.written); i++ {
			s.written[i].all.unhold(ctx, &r.Writes[i].Write)
		}
	}()
	for {
		for i, stage := range s.written {
			stage.all.complete(&r.Writes[i].Write)
			r.Writes[i].Write.Removals = stage.deletions.request()
		}
		if outcomes, err = s.sendOnce(ctx); err != nil || !slices.ContainsFunc(outcomes, func(o manifest.Outcome) bool { return o.Unfinished() }) {
			return outcomes, err
		}
		for i, stage := range s.written {
			if outcomes[i].Stale && len(stage.deletions.removals) > 0 {
				if again, err := s.catchUpRemovals(ctx, stage); err != nil {
					return nil, err
				} else if again {
					continue
				}
			}
			if outcomes[i].Stale && stage.all.converter != nil {
				return nil, stage.errOvertaken()
			}
			if outcomes[i].Stale && stage.settings != nil {
				return nil, fault.Racedf("table %q was altered after this transaction began, which depends on its definition; retry", stage.name)
			}
			if err := stage.all.catchUp(ctx, &r.Writes[i].Write, outcomes[i]); err != nil {
				return nil, err
			}
		}
	}
}

// sendOnce is Writer.send for all tables.
func (s *submission) sendOnce(ctx context.Context) ([]manifest.Outcome, error) {
	other := s.digests[1-Options{Evolve: s.evolves}.digestKind()]
	return withEitherDigest(s.stream, other, func() ([]manifest.Outcome, error) { return s.eng.Log.Submit(ctx, s.request) })
}

func (s *submission) results(outcomes []manifest.Outcome, skipped bool) map[string]Result {
	results := map[string]Result{}
	for _, t := range s.request.Creates {
		results[t.Name] = Result{Skipped: skipped}
	}
	for i, w := range s.request.Writes {
		r := Result{Number: outcomes[i].Commit.Number, Skipped: !outcomes[i].Committed}
		if w.Write.Stream != nil {
			r.Epoch = cloneEpoch(s.checkpoint.Epoch)
		} else if skipped {
			r.Number = s.written[i].pin.Commit
		}
		if _, created := results[w.Name]; created && r.Skipped {
			continue
		}
		if !r.Skipped {
			r.Rows = w.Write.Rows
		}
		results[w.Name] = r
	}
	return results
}
