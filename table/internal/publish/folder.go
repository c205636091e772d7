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
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// metadataFolder is the folder of a table's Iceberg metadata.
type metadataFolder struct {
	fs    disk.FS
	table string // the table's own folder, which has this one in it
}

func folderOf(eng *engine.Engine, id manifest.TableID) metadataFolder {
	return metadataFolder{eng.FS, id.Dir(eng.Dir)}
}

func (f metadataFolder) path(name string) string {
	return filepath.Join(f.table, icebergmeta.Folder, name)
}

func (f metadataFolder) writeDurably(name string, data []byte) error {
	if err := disk.WriteFile(f.fs, f.path(name), data); err != nil {
		return err
	}
	return f.sync()
}

func (f metadataFolder) sync() error { return f.fs.SyncDir(f.path("")) }

// location returns how Iceberg names a folder. Its readers take the text of a file URI as it is, with no
// unescaping, but end it at a query or a fragment.
func location(dir string) string {
	if strings.ContainsAny(dir, "?#") {
		return dir
	}
	return "file://" + dir
}

// moved reports whether the paths in what was published lead elsewhere, as they do in a copy of a lake or a recovered one.
func (f metadataFolder) moved(s *state) bool {
	if s.Recoveries > 0 || s.Dir == f.table {
		return s.Recoveries > 0
	}
	there, err := f.fs.Stat(s.Dir)
	if err != nil {
		return true
	}
	here, err := f.fs.Stat(f.table)
	return err != nil || !os.SameFile(here, there)
}

// check returns fault.ErrCorrupt unless a file has the given checksum.
func (f metadataFolder) check(name string, sum uint64) error {
	data, err := disk.ReadFile(f.fs, f.path(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && xxhash.Sum64(data) != sum {
		return f.damaged(name)
	}
	return err
}

// checkManifests checks the newest snapshot's manifests, and their list.
func (f metadataFolder) checkManifests(s *state) error {
	for _, l := range s.Manifests {
		if err := f.check(l.Manifest.Name, l.Sum); err != nil {
			return err
		}
	}
	return f.check(s.newest().ListName(), s.ListSum)
}

// manifestsLost reports whether the newest snapshot's manifests are damaged or missing.
func (f metadataFolder) manifestsLost(s *state) (bool, error) {
	err := f.checkManifests(s)
	if errors.Is(err, fault.ErrCorrupt) {
		return true, nil
	}
	return false, err
}

func (f metadataFolder) damaged(name string) error {
	return fault.Corruptf("%s is damaged or missing; publish the table again", f.path(name))
}

// hintIsCurrent reports whether the version hint names the state's newest version.
func (f metadataFolder) hintIsCurrent(s *state) bool {
	hint, err := disk.ReadFile(f.fs, f.path(icebergmeta.HintName))
	return err == nil && string(hint) == s.version().hint()
}

// writeMetadata makes a state that the timeline has visible to readers, and removes the files that it does not need.
func (f metadataFolder) writeMetadata(t *manifest.Table, s *state) error {
	if err := f.writeDurably(s.version().Spec.Name(), s.metadata(t)); err != nil {
		return err
	}
	if err := f.writeDurably(icebergmeta.HintName, []byte(s.version().hint())); err != nil {
		return err
	}
	return f.removeUnneeded(s)
}

func (f metadataFolder) removeUnneeded(s *state) error {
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
