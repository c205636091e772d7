// Package inside gives table's subpackages and tests the engine behind the public types, so that those need
// export nothing for them.
package inside

import (
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Open is table.Open with the engine's own options, such as another file system or clock.
func Open(dir string, o engine.Options) (*table.Lake, error) {
	lake, err := engine.Bridge.Open(dir, o)
	return lake.(*table.Lake), err
}

// Lake returns a lake's engine.
func Lake(l *table.Lake) *engine.Engine { return engine.Bridge.Lake(l) }

// Table returns a table's engine and id.
func Table(t *table.Table) (*engine.Engine, manifest.TableID) { return engine.Bridge.Table(t) }

// Snapshot returns a snapshot's engine and files, which stay until the snapshot is closed.
func Snapshot(s *table.Snapshot) (*engine.Engine, manifest.Snapshot) {
	return engine.Bridge.Snapshot(s)
}
