package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"time"

	"github.com/google/uuid"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
	"github.com/tarnlake/tarn/txnlog"
)

// Result is what a table's newest published snapshot is.
type Result struct {
	Metadata string // the path of the metadata file
	Snapshot icebergmeta.Snapshot
	Added    bool // by this call
}

// Table publishes a table's newest commit, unless that is published already, file for file.
func Table(ctx context.Context, eng *engine.Engine, id manifest.TableID) (r Result, err error) {
	err = withPublisher(ctx, eng, id, tablelock.WhileRunning, func(p *publisher) (err error) {
		if r.Added, err = p.publish(ctx, runtime.GOMAXPROCS(0), true); err != nil {
			return fmt.Errorf("cannot publish table %q: %w", p.pin.Table.Name, err)
		}
		r.Metadata, r.Snapshot = p.folder.path(p.state.version().Spec.Name()), p.state.newest()
		return nil
	})
	return r, err
}

// Expire removes the published snapshots that were superseded at least retain ago (nil is the table's setting),
// and leaves their data files to the cleaner.
func Expire(ctx context.Context, eng *engine.Engine, id manifest.TableID, retain *time.Duration) error {
	t, err := eng.Log.Head(ctx, id)
	if err != nil || t.Publication == nil {
		return err
	}
	if retain == nil {
		retain = &t.Settings.Retain
	}
	if s, err := decodeState(t); err != nil || !s.overdue(eng.Now(), *retain) && folderOf(eng, id).hintIsCurrent(s) {
		return err // with nothing to do, it does not wait for a publish that is running
	}
	return withPublisher(ctx, eng, id, tablelock.WhileRunning, func(p *publisher) error { return p.expire(ctx, *retain) })
}

// publisher changes a table's publication while it has the table's publishing lock.
type publisher struct {
	eng           *engine.Engine
	pin           *txnlog.Pin
	folder        metadataFolder
	state         *state
	manifestsLost bool // the newest snapshot's manifests are damaged or missing
}

func withPublisher(ctx context.Context, eng *engine.Engine, id manifest.TableID, wait time.Duration, work func(*publisher) error) error {
	lock, err := tablelock.Acquire(ctx, eng.Log, id, tablelock.Publish, wait)
	if err != nil {
		return err
	}
	defer lock.Close()
	p := &publisher{eng: eng, folder: folderOf(eng, id)}
	if p.pin, err = eng.Log.Pin(ctx, id); err != nil {
		return err
	}
	defer p.pin.Release()
	if err := p.pin.Table.CheckHoldsRows(); err != nil {
		return err
	}
	if p.state, err = decodeState(p.pin.Table); err != nil {
		return err
	}
	if p.state.published() {
		if p.manifestsLost, err = p.folder.manifestsLost(p.state); err == nil && !p.manifestsLost {
			err = p.repairMetadata()
		}
		if err != nil {
			return err
		}
	}
	return work(p)
}

// repairMetadata completes a publish that was cut off, and rewrites a damaged metadata file. It syncs the hint in any
// case, because no older snapshot may expire until that is durable.
func (p *publisher) repairMetadata() error {
	if v := p.state.version(); p.folder.hintIsCurrent(p.state) && p.folder.check(v.Spec.Name(), v.Sum) == nil {
		return p.folder.sync()
	}
	return p.folder.writeMetadata(p.pin.Table, p.state)
}

// publish adds a snapshot if the table has changed, and reports whether it did. With pathGiven, the caller is given
// the metadata file's path, so that file is kept for longer.
func (p *publisher) publish(ctx context.Context, threads int, pathGiven bool) (bool, error) {
	t := p.pin.Table
	if err := icebergmeta.Check(t.Schema()); err != nil {
		return false, err
	}
	if s := p.state; !s.published() || p.folder.moved(s) {
		p.state = &state{Format: stateFormat, UUID: uuid.NewString(), Dir: p.folder.table, Versions: s.Versions}
	} else if p.manifestsLost {
		s.FileGroups, s.Manifests, s.Snapshots = nil, nil, nil
	}
	s := p.state
	groups, current := compareWithPublished(t, s.FileGroups)
	forgot, err := p.forgetAnnotatedJSON(groups)
	if err != nil {
		return false, err
	}
	if current && !forgot && s.published() && s.newest().Commit == t.Commit {
		if v := s.version(); pathGiven && !v.PathGiven {
			v.PathGiven = true
			return false, p.storeState(ctx)
		}
		return false, nil
	}
	s.expire(p.eng.Now(), t.Settings.Retain) // never the snapshot that readers see, which is still the newest
	w := p.newSnapshotWriter()
	defer w.close()
	if err := w.build(ctx, groups, threads); err != nil {
		return false, err
	}
	s.addVersion(t, p.eng.Now())
	s.version().PathGiven, p.manifestsLost = pathGiven, false
	w.made = nil // the timeline may have them even if the call fails
	if err := p.storeState(ctx); err != nil {
		return false, err
	}
	return true, p.folder.writeMetadata(t, s)
}

func (p *publisher) expire(ctx context.Context, retain time.Duration) error {
	now := p.eng.Now()
	if !p.state.expire(now, retain) {
		return nil
	}
	p.state.addVersion(p.pin.Table, now)
	if err := p.storeState(ctx); err != nil || p.manifestsLost {
		return err
	}
	return p.folder.writeMetadata(p.pin.Table, p.state)
}

func (p *publisher) storeState(ctx context.Context) error {
	stored, err := p.state.publication()
	if err != nil {
		return err
	}
	return p.eng.Log.Publish(ctx, p.pin.Table.ID, stored)
}

// Metadata is a table's newest metadata file.
type Metadata struct {
	Location string // as a URI
	JSON     []byte
}

// Load returns a table's newest metadata file as the timeline has it, which is a moment before it is on disk. A replica
// returns the one in its remote.
// If readers could not use it, or there is none, the error is fault.ErrNotFound, and says what to do.
func Load(ctx context.Context, eng *engine.Engine, id manifest.TableID) (Metadata, error) {
	t, err := eng.Log.Head(ctx, id)
	if err != nil {
		return Metadata{}, err
	}
	s, err := decodeState(t)
	if err != nil {
		return Metadata{}, err
	}
	f := folderOf(eng, id)
	switch {
	case !s.published():
		return Metadata{}, fault.NotFoundf("table %q is not published; run tarn publish, or set auto-publish", t.Name)
	case eng.Replica != nil:
		if err := eng.Replica.Current(ctx); err != nil {
			return Metadata{}, err
		}
		return loadShipped(ctx, eng, t)
	case s.Recoveries > 0:
		return Metadata{}, fault.NotFoundf("table %q was recovered, and has no Iceberg metadata in %s; publish it again", t.Name, f.path(""))
	case f.moved(s):
		return Metadata{}, fault.NotFoundf("table %q was published from %s, and is now in %s; publish it again", t.Name, s.Dir, f.table)
	}
	if _, err := f.fs.Stat(f.path(icebergmeta.HintName)); errors.Is(err, fs.ErrNotExist) {
		return Metadata{}, fault.NotFoundf("table %q has no Iceberg metadata in %s; publish it again", t.Name, f.path(""))
	}
	return Metadata{s.version().Spec.Path(location(s.Dir)), s.metadata(t)}, nil
}
