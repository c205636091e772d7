package publish

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/google/uuid"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/spec"
	"github.com/tarnlake/tarn/txnlog"
)

// Result is what a table's newest published snapshot is.
type Result struct {
	Metadata string // the path of the metadata file
	Snapshot spec.Snapshot
	Added    bool // by this call
}

// Table publishes a table's newest commit, unless that is published already, file for file.
func Table(ctx context.Context, eng *engine.Engine, id manifest.TableID) (r Result, err error) {
	err = inTurn(ctx, eng, id, func(u *turn) (err error) {
		if r.Added, err = u.publish(ctx, runtime.GOMAXPROCS(0), true); err != nil {
			return fmt.Errorf("cannot publish table %q: %w", u.pin.Table.Name, err)
		}
		r.Metadata, r.Snapshot = u.folder.path(u.state.version().Spec.Name()), u.state.newest()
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
	return inTurn(ctx, eng, id, func(u *turn) error { return u.expire(ctx, *retain) })
}

// turn is the time for which one goroutine, among all processes, may change a table's publication.
type turn struct {
	eng    *engine.Engine
	pin    *txnlog.Pin
	folder folder
	state  *state
	lost   bool // the state's manifests are gone; otherwise readers find it
}

func inTurn(ctx context.Context, eng *engine.Engine, id manifest.TableID, work func(*turn) error) error {
	lock, err := waitForLock(ctx, eng.Log, id)
	if err != nil {
		return err
	}
	defer lock.Close()
	u := &turn{eng: eng, folder: folderOf(eng, id)}
	if u.pin, err = eng.Log.Pin(ctx, id); err != nil {
		return err
	}
	defer u.pin.Release()
	if u.state, err = decodeState(u.pin.Table); err != nil {
		return err
	}
	if u.state.published() {
		if u.lost, err = u.folder.lost(u.state); err == nil && !u.lost {
			err = u.catchUp()
		}
		if err != nil {
			return err
		}
	}
	return work(u)
}

// waitForLock polls, because a wait for a file lock cannot be cancelled.
func waitForLock(ctx context.Context, log *txnlog.Log, id manifest.TableID) (io.Closer, error) {
	for {
		if lock, ok, err := log.TryLock(id, "publish"); ok || err != nil {
			return lock, err
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// catchUp completes a publish that was cut off, and repairs a damaged metadata file.
// Until the hint is durable, no older snapshot may expire.
func (u *turn) catchUp() error {
	if v := u.state.version(); u.folder.shows(u.state) && u.folder.check(v.Spec.Name(), v.Sum) == nil {
		return u.folder.sync()
	}
	return u.folder.show(u.pin.Table, u.state)
}

// publish reports whether it added a snapshot. With told, the caller is given the metadata file's path.
func (u *turn) publish(ctx context.Context, threads int, told bool) (bool, error) {
	t := u.pin.Table
	if err := spec.Check(t.Schema()); err != nil {
		return false, err
	}
	if s := u.state; !s.published() || u.folder.moved(s) {
		u.state = &state{Format: stateFormat, UUID: uuid.NewString(), Dir: u.folder.table, Versions: s.Versions}
	} else if u.lost {
		s.Groups, s.Manifests, s.Snapshots = nil, nil, nil
	}
	s := u.state
	groups, current := match(t, s.Groups)
	if current && s.published() && s.newest().Commit == t.Commit {
		if v := s.version(); told && !v.Told {
			v.Told = true
			return false, u.record(ctx)
		}
		return false, nil
	}
	s.expire(u.eng.Now(), t.Settings.Retain) // never the snapshot that readers see, which is still the newest
	d := u.newDraft()
	defer d.end()
	if err := d.build(ctx, groups, threads); err != nil {
		return false, err
	}
	s.addVersion(t, u.eng.Now())
	s.version().Told, u.lost = told, false
	d.made = nil // the timeline may have them even if the call fails
	if err := u.record(ctx); err != nil {
		return false, err
	}
	return true, u.folder.show(t, s)
}

func (u *turn) expire(ctx context.Context, retain time.Duration) error {
	now := u.eng.Now()
	if !u.state.expire(now, retain) {
		return nil
	}
	u.state.addVersion(u.pin.Table, now)
	if err := u.record(ctx); err != nil || u.lost {
		return err
	}
	return u.folder.show(u.pin.Table, u.state)
}

func (u *turn) record(ctx context.Context) error {
	p, err := u.state.publication()
	if err != nil {
		return err
	}
	return u.eng.Log.Publish(ctx, u.pin.Table.ID, p)
}
