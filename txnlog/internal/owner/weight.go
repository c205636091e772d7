package owner

import (
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// A weight is about how many blocks could be encoded or decoded in the same time as something else. Weights decide when a
// table's state is stored anew, and when another process is sent the state instead of edits.
const (
	bytesPerWeight = 1024 // of opaque data
	// copiesPerWeight is for the entries of a map, which an edit that changes one of them copies.
	copiesPerWeight = 32
)

// backlog weighs the edits since a table's state was stored against that state.
type backlog struct {
	edits        int
	besideBlocks int // of the state then. The edits that add to it are weighed too, so it is renewed before it is far off
}

func newBacklog(stored *manifest.Table) backlog {
	return backlog{besideBlocks: weightBesideBlocks(stored)}
}

// stateWeight returns about the weight of the table's newest state.
func (b backlog) stateWeight(t *manifest.Table) int { return t.Blocks + b.besideBlocks }

// weight returns that of an edit.
func weight(e *manifest.Edit) int {
	n := 2 + partsWeight(e.Parts) + schemaWeight(e.Schema) + publicationWeight(e.Publication) + capturesWeight(e.Captures)
	for _, r := range e.Removals {
		n += len(r.Inputs) + len(r.Kept) + len(r.Deleted)
	}
	for _, r := range e.Rewrites {
		n += len(r.Inputs) + len(r.Outputs)
	}
	if s := e.Stream; s != nil && s.Progress != nil {
		n += len(s.Progress.State) / bytesPerWeight
	} else if s != nil && s.Prepare != nil {
		n += preparedWeight(s.Prepare)
	}
	return n
}

// replayWeight returns the weight of an edit, with that of applying it to a table.
func replayWeight(t *manifest.Table, e *manifest.Edit) int {
	copied := min(len(e.Consumers), 1)*len(t.Consumers) + min(len(e.Tags), 1)*len(t.Tags) + min(len(e.Captures), 1)*len(t.Captures)
	if e.Stream != nil {
		copied += len(t.Streams)
	}
	return weight(e) + copied/copiesPerWeight
}

// weightBesideBlocks returns that of a table's state, less its Blocks. It takes time in step with the result.
func weightBesideBlocks(t *manifest.Table) int {
	n := len(t.Streams) + len(t.Consumers) + len(t.Tags) + publicationWeight(t.Publication) + capturesWeight(t.Captures)
	for _, s := range t.Schemas {
		n += schemaWeight(s)
	}
	for _, s := range t.Streams {
		n += len(s.State) / bytesPerWeight
		for i := range s.Prepared {
			n += preparedWeight(&s.Prepared[i])
		}
	}
	buckets := 0
	for _, fileGroups := range t.Partitions() {
		buckets += len(fileGroups)
	}
	return n + buckets/4
}

func partsWeight(parts []manifest.Part) (n int) {
	for _, part := range parts {
		n += len(part.Blocks)
	}
	return n
}

func preparedWeight(p *manifest.Prepared) int {
	return 1 + partsWeight(p.Parts) + len(p.State)/bytesPerWeight
}

func schemaWeight(s *schema.Schema) int {
	if s == nil {
		return 0
	}
	return len(s.Columns)
}

func publicationWeight(p *manifest.Publication) int {
	if p == nil {
		return 0
	}
	return len(p.State)/bytesPerWeight + len(p.Files)/2
}

func capturesWeight(captures map[string][]byte) (n int) {
	for _, value := range captures {
		n += 1 + len(value)/bytesPerWeight
	}
	return n
}
