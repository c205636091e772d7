package table

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

// Backup copies the lake as it is at one moment into dir, while writers and maintenance go on. The copy is a lake
// of its own, with the history, tags, streams, consumers and views; only Iceberg tables must be published again.
// It is durable when Backup returns, and one that fails or is cut off cannot be opened.
//
// A folder that is not empty is ErrExists, and a URL is ErrInvalid. Checksums are checked on the way, and damage is ErrCorrupt.
func (l *Lake) Backup(ctx context.Context, dir string) error {
	if dir == "" {
		return fault.Invalidf("the backup's folder is not named")
	}
	if err := disk.RefuseURL("the backup", dir); err != nil {
		return err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	return l.eng().Do(ctx, func(ctx context.Context) error {
		if err := l.eng().Log.Backup(ctx, dir, l.eng().Store.CheckSums); err != nil {
			return fmt.Errorf("no backup was made: %w", err)
		}
		return nil
	})
}
