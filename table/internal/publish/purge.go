package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Purge leaves a published table one snapshot, of its newest files, and no metadata of any other. It leaves the other data files to
// the cleaner, and reports whether the table is published.
func Purge(ctx context.Context, eng *engine.Engine, id manifest.TableID) (published bool, err error) {
	err = withPublisher(ctx, eng, id, tablelock.WhileRunning, func(p *publisher) error {
		if published = p.state.published(); published {
			if err := p.keepOnlyNewest(ctx); err != nil {
				return fmt.Errorf("cannot publish table %q: %w", p.pin.Table.Name, err)
			}
		}
		// A publish that was cut off may have left manifests, even if it was the first.
		err := p.folder.removeUnneeded(p.state)
		if err == nil {
			return p.folder.sync()
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return published, err
}

func (p *publisher) keepOnlyNewest(ctx context.Context) error {
	if _, err := p.publish(ctx, runtime.GOMAXPROCS(0), false); err != nil {
		return err
	}
	s := p.state
	if len(s.Snapshots) == 1 {
		return nil
	}
	s.Snapshots = s.Snapshots[len(s.Snapshots)-1:]
	s.addVersion(p.pin.Table, p.eng.Now())
	if err := p.storeState(ctx); err != nil {
		return err
	}
	return p.folder.writeMetadata(p.pin.Table, s)
}
