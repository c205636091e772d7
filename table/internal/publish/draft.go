package publish

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/publish/spec"
	"github.com/tarnlake/tarn/txnlog"
)

// draft is a snapshot while it is written. It owns the files that it makes until the timeline is told of them.
type draft struct {
	*turn
	reserved txnlog.Reservation
	schema   spec.Schema
	origin   spec.Origin
	replicas map[manifest.FileID]file // in the newest snapshot, by their originals

	mu   sync.Mutex
	made []string // paths
}

func (u *turn) newDraft() *draft {
	t := u.pin.Table
	d := &draft{
		turn: u, reserved: u.eng.Log.Reserve(), schema: spec.Schema{ID: len(t.Schemas) - 1, Schema: t.Schema()},
		origin: spec.Origin{Snapshot: 1 + rand.Int64N(math.MaxInt64), Sequence: 1},
	}
	d.replicas = map[manifest.FileID]file{}
	for _, f := range filesOf(u.state.Groups) {
		if f.Role == referenced && f.Target != (manifest.FileID{}) {
			d.replicas[f.Target] = *f
		}
	}
	if len(u.state.Versions) > 0 {
		d.origin.Sequence = u.state.version().Sequence + 1
	}
	return d
}

func (d *draft) adopt(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.made = append(d.made, path)
}

// end removes the files that are still the draft's. Those that will not go are swept later.
func (d *draft) end() {
	for _, path := range d.made {
		_ = d.eng.FS.Remove(path)
	}
	d.reserved.Release()
}

func (d *draft) write(name string, data []byte) error {
	d.adopt(d.folder.path(name))
	return d.folder.write(name, data)
}

// pathOf returns where readers find a Parquet file.
func (d *draft) pathOf(id manifest.FileID) string {
	return location(d.state.Dir) + "/" + manifest.File{ID: id, Kind: manifest.Parquet}.Name()
}

// build makes the files of a snapshot of the given groups durable, and adds it to the state.
func (d *draft) build(ctx context.Context, pending []pending, threads int) error {
	s := d.state
	if err := disk.MkdirAll(d.eng.FS, d.folder.path("")); err != nil {
		return err
	}
	groups, err := d.stackAll(ctx, pending, threads)
	if err != nil {
		return err
	}
	next, gone := d.describe(groups)
	var reusable []listing
	if s.published() && s.newest().Schema == d.schema.ID {
		reusable = s.Manifests // otherwise their bounds and partition values may be of narrower types
	}
	listings, err := d.list(ctx, groups, reusable)
	if err != nil {
		return err
	}
	manifests, kept := make([]spec.Manifest, len(listings)), map[string]bool{}
	for i, l := range listings {
		manifests[i], kept[l.Manifest.Name] = l.Manifest, true
	}
	if err := d.writeList(next, manifests); err != nil {
		return err
	}
	if s.published() {
		previous := &s.Snapshots[len(s.Snapshots)-1]
		previous.LastFiles = gone
		for _, l := range s.Manifests {
			if !kept[l.Manifest.Name] {
				previous.LastManifests = append(previous.LastManifests, l.Manifest.Name)
			}
		}
	}
	// The parent's retain counts from here, however long the files took.
	next.Time = max(next.Time, d.eng.Now().UnixMilli())
	s.Groups, s.Manifests, s.Snapshots = groups, listings, append(s.Snapshots, snapshot{Spec: next})
	return nil
}

func (d *draft) stackAll(ctx context.Context, pending []pending, threads int) ([]group, error) {
	groups := make([]group, len(pending))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(threads)
	for i, p := range pending {
		workers.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				groups[i], err = d.stack(ctx, p)
			}
			return err
		})
	}
	return groups, workers.Wait()
}

func (d *draft) writeList(s spec.Snapshot, manifests []spec.Manifest) error {
	data, err := spec.EncodeList(location(d.state.Dir), s, manifests)
	if err == nil {
		d.state.ListSum, err = xxhash.Sum64(data), d.write(s.ListName(), data)
	}
	if err == nil {
		err = d.folder.sync()
	}
	if err == nil {
		err = d.eng.Store.SyncDir(d.pin.Table.ID)
	}
	return err
}

// describe gives each file its origin, and returns the snapshot and those of its parent's files that it lacks.
func (d *draft) describe(groups []group) (s spec.Snapshot, gone []manifest.File) {
	s = spec.Snapshot{ID: d.origin.Snapshot, Sequence: d.origin.Sequence, Schema: d.schema.ID, Commit: d.pin.Commit}
	before := map[manifest.FileID]spec.Origin{}
	for _, f := range filesOf(d.state.Groups) {
		before[f.Ref.ID] = f.Added
	}
	for _, f := range filesOf(groups) {
		var old bool
		if f.Added, old = before[f.Ref.ID]; !old {
			f.Added = d.origin
			s.Added.Add(f.Role.content(), int64(f.Rows), f.Ref.Size)
		}
		s.Total.Add(f.Role.content(), int64(f.Rows), f.Ref.Size)
		delete(before, f.Ref.ID)
	}
	for _, f := range filesOf(d.state.Groups) {
		if _, ok := before[f.Ref.ID]; ok {
			gone = append(gone, f.Ref)
		}
	}
	if d.state.published() {
		s.Parent, s.Time = d.state.newest().ID, d.state.newest().Time
	}
	switch {
	case d.state.published() && d.state.newest().Commit == s.Commit:
		s.Operation = "replace"
	case len(gone) == 0 && s.Added.Files[spec.PositionDeletes] == 0:
		s.Operation = "append"
	case s.Added.Files[spec.Data] == 0:
		s.Operation = "delete"
	default:
		s.Operation = "overwrite"
	}
	return s, slices.Clip(gone)
}
