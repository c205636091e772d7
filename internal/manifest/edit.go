package manifest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// Edit is the step from one version of a table to the next. Its fields apply in the order they stand.
type Edit struct {
	Version int64 `cbor:"Version"` // the one that it makes

	Name string `cbor:"Name,omitzero"` // a new one. Such an edit is never stored: the state that it makes is

	Features []Feature        `cbor:"Features,omitzero"` // those that are new to the table
	Settings *schema.Settings `cbor:"Settings,omitzero"`
	Buckets  int              `cbor:"Buckets,omitzero"`

	Commit     *Commit        `cbor:"Commit,omitzero"`
	Schema     *schema.Schema `cbor:"Schema,omitzero"`     // needs Commit
	Removals   []Removal      `cbor:"Removals,omitzero"`   // needs Commit
	Conversion *Conversion    `cbor:"Conversion,omitzero"` // needs Commit
	Parts      []Part         `cbor:"Parts,omitzero"`      // needs Commit

	Captures map[string][]byte `cbor:"Captures,omitzero"` // entries to set

	Rewrites []Rewrite `cbor:"Rewrites,omitzero"`

	Stream *StreamEdit `cbor:"Stream,omitzero"`
	// A nil value in these removes the name.
	Consumers map[string]*Consumer `cbor:"Consumers,omitzero"`
	Tags      map[string]*Tag      `cbor:"Tags,omitzero"`

	ViewPosition *int64       `cbor:"ViewPosition,omitzero"`
	Publication  *Publication `cbor:"Publication,omitzero"`
	Failure      *Failure     `cbor:"Failure,omitzero"` // one with no message clears it

	Oldest  int64 `cbor:"Oldest,omitzero"`
	Cleaned int64 `cbor:"Cleaned,omitzero"` // the bytes of the retired blocks that were forgotten

	// Forget removes the partitions that have no blocks. Such an edit is never stored, and neither are those before it.
	Forget   bool          `cbor:"Forget,omitzero"`
	Finished FinishedErase `cbor:"Finished,omitzero"` // needs Forget
}

// FinishedErase says that no file is left with the rows that a commit has erased.
type FinishedErase struct {
	Commit  int64 `cbor:"Commit,omitzero"`
	Earlier int64 `cbor:"Earlier,omitzero"` // the table's LastErase, were it not for that commit
}

// StreamEdit changes one stream, making it if there is none.
type StreamEdit struct {
	Name     string          `cbor:"Name"`
	Open     bool            `cbor:"Open,omitzero"`
	Claim    schema.GroupSet `cbor:"Claim,omitzero"`
	Progress *Progress       `cbor:"Progress,omitzero"`
	Remove   *int64          `cbor:"Remove,omitzero"` // a prepared epoch: committed by this edit, or else given up
	Prepare  *Prepared       `cbor:"Prepare,omitzero"`
	Drop     bool            `cbor:"Drop,omitzero"`
}

// Retired is a block that an edit took out of a table. With an Until of 0 it serves no commit, and only readers
// of earlier versions may need its files.
type Retired struct {
	Partition string `cbor:"Partition"`
	Block     Block  `cbor:"Block"`
}

// applier is a table in the course of an edit.
type applier struct {
	*Table
	retired []Retired
}

// Apply returns the version of t that follows an edit, and the blocks that the edit retired. It is the only
// way in which a table changes. As with Next, of the versions made from one t only the last may be kept.
func Apply(t *Table, e *Edit) (*Table, []Retired, error) {
	a := applier{Table: t.Next()}
	if e.Version != a.Version {
		return nil, nil, fault.Corruptf("table %q: edit %d does not follow version %d", t.Name, e.Version, t.Version)
	}
	if err := checkFeatures(t.Name, e.Features); err != nil {
		return nil, nil, err
	}
	a.Name = cmp.Or(e.Name, a.Name)
	a.Features = append(slices.Clip(a.Features), e.Features...)
	if e.Settings != nil {
		a.Settings = *e.Settings
	}
	if e.Buckets > 0 && e.Buckets <= limit.Buckets {
		a.Buckets = e.Buckets
	}
	if e.Commit != nil {
		if err := a.commit(e); err != nil {
			return nil, nil, err
		}
	}
	a.capture(e)
	if err := a.rewrites(e.Rewrites); err != nil {
		return nil, nil, err
	}
	if e.Stream != nil {
		a.stream(e.Stream, e.Commit)
	}
	a.Consumers, a.Tags = edited(a.Consumers, e.Consumers), edited(a.Tags, e.Tags)
	if e.ViewPosition != nil && a.View != nil {
		view := *a.View
		view.Position, a.View = *e.ViewPosition, &view
	}
	if e.Publication != nil {
		a.publish(e.Publication)
	}
	if e.Failure != nil {
		a.Failure = e.Failure
		if e.Failure.Message == "" {
			a.Failure = nil
		}
	}
	a.Oldest = max(a.Oldest, e.Oldest)
	a.HistoryBytes -= e.Cleaned
	if e.Forget {
		a.dropEmptyPartitions()
	}
	if e.Finished.Commit == a.LastErase {
		a.LastErase = e.Finished.Earlier
	}
	return a.Table, a.retired, nil
}

