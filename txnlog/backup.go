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
	"syscall"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// Backup copies the lake as it is at one moment, data files and history too, into a folder that is empty or new.
// The copy has published nothing. One that is cut off is not a lake. Each data file has to pass check first.
func (l *Log) Backup(ctx context.Context, dir string, check func(manifest.TableID, manifest.File) error) error {
	fsys := l.options.FS
	if err := l.checkTarget(dir); err != nil {
		return err
	}
	inventory, err := l.Inventory(ctx)
	if err != nil {
		return err
	}
	defer inventory.Release()
	if err := disk.MkdirAll(fsys, store.Dir(dir)); err != nil {
		_ = fsys.Remove(store.Dir(dir)) // if it is empty, so that the folder can be used again
		return err
	}
	lock, ok, err := fsys.TryLock(store.LockPath(dir))
	if !ok {
		_ = fsys.Remove(store.Dir(dir))
		return cmp.Or(err, errOccupied(dir))
	}
	defer lock.Close()
	if exists, err := store.Exists(fsys, dir); exists || errors.Is(err, fault.ErrCorrupt) { // another was faster
		return errOccupied(dir)
	}
	if err = (backup{Log: l, inventory: inventory, to: dir, check: check}).copyLake(ctx); err != nil {
		// The first error is the one to report.
		_ = disk.RemoveAll(fsys, store.Dir(dir))
		_ = disk.RemoveAll(fsys, dataDir(dir))
	}
	return err
}

func dataDir(lake string) string { return filepath.Dir(manifest.TableID(0).Dir(lake)) }

func errOccupied(dir string) error {
	return fault.Errorf(fault.ErrExists, "%s is not an empty folder; a backup needs one of its own", dir)
}

func (l *Log) checkTarget(dir string) error {
	fsys := l.options.FS
	if names, err := fsys.List(dir); len(names) > 0 || errors.Is(err, syscall.ENOTDIR) {
		return errOccupied(dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, own := range []string{store.Dir(l.dir), dataDir(l.dir), session.Dir(l.dir)} {
		if path, err := filepath.Rel(own, dir); err == nil && filepath.IsLocal(path) {
			return fault.Invalidf("%s is among the lake's own files; put the backup elsewhere", dir)
		}
	}
	return nil
}

// backup is a copy being made.
type backup struct {
	*Log
	inventory *Inventory
	to        string
	check     func(manifest.TableID, manifest.File) error
	store     *store.Store
}

func (b backup) copyLake(ctx context.Context) (err error) {
	if b.store, err = store.Create(b.options.FS, b.to, b.options.Logger); err != nil {
		return err
	}
	defer b.store.Close()
	next, format, clock := manifest.TableID(1), store.FirstFormat, int64(0)
	for _, t := range b.inventory.Tables {
		if err := b.copyTable(ctx, t); err != nil {
			return err
		}
		next, clock = max(next, t.ID+1), max(clock, t.Time)
		if len(t.Features) > 0 {
			format = store.NewestFormat
		}
	}
	users, err := b.userRecords(ctx)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		format = store.NewestFormat
	}
	data, err := manifest.Encode(&next)
	if err != nil {
		return err
	}
	for _, name := range b.inventory.pastNames {
		clock = max(clock, record.Key(name.Key).Number(0))
	}
	b.store.SetClock(clock)
	if err := b.put(slices.Concat(b.inventory.pastNames, users, []record.Pair{{Key: record.NextTable(), Value: data}})...); err != nil {
		return err
	}
	return b.store.Declare(format)
}

func (b backup) put(records ...record.Pair) error {
	batch := b.store.NewBatch()
	for _, r := range records {
		batch.Set(r.Key, r.Value)
	}
	batch.Apply()
	return batch.Wait()
}

func (b backup) copyTable(ctx context.Context, t *manifest.Table) error {
	// With the folder there, nobody makes a new lake of a copy that was cut off, and inherits its records.
	if err := disk.MkdirAll(b.options.FS, t.ID.Dir(b.to)); err != nil {
		return err
	}
	t.Publication = nil
	retired, err := b.inventory.export(ctx, t, b.put)
	if err != nil {
		return err
	}
	files := retired.Files()
	for f := range t.Files() {
		files[f.ID] = f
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
	return b.put(record.Pair{Key: record.State(t.ID), Value: data})
}

func (b backup) copyFiles(ctx context.Context, id manifest.TableID, files []manifest.File) error {
	var inline []record.Pair
	for _, f := range files {
		err := ctx.Err()
		if err == nil && f.Kind == manifest.Inline {
			var data []byte
			data, err = b.Inline(id, f.ID)
			inline = append(inline, record.Pair{Key: record.Inline(id, f.ID), Value: data})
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
	if err := b.check(id, f); err != nil {
		return err
	}
	path := filepath.Join(id.Dir(b.dir), f.Name())
	from, err := b.options.FS.Open(path)
	if err != nil {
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
