package txnlog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/store"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// Backup copies the lake as it is at one moment, data files and history too, into a folder that is empty or new.
// The copy has published nothing. One that is cut off is not a lake.
func (l *Log) Backup(ctx context.Context, dir string) error {
	fsys := l.options.FS
	if names, err := fsys.List(dir); len(names) > 0 {
		return fault.Errorf(fault.Exists, "%s is not empty; a backup needs a folder of its own", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	holds := map[manifest.TableID]session.Hold{}
	defer func() {
		for _, h := range holds {
			h.Release()
		}
	}()
	states, err := l.holdAll(ctx, holds)
	if err != nil {
		return err
	}
	if err := disk.MkdirAll(fsys, store.Dir(dir)); err != nil {
		return err
	}
	lock, ok, err := fsys.TryLock(store.LockPath(dir))
	if !ok {
		return cmp.Or(err, fault.Errorf(fault.Exists, "%s is in use; a backup needs a folder of its own", dir))
	}
	defer lock.Close()
	if err = l.copyLake(ctx, dir, states); err != nil {
		// The first error is the one to report.
		_ = disk.RemoveAll(fsys, store.Dir(dir))
		_ = disk.RemoveAll(fsys, filepath.Dir(manifest.TableID(0).Dir(dir)))
	}
	return err
}

// holdAll returns the state of every table at one moment, with all of its history held.
func (l *Log) holdAll(ctx context.Context, holds map[manifest.TableID]session.Hold) ([]*manifest.Table, error) {
	for {
		r, err := l.call(ctx, &wire.Request{Op: wire.Heads})
		if err != nil {
			return nil, err
		}
		before := len(holds)
		for _, t := range r.States {
			if _, held := holds[t.ID]; !held {
				h, err := l.session.Hold(session.Pin{Table: t.ID})
				if err != nil {
					return nil, err
				}
				holds[t.ID] = h
			}
		}
		if len(holds) == before {
			return r.States, nil
		}
	}
}

// backup is a copy being made.
type backup struct {
	*Log
	to    string
	store *store.Store
}

func (l *Log) copyLake(ctx context.Context, dir string, states []*manifest.Table) error {
	s, err := store.Create(l.options.FS, dir, l.options.Logger)
	if err != nil {
		return err
	}
	defer s.Close()
	b, next := backup{l, dir, s}, manifest.TableID(1)
	for _, t := range states {
		if err := b.copyTable(ctx, t); err != nil {
			return err
		}
		next = max(next, t.ID+1)
	}
	data, err := manifest.Encode(&next)
	if err != nil {
		return err
	}
	if err := b.put(wire.Record{Key: record.NextTable(), Value: data}); err != nil {
		return err
	}
	return s.Declare()
}

func (b backup) put(records ...wire.Record) error {
	batch := b.store.NewBatch()
	for _, r := range records {
		batch.Set(r.Key, r.Value)
	}
	batch.Apply()
	return batch.Wait()
}

func (b backup) copyTable(ctx context.Context, t *manifest.Table) error {
	t.Publication = nil
	files, err := b.copyHistory(ctx, t)
	if err != nil {
		return err
	}
	for f := range t.Files() {
		files[f.ID] = f
	}
	if err := disk.MkdirAll(b.options.FS, t.ID.Dir(b.to)); err != nil {
		return err
	}
	for some := range slices.Chunk(slices.Collect(maps.Values(files)), 256) {
		if err := b.copyFiles(ctx, t.ID, some); err != nil {
			return err
		}
	}
	if err := b.options.FS.SyncDir(t.ID.Dir(b.to)); err != nil {
		return err
	}
	data, err := manifest.Encode(t)
	if err != nil {
		return err
	}
	return b.put(wire.Record{Key: record.State(t.ID), Value: data})
}

// copyHistory copies the records of a table's commits and retired blocks, and returns the files of those.
func (b backup) copyHistory(ctx context.Context, t *manifest.Table) (map[manifest.FileID]manifest.File, error) {
	files := map[manifest.FileID]manifest.File{}
	for after := []byte(nil); ; {
		r, err := b.call(ctx, &wire.Request{Op: wire.Export, Table: t.ID, Version: t.Version, Number: t.Commit, Key: after})
		if err != nil || len(r.Records) == 0 {
			return files, err
		}
		for _, exported := range r.Records {
			if after = exported.Key; record.Key(after).Kind() == record.RetiredKind {
				blocks, err := manifest.Decode[record.Retirement](exported.Value)
				if err != nil {
					return nil, err
				}
				maps.Copy(files, blocks.Files())
			}
		}
		if err := b.put(r.Records...); err != nil {
			return nil, err
		}
	}
}

func (b backup) copyFiles(ctx context.Context, id manifest.TableID, files []manifest.File) error {
	var inline []wire.Record
	for _, f := range files {
		err := ctx.Err()
		if err == nil && f.Kind == manifest.Inline {
			var data []byte
			data, err = b.Inline(id, f.ID)
			inline = append(inline, wire.Record{Key: record.Inline(id, f.ID), Value: data})
		} else if err == nil {
			err = b.copyFile(id, f)
		}
		if err != nil {
			return err
		}
	}
	if len(inline) == 0 {
		return nil
	}
	return b.put(inline...)
}

func (b backup) copyFile(id manifest.TableID, f manifest.File) error {
	path := filepath.Join(id.Dir(b.dir), f.Name())
	from, err := b.options.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Corruptf("%s is missing", path)
	} else if err != nil {
		return err
	}
	defer from.Close()
	to, err := b.options.FS.Create(filepath.Join(id.Dir(b.to), f.Name()))
	if err != nil {
		return err
	}
	n, err := io.CopyBuffer(struct{ io.Writer }{to}, io.NewSectionReader(from, 0, f.Size), make([]byte, min(f.Size+1, 1<<20)))
	if err == nil && n < f.Size {
		err = fault.Corruptf("%s is cut off: it has %d of its %d bytes", path, n, f.Size)
	}
	if err == nil {
		err = to.Sync()
	}
	return errors.Join(err, to.Close())
}
