package table

import (
	"github.com/tarnlake/tarn/compaction"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/internal/views"
)

// jobs returns the maintenance that sits above package compaction, so that any program that opens a lake runs it.
func jobs(eng *engine.Engine) []compaction.Job {
	return []compaction.Job{views.Job(eng), publish.NewJob(eng)}
}
