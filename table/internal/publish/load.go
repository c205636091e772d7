package publish

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Metadata is a table's newest metadata file.
type Metadata struct {
	Location string // as a URI
	JSON     []byte
}

// Load returns the newest metadata file that a table has in full. If readers could not use it, or there is none,
// the error is fault.NotFound, and says what to do.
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
	case f.moved(s):
		return Metadata{}, fault.NotFoundf("table %q was published from %s, and is now in %s; publish it again", t.Name, s.Dir, f.table)
	}
	// The timeline is a step ahead of the files while a publish runs, and after one was cut off.
	for i := len(s.Versions) - 1; i >= 0 && s.Versions[i].Sequence >= s.Snapshots[0].Spec.Sequence; i-- {
		v := s.Versions[i].Spec
		if data, err := disk.ReadFile(f.fs, f.path(v.Name())); !errors.Is(err, fs.ErrNotExist) {
			return Metadata{v.Path(location(s.Dir)), data}, err
		}
	}
	return Metadata{}, fault.NotFoundf("table %q has no Iceberg metadata in %s; publish it again", t.Name, f.path(""))
}
