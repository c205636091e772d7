package publish

import (
	"sync"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
	"github.com/tarnlake/tarn/txnlog"
)

// fileWriter writes Parquet files in a table's folder, and describes files for manifests. It owns the files that it has made.
type fileWriter struct {
	eng      *engine.Engine
	table    manifest.TableID
	schema   icebergmeta.Schema
	pathOf   func(manifest.FileID) string // where readers find a Parquet file
	reserved txnlog.Reservation

	mu   sync.Mutex
	made []string // paths
}

func newFileWriter(eng *engine.Engine, table manifest.TableID, s icebergmeta.Schema, pathOf func(manifest.FileID) string) *fileWriter {
	return &fileWriter{eng: eng, table: table, schema: s, pathOf: pathOf, reserved: eng.Log.Reserve()}
}

func (w *fileWriter) own(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.made = append(w.made, path)
}

// close removes the files that the timeline has not taken. Any that it cannot remove are swept later.
func (w *fileWriter) close() {
	for _, path := range w.made {
		_ = w.eng.FS.Remove(path)
	}
	w.reserved.Release()
}
