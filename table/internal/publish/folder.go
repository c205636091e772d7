package publish

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/spec"
)

// folder holds a table's Iceberg metadata.
type folder struct {
	fs    disk.FS
	table string // the table's own folder, which has this one in it
}

func folderOf(eng *engine.Engine, id manifest.TableID) folder { return folder{eng.FS, id.Dir(eng.Dir)} }

func (f folder) path(name string) string { return filepath.Join(f.table, spec.Folder, name) }

func (f folder) write(name string, data []byte) error {
	return disk.WriteFile(f.fs, f.path(name), data)
}

func (f folder) sync() error { return f.fs.SyncDir(f.path("")) }

// location returns how Iceberg names a folder. Its readers take the text of a file URI as it is, with no
// unescaping, but end it at a query or a fragment.
func location(dir string) string {
	if strings.ContainsAny(dir, "?#") {
		return dir
	}
	return "file://" + dir
}

// moved reports whether the paths in what was published lead elsewhere, as they do in a copy of a lake.
func (f folder) moved(s *state) bool {
	if s.Dir == f.table {
		return false
	}
	there, err := f.fs.Stat(s.Dir)
	if err != nil {
		return true
	}
	here, err := f.fs.Stat(f.table)
	return err != nil || !os.SameFile(here, there)
}

// check returns fault.ErrCorrupt unless a file has the given checksum.
func (f folder) check(name string, sum uint64) error {
	data, err := disk.ReadFile(f.fs, f.path(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && xxhash.Sum64(data) != sum {
		return f.damaged(name)
	}
	return err
}

// checkManifests checks the newest snapshot's manifests, and their list.
func (f folder) checkManifests(s *state) error {
	for _, l := range s.Manifests {
		if err := f.check(l.Manifest.Name, l.Sum); err != nil {
			return err
		}
	}
	return f.check(s.newest().ListName(), s.ListSum)
}

// lost reports whether the newest snapshot's manifests are damaged or missing.
func (f folder) lost(s *state) (bool, error) {
	err := f.checkManifests(s)
	if errors.Is(err, fault.ErrCorrupt) {
		return true, nil
	}
	return false, err
}

func (f folder) damaged(name string) error {
	return fault.Corruptf("%s is damaged or missing; publish the table again", f.path(name))
}

// shows reports whether the hint names the state's newest version.
func (f folder) shows(s *state) bool {
	hint, err := disk.ReadFile(f.fs, f.path(spec.HintName))
	return err == nil && string(hint) == s.version().hint()
}

// show makes readers find a state that the timeline has, and removes what it does not need.
func (f folder) show(t *manifest.Table, s *state) error {
	for _, next := range []struct {
		name string
		data []byte
	}{{s.version().Spec.Name(), s.metadata(t)}, {spec.HintName, []byte(s.version().hint())}} {
		if err := f.write(next.name, next.data); err != nil {
			return err
		}
		if err := f.sync(); err != nil {
			return err
		}
	}
	return f.sweep(s)
}

func (f folder) sweep(s *state) error {
	needed := map[string]bool{}
	for _, v := range s.Versions {
		needed[v.Spec.Name()] = true
	}
	for _, l := range s.Manifests {
		needed[l.Manifest.Name] = true
	}
	for _, snapshot := range s.Snapshots {
		needed[snapshot.Spec.ListName()] = true
		for _, name := range snapshot.LastManifests {
			needed[name] = true
		}
	}
	names, err := f.fs.List(f.path(""))
	if err != nil {
		return err
	}
	for _, name := range names {
		if !needed[name] && slices.Contains([]string{".avro", ".json", ".tmp"}, filepath.Ext(name)) {
			if err := f.fs.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
