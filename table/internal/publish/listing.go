package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/publish/spec"
)

// manifestFiles is the most files in one manifest, and so the most entries that one changed file has rewritten.
const manifestFiles = 256

// placed is a file with its partition.
type placed struct {
	*file
	partition string
}

// list returns the manifests for some groups: those of the old ones that still hold, and new ones for the rest.
func (d *draft) list(ctx context.Context, groups []group, old []listing) ([]listing, error) {
	var all []listing
	for r := range roles {
		var files []placed
		for g, f := range filesOf(groups) {
			if f.Role == r {
				files = append(files, placed{f, string(g.Partition)})
			}
		}
		kept, rest := reuse(slices.DeleteFunc(slices.Clone(old), func(l listing) bool { return l.Role != r }), files)
		all = append(all, kept...)
		for some := range slices.Chunk(rest, manifestFiles) {
			l, err := d.writeManifest(ctx, fmt.Sprintf("%d-m%d.avro", d.origin.Snapshot, len(all)), r, some)
			if err != nil {
				return nil, err
			}
			all = append(all, l)
		}
	}
	return all, nil
}

// reuse returns the manifests that can stay, and the files that they lack. A manifest goes if one of its files
// has gone, or if it is not much larger than a new one that has room for it.
func reuse(old []listing, files []placed) (kept []listing, rest []placed) {
	listed := make(map[manifest.FileID]bool, len(files))
	for _, f := range files {
		listed[f.Ref.ID] = false
	}
	kept = slices.DeleteFunc(old, func(l listing) bool {
		return slices.ContainsFunc(l.Files, func(id manifest.FileID) bool { _, wanted := listed[id]; return !wanted })
	})
	unlisted := len(files)
	for _, l := range kept {
		unlisted -= len(l.Files)
	}
	slices.SortStableFunc(kept, func(a, b listing) int { return cmp.Compare(len(b.Files), len(a.Files)) })
	for len(kept) > 0 {
		smallest := len(kept[len(kept)-1].Files)
		if smallest > 2*unlisted || smallest > manifestFiles/2 {
			break
		}
		kept, unlisted = kept[:len(kept)-1], unlisted+smallest
	}
	for _, l := range kept {
		for _, id := range l.Files {
			listed[id] = true
		}
	}
	return kept, slices.DeleteFunc(files, func(f placed) bool { return listed[f.Ref.ID] })
}

func (d *draft) writeManifest(ctx context.Context, name string, r role, files []placed) (l listing, err error) {
	entries := make([]spec.Entry, len(files))
	for i, f := range files {
		if err := ctx.Err(); err != nil {
			return l, err
		}
		if entries[i], err = d.entry(f); err != nil {
			return l, err
		}
		l.Files = append(l.Files, f.Ref.ID)
	}
	var data []byte
	if data, l.Manifest, err = spec.EncodeManifest(d.schema, d.origin, r.content(), entries); err != nil {
		return l, err
	}
	l.Role, l.Manifest.Name, l.Sum = r, name, xxhash.Sum64(data)
	return l, d.write(name, data)
}

// entry describes a file under the draft's schema, whichever it was written under.
func (d *draft) entry(f placed) (spec.Entry, error) {
	e := spec.Entry{Added: f.Added, Path: d.pathOf(f.Ref.ID), Rows: int64(f.Rows), Size: f.Ref.Size}
	var ok bool
	if e.Partition, ok = index.DecodePartition(d.schema.Schema, f.partition); !ok {
		return e, fault.Corruptf("the name of partition %q is malformed", f.partition)
	}
	if f.Role == deletes {
		// Readers find the file that it is for by these bounds, so they are not cut short.
		path := column.AppendOrderedBytes(nil, []byte(d.pathOf(f.Target)))
		e.Metrics = append(e.Metrics, spec.NewMetric(pathColumn.ID, pathColumn.Type, column.Stats{Rows: f.Rows, Min: path, Max: path}))
		return e, nil
	}
	stored, err := d.eng.Store.Open(d.pin.Table.ID, f.Ref)
	if err != nil {
		return e, err
	}
	for _, id := range d.schema.Visible() {
		stats, err := stored.Stats(id, 0, f.Rows)
		if err != nil {
			return e, err
		}
		e.Metrics = append(e.Metrics, spec.NewMetric(id, d.schema.ByID(id).Type, stats))
	}
	return e, nil
}
