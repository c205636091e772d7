package table

import (
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
)

func init() {
	engine.Bridge.Open = func(dir string, o engine.Options) (any, error) { return open(dir, o) }
	engine.Bridge.Lake = func(lake any) *engine.Engine { return lake.(*Lake).eng }
	engine.Bridge.Table = func(table any) (*engine.Engine, manifest.TableID) {
		t := table.(*Table)
		return t.eng, t.id
	}
	engine.Bridge.Snapshot = func(snapshot any) (*engine.Engine, manifest.Snapshot) {
		s := snapshot.(*Snapshot)
		return s.table.eng, s.pin.Snapshot
	}
}
