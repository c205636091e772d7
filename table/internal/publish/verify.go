package publish

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Verify checks the record of a table's publication, and the manifests of its newest snapshot. The data files are
// the caller's to check. Damage is fault.Corrupt.
func Verify(ctx context.Context, eng *engine.Engine, t *manifest.Table) error {
	s, err := decodeState(t)
	if err != nil || !s.published() {
		return err
	}
	if err = folderOf(eng, t.ID).check(s); !errors.Is(err, fault.Corrupt) {
		return err
	}
	// No pin keeps manifests, so a later publish may have removed them.
	switch now, failure := eng.Log.Head(ctx, t.ID); {
	case errors.Is(failure, fault.NotFound):
		return nil
	case failure != nil:
		return failure
	case now.Publication == nil || !bytes.Equal(now.Publication.State, t.Publication.State):
		return nil
	}
	return err
}

// check looks for the newest snapshot's manifests, and their list.
func (f folder) check(s *state) error {
	if err := f.checkFile(s.newest().ListName(), func(size int64) bool { return size > 0 }); err != nil {
		return err
	}
	for _, l := range s.Manifests {
		if err := f.checkFile(l.Manifest.Name, func(size int64) bool { return size == l.Manifest.Size }); err != nil {
			return err
		}
	}
	return nil
}

func (f folder) checkFile(name string, fits func(size int64) bool) error {
	info, err := f.fs.Stat(f.path(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !fits(info.Size()) {
		return fault.Corruptf("%s is damaged or missing; remove the folder %s and publish the table again", f.path(name), f.path(""))
	}
	return err
}
