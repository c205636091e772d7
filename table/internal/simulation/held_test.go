package simulation

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// checkNothingIsHeld finds leaked memory, reservations and pins by what they would keep. It drops every table.
func checkNothingIsHeld(ctx context.Context, m *machine) error {
	if err := m.open(); err != nil {
		return err
	}
	eng := (*handle.Lake)(m.lake).Engine()
	all := eng.Writers.Share()
	all.Hold(eng.Writers.Total())
	over := all.Over()
	all.Hold(0)
	if over {
		return errors.New("a writer still holds memory")
	}

	// A reservation covers every later file id too.
	tables, err := eng.Log.Tables(ctx)
	if err != nil {
		return err
	}
	reservation := eng.Log.Reserve()
	bait := eng.Store.Path(tables[0].ID, manifest.File{ID: reservation.NewFile(), Kind: manifest.Log})
	reservation.Release()
	if err := errors.Join(disk.MkdirAll(m.disk, filepath.Dir(bait)), disk.WriteFile(m.disk, bait, nil)); err != nil {
		return err
	}
	if _, _, err := eng.Log.Sweep(ctx, 0); err != nil {
		return err
	} else if slices.Contains(m.disk.Files(), bait) {
		return errors.New("file ids are still reserved")
	}

	for _, t := range slices.Backward(tables) { // the view first
		if err := m.lake.Drop(ctx, t.Name); err != nil {
			return err
		}
	}
	for _, path := range m.disk.Files() {
		if strings.HasPrefix(path, filepath.Join(lakeDir, "data")) {
			return fmt.Errorf("a pin still keeps %s", path)
		}
	}
	return nil
}