func (a *applier) dropEmptyPartitions() {
	var empty []string
	for partition, fileGroups := range a.Partitions() {
		if partition != "" && !slices.ContainsFunc(fileGroups, func(g FileGroup) bool { return len(g.Blocks) > 0 }) {
			empty = append(empty, partition)
		}
	}
	for _, partition := range empty {
		a.SetGroups(partition, nil)
	}
}

func (a *applier) capture(e *Edit) {
	if e.Commit != nil && e.Commit.Overwrite != nil && e.Commit.Overwrite.Filter == "" {
		a.Captures = nil
	}
	if len(e.Captures) > 0 {
		next := make(map[string][]byte, len(a.Captures)+len(e.Captures))
		maps.Copy(next, a.Captures)
		maps.Copy(next, e.Captures)
		a.Captures = next
	}
}

func (a *applier) rewrites(rewrites []Rewrite) error {
	copies := map[string][]FileGroup{}
	for i := range rewrites {
		r := &rewrites[i]
		groups, ok := copies[r.Partition]
		if !ok {
			groups = slices.Clone(a.Groups(r.Partition))
		}
		if copies[r.Partition], ok = a.rewrite(r, groups); !ok {
			return fault.Conflictf("table %q: a file group is not as its rewrite expects", a.Name)
		}
	}
	for partition, groups := range copies {
		a.SetGroups(partition, groups)
	}
	return nil
}

func (a *applier) stream(e *StreamEdit, c *Commit) {
	s := a.Streams[e.Name]
	if e.Open {
		s.Fence = a.Version
	}
	s.Claims |= e.Claim
	a.claimed |= e.Claim
	if e.Progress != nil {
		s = s.advanced(*e.Progress)
	}
	if c != nil {
		s.Commit, s.Time = c.Number, c.Time
	}
	var kept []Prepared
	for _, p := range s.Prepared {
		if !e.Drop && (e.Remove == nil || *e.Remove != *p.Epoch) {
			kept = append(kept, p)
		} else if c == nil {
			a.releaseParts(p.Parts)
		}
	}
	if e.Prepare != nil && e.Prepare.Epoch != nil {
		at := 0
		for at < len(kept) && *kept[at].Epoch < *e.Prepare.Epoch {
			at++
		}
		kept = slices.Insert(kept, at, *e.Prepare)
	}
	s.Prepared = kept
	next := &s
	if e.Drop {
		next = nil
		a.claimed &^= s.Claims
	}
	a.Streams = edited(a.Streams, map[string]*Stream{e.Name: next})
}

func (a *applier) publish(p *Publication) {
	if a.Publication != nil {
		kept := make(map[FileID]bool, len(p.Files))
		for _, f := range p.Files {
			kept[f.ID] = true
		}
		for _, f := range a.Publication.Files {
			if !kept[f.ID] {
				a.release(f)
			}
		}
	}
	a.Publication = p
}

func (a *applier) retire(partition string, b Block, until int64) {
	b.Until = until
	a.retired = append(a.retired, Retired{partition, b})
	a.HistoryBytes += b.Bytes
	a.LastRetired = max(a.LastRetired, until)
}

// release hands the cleaner a file that served no commit.
func (a *applier) release(f File) { a.retire("", Block{File: f}, 0) }

func (a *applier) releaseParts(parts []Part) {
	for _, part := range parts {
		for _, b := range part.Blocks {
			a.retire(part.Partition, b, 0)
		}
	}
}

// count adds some groups to the table's totals, or with a sign of -1 takes them out.
func (t *Table) count(groups []FileGroup, sign int) {
	for _, g := range groups {
		for i := range g.Blocks {
			t.countBlock(&g.Blocks[i], sign)
		}
	}
}

func (t *Table) countBlock(b *Block, sign int) {
	t.Blocks += sign
	t.LiveBytes += int64(sign) * b.Bytes
	if b.File.Kind == Inline {
		t.InlineBytes += int64(sign) * b.Bytes
	}
}

// edited returns a copy of m with some names set or removed, or m itself if there are none.
func edited[V any](m map[string]V, edits map[string]*V) map[string]V {
	if len(edits) == 0 {
		return m
	}
	next := maps.Clone(m)
	if next == nil {
		next = map[string]V{}
	}
	for name, value := range edits {
		if value == nil {
			delete(next, name)
		} else {
			next[name] = *value
		}
	}
	return next
}
