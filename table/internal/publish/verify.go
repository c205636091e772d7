package publish

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// Verify checks the record of a table's publication, and the metadata of its newest snapshot. The data files are
// the caller's to check. Damage is fault.ErrCorrupt.
func Verify(ctx context.Context, eng *engine.Engine, t *manifest.Table) error {
	s, err := decodeState(t)
	if err != nil || !s.published() || eng.Replica != nil || s.Recoveries > 0 { // the metadata is in the writer's folder
		return err
	}
	if err = folderOf(eng, t.ID).verify(s); !errors.Is(err, fault.ErrCorrupt) {
		return err
	}
	// No pin keeps manifests, so a later publish may have removed them.
	switch now, failure := eng.Log.Head(ctx, t.ID); {
	case errors.Is(failure, fault.ErrNotFound):
		return nil
	case failure != nil:
		return failure
	case now.Publication == nil || !bytes.Equal(now.Publication.State, t.Publication.State):
		return nil
	}
	return err
}

// verify checks the newest snapshot's metadata. A publish that has yet to switch the hint is no damage.
func (f metadataFolder) verify(s *state) error {
	if err := f.checkManifests(s); err != nil {
		return err
	}
	// The hint may be behind, but the version that it names must be whole.
	hint, err := disk.ReadFile(f.fs, f.path(icebergmeta.HintName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, v := range s.Versions {
		if string(hint) == v.hint() {
			return f.check(v.Spec.Name(), v.Sum)
		}
	}
	return f.damaged(icebergmeta.HintName)
}
