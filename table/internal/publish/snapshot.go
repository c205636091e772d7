package publish

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// snapshotWriter writes the files of one new snapshot. It owns them until the timeline is told of them.
type snapshotWriter struct {
	*publisher
	*fileWriter
	eng         *engine.Engine // that of both
	origin      icebergmeta.Origin
	substitutes map[manifest.FileID]file // those of the newest snapshot, by the ids of their originals
}

func (p *publisher) newSnapshotWriter() *snapshotWriter {
	t := p.pin.Table
	files := newFileWriter(p.eng, t.ID, icebergmeta.Schema{ID: len(t.Schemas) - 1, Schema: t.Schema()}, func(id manifest.FileID) string {
		return location(p.state.Dir) + "/" + manifest.File{ID: id, Kind: manifest.Parquet}.Name()
	})
	w := &snapshotWriter{
		publisher: p, fileWriter: files, eng: p.eng,
		origin: icebergmeta.Origin{Snapshot: 1 + rand.Int64N(math.MaxInt64), Sequence: 1}, substitutes: map[manifest.FileID]file{},
	}
	for _, f := range filesOf(p.state.FileGroups) {
		if f.Content == tableFile && f.Target != (manifest.FileID{}) {
			w.substitutes[f.Target] = *f
		}
	}
	if len(p.state.Versions) > 0 {
		w.origin.Sequence = p.state.version().Sequence + 1
	}
	return w
}

func (w *snapshotWriter) write(name string, data []byte) error {
	w.own(w.folder.path(name))
	return disk.WriteFile(w.eng.FS, w.folder.path(name), data)
}

// build writes and syncs the files of a snapshot of the given file groups, and adds it to the state.
func (w *snapshotWriter) build(ctx context.Context, toPublish []groupToPublish, threads int) error {
	s := w.state
	if err := disk.MkdirAll(w.eng.FS, w.folder.path("")); err != nil {
		return err
	}
	groups, err := w.writeGroups(ctx, toPublish, threads)
	if err != nil {
		return err
	}
	next, gone := w.describe(groups)
	var reusable []manifestFile
	if s.published() && s.newest().Schema == w.schema.ID {
		reusable = s.Manifests // otherwise their bounds and partition values may be of narrower types
	}
	listed, err := w.writeManifests(ctx, groups, reusable)
	if err != nil {
		return err
	}
	manifests, kept := make([]icebergmeta.Manifest, len(listed)), map[string]bool{}
	for i, l := range listed {
		manifests[i], kept[l.Manifest.Name] = l.Manifest, true
	}
	if err := w.writeList(next, manifests); err != nil {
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
	// The previous snapshot's retention starts at this time, so it is taken after the files are written.
	next.Time = max(next.Time, w.eng.Now().UnixMilli())
	s.FileGroups, s.Manifests, s.Snapshots = groups, listed, append(s.Snapshots, snapshot{Spec: next})
	return nil
}

func (w *snapshotWriter) writeGroups(ctx context.Context, toPublish []groupToPublish, threads int) ([]fileGroup, error) {
	groups := make([]fileGroup, len(toPublish))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(threads)
	for i, p := range toPublish {
		workers.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				groups[i], err = w.writeGroup(ctx, p)
			}
			return err
		})
	}
	return groups, workers.Wait()
}

func (w *snapshotWriter) writeList(s icebergmeta.Snapshot, manifests []icebergmeta.Manifest) error {
	data, err := icebergmeta.EncodeList(location(w.state.Dir), s, manifests)
	if err == nil {
		w.state.ListSum, err = xxhash.Sum64(data), w.write(s.ListName(), data)
	}
	if err == nil {
		err = w.folder.sync()
	}
	if err == nil {
		err = w.eng.Store.SyncDir(w.pin.Table.ID)
	}
	return err
}

// describe gives each file its origin, and returns the snapshot and those of its parent's files that it lacks.
func (w *snapshotWriter) describe(groups []fileGroup) (s icebergmeta.Snapshot, gone []manifest.File) {
	s = icebergmeta.Snapshot{ID: w.origin.Snapshot, Sequence: w.origin.Sequence, Schema: w.schema.ID, Commit: w.pin.Commit}
	before := map[manifest.FileID]icebergmeta.Origin{}
	for _, f := range filesOf(w.state.FileGroups) {
		before[f.Ref.ID] = f.Added
	}
	for _, f := range filesOf(groups) {
		var old bool
		if f.Added, old = before[f.Ref.ID]; !old {
			f.Added = w.origin
			s.Added.Add(f.Content.iceberg(), int64(f.Rows), f.Ref.Size)
		}
		s.Total.Add(f.Content.iceberg(), int64(f.Rows), f.Ref.Size)
		delete(before, f.Ref.ID)
	}
	for _, f := range filesOf(w.state.FileGroups) {
		if _, ok := before[f.Ref.ID]; ok {
			gone = append(gone, f.Ref)
		}
	}
	if w.state.published() {
		s.Parent, s.Time = w.state.newest().ID, w.state.newest().Time
	}
	switch {
	case w.state.published() && w.state.newest().Commit == s.Commit:
		s.Operation = "replace"
	case len(gone) == 0 && s.Added.Files[icebergmeta.PositionDeletes] == 0:
		s.Operation = "append"
	case s.Added.Files[icebergmeta.Data] == 0:
		s.Operation = "delete"
	default:
		s.Operation = "overwrite"
	}
	return s, slices.Clip(gone)
}
