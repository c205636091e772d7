package engine

import "github.com/tarnlake/tarn/internal/manifest"

// Bridge lets package inside reach what package table does not export. Package table sets it once, as it is
// initialised. Each any is the pointer to table's type of that name, which this package cannot import.
var Bridge struct {
	Open     func(dir string, o Options) (lake any, err error)
	Lake     func(lake any) *Engine
	Table    func(table any) (*Engine, manifest.TableID)
	Snapshot func(snapshot any) (*Engine, manifest.Snapshot)
}
