package publish

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/spec"
)

// Metadata is a table's newest metadata file.
type Metadata struct {
	Location string // as a URI
	JSON     []byte
}

// Load returns a table's newest metadata file as the timeline has it, which is a moment before it is on disk.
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
	case f.moved(s):
		return Metadata{}, fault.NotFoundf("table %q was published from %s, and is now in %s; publish it again", t.Name, s.Dir, f.table)
	}
	if _, err := f.fs.Stat(f.path(spec.HintName)); errors.Is(err, fs.ErrNotExist) {
		return Metadata{}, fault.NotFoundf("table %q has no Iceberg metadata in %s; publish it again", t.Name, f.path(""))
	}
	return Metadata{s.version().Spec.Path(location(s.Dir)), s.metadata(t)}, nil
}
