package txnlog

import (
	"cmp"
	"errors"
	"iter"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// replay finds the tables and the data files of one moment in its records, which it is given in the order of their keys.
type replay struct {
	tables  map[manifest.TableID]*manifest.Table // nil for one that was dropped and has left records
	retired record.Files
}

func newReplay() replay { return replay{map[manifest.TableID]*manifest.Table{}, record.Files{}} }

func (r replay) add(c journal.Change) (err error) {
	key := record.Key(c.Key)
	id, ok := key.TableID()
	switch t := r.tables[id]; {
	case !ok:
	case key[0] == record.States()[0]:
		r.tables[id], err = manifest.Decode[manifest.Table](c.Value)
	case t == nil:
		r.tables[id] = nil
	case key.Kind() == record.EditKind && key.Number(0) > t.Version:
		var e *manifest.Edit
		if e, err = manifest.Decode[manifest.Edit](c.Value); err == nil {
			r.tables[id], _, err = manifest.Apply(t, e)
		}
	default:
		err = r.retired.AddRetired(c)
	}
	return err
}

func (r replay) files() []journal.TableFile {
	files := r.retired
	for id, t := range r.tables {
		if t != nil {
			files.Add(id, t.Files())
		}
	}
	return files.List()
}

// NamedFiles passes on the sorted records of one moment. After the last it sets files to the data files that they name.
func NamedFiles(records iter.Seq2[journal.Change, error], files *[]journal.TableFile) iter.Seq2[journal.Change, error] {
	return func(yield func(journal.Change, error) bool) {
		r := newReplay()
		for c, err := range records {
			if err == nil {
				err = r.add(c)
			}
			if !yield(c, err) || err != nil {
				return
			}
		}
		*files = r.files()
	}
}

// Publications returns the publication of each table that has one, from the sorted records of one moment.
func Publications(records iter.Seq2[journal.Change, error]) (published []journal.Publication, _ error) {
	r := newReplay()
	for c, err := range records {
		if err == nil {
			err = r.add(c)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, t := range r.tables {
		if t != nil && t.Publication != nil {
			published = append(published, journal.PublicationOf(t))
		}
	}
	return published, nil
}

// rebuildingName is the file that marks a folder as the work of Rebuild, until that is a lake.
const rebuildingName = "recovering"

// Rebuild makes a lake of one moment of another, in a folder that is new or empty or that it has left unfinished. The folder
// cannot be opened before it is whole.
func Rebuild(fsys disk.FS, dir string, from journal.Origin) error {
	if from.Format > store.NewestFormat {
		return fault.Invalidf("the lake has format %d, and this tarn reads up to format %d; use a newer tarn", from.Format, store.NewestFormat)
	}
	if err := claimFolder(fsys, dir); err != nil {
		return err
	}
	lock, ok, err := fsys.TryLock(store.LockPath(dir))
	if !ok {
		return cmp.Or(err, fault.Errorf(fault.ErrExists, "another process is recovering into %s", dir))
	}
	defer lock.Close()
	if !store.Undeclared(fsys, dir) {
		return fault.Errorf(fault.ErrExists, "%s is a lake already; recover into a folder that is new or empty", dir)
	}
	if err := removeAllBut(fsys, store.Dir(dir), func(name string) bool { return name == filepath.Base(store.LockPath(dir)) }); err != nil {
		return err
	}
	s, err := store.Create(fsys, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer s.Close()
	r, err := storeRecords(s, from)
	if err != nil {
		return err
	}
	if err := fetchFiles(fsys, dir, r, from.Fetch); err != nil {
		return err
	}
	if err := s.Declare(max(from.Format, store.FirstFormat)); err != nil {
		return err
	}
	return errors.Join(fsys.Remove(filepath.Join(dir, rebuildingName)), disk.RemoveAll(fsys, manifest.TableID(0).Dir(dir)))
}

func claimFolder(fsys disk.FS, dir string) error {
	if info, err := fsys.Stat(dir); err == nil {
		if names, err := fsys.List(dir); !info.IsDir() || len(names) > 0 && !slices.Contains(names, rebuildingName) {
			return fault.Errorf(fault.ErrExists, "%s is not an empty folder; a recovered lake needs one of its own", dir)
		} else if err != nil {
			return err
		}
	}
	if err := disk.MkdirAll(fsys, dir); err != nil {
		return err
	}
	mark, err := fsys.OpenWrite(filepath.Join(dir, rebuildingName))
	if err != nil {
		return err
	}
	if err := errors.Join(mark.Close(), fsys.SyncDir(dir)); err != nil {
		return err
	}
	// With a table's folder there, nobody makes a new lake of this one. No table has the id 0.
	return errors.Join(disk.MkdirAll(fsys, manifest.TableID(0).Dir(dir)), disk.MkdirAll(fsys, store.Dir(dir)))
}

func removeAllBut(fsys disk.FS, dir string, keep func(name string) bool) error {
	names, err := fsys.List(dir)
	for _, name := range names {
		if err == nil && !keep(name) {
			err = disk.RemoveAll(fsys, filepath.Join(dir, name))
		}
	}
	return err
}

func storeRecords(s *store.Store, from journal.Origin) (replay, error) {
	const batchSize = 4 << 20
	s.SetClock(from.Clock)
	r, batch, size := newReplay(), s.NewBatch(), 0
	for c, err := range from.Records {
		if err == nil {
			err = r.add(c)
		}
		if err != nil {
			return r, err
		}
		batch.Set(c.Key, c.Value)
		if size += c.Size(); size >= batchSize {
			batch.Apply()
			if err := batch.Wait(); err != nil {
				return r, err
			}
			batch, size = s.NewBatch(), 0
		}
	}
	for id, t := range r.tables {
		if t == nil || t.Publication == nil {
			continue
		}
		var err error
		if t.Publication, err = from.Publication(t); err != nil {
			return r, err
		}
		state, err := manifest.Encode(t)
		if err != nil {
			return r, err
		}
		batch.Set(record.State(id), state)
		batch.DeleteRange(record.All(id, record.EditKind), record.All(id, record.EditKind).End())
	}
	if len(from.Remotes) > 0 {
		remotes, err := manifest.Encode(&from.Remotes)
		if err != nil {
			return r, err
		}
		batch.Set(record.Remotes(), remotes)
	}
	batch.Apply()
	return r, batch.Wait()
}

// fetchFiles gives each table a folder with the files that it names, and no others. A sweep finds a dropped table by its folder.
func fetchFiles(fsys disk.FS, dir string, r replay, fetch func([]journal.TableFile) error) error {
	files, wanted := r.files(), map[string]bool{manifest.TableID(0).Dir(dir): true}
	for _, f := range files {
		wanted[filepath.Join(f.Table.Dir(dir), f.File.Name())] = true
	}
	prune := func(folder string) error {
		return removeAllBut(fsys, folder, func(name string) bool { return wanted[filepath.Join(folder, name)] })
	}
	for id := range r.tables {
		wanted[id.Dir(dir)] = true
		if err := errors.Join(disk.MkdirAll(fsys, id.Dir(dir)), prune(id.Dir(dir))); err != nil {
			return err
		}
	}
	if err := prune(dataDir(dir)); err != nil {
		return err
	}
	if err := fetch(files); err != nil {
		return err
	}
	for id := range r.tables {
		if err := fsys.SyncDir(id.Dir(dir)); err != nil {
			return err
		}
	}
	return nil
}
