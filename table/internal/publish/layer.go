package publish

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
)

// freeLayers is how many layers a group gets before any are combined.
const freeLayers = 4

// anchor changes when a group's blocks stop being its rows as of a commit, with later changes on top: at an
// overwrite or a fold. Merging log blocks leaves it alone. Without a key it also changes when a Parquet file
// is merged into a log, since nothing else would tell those rows from the ones that were copied.
func anchor(t *manifest.Table, g manifest.FileGroup, commit int64) uint64 {
	text := binary.AppendVarint(nil, g.Blocks[0].First)
	for i := range g.Blocks {
		b := &g.Blocks[i]
		if b.Folded || t.Index == manifest.NoIndex && b.File.Kind == manifest.Parquet && b.First <= commit {
			text = binary.AppendUvarint(binary.AppendUvarint(text, b.File.ID.Session), b.File.ID.N)
		}
	}
	return xxhash.Sum64(text)
}

// pending is a file group, with those of its published layers that still hold.
type pending struct {
	partition string
	files     manifest.FileGroup
	layers    []layer
}

// match returns the file groups of a table, and whether their layers are all that was published and all that is
// needed.
func match(t *manifest.Table, published []group) (groups []pending, current bool) {
	type name struct {
		partition string
		bucket    manifest.Bucket
	}
	byName := make(map[name]*group, len(published))
	for i := range published {
		g := &published[i]
		byName[name{string(g.Partition), g.Bucket}] = g
	}
	current = true
	for partition, all := range t.Partitions() {
		for _, files := range all {
			if len(files.Blocks) == 0 {
				continue
			}
			p := pending{partition: partition, files: files}
			if g := byName[name{partition, files.Bucket}]; g != nil && g.Anchor == anchor(t, files, top(g.Layers)) {
				p.layers = g.Layers
			}
			groups, current = append(groups, p), current && p.current()
		}
	}
	return groups, current && len(groups) == len(published)
}

// top returns the commit that some layers reach.
func top(layers []layer) int64 {
	if len(layers) == 0 {
		return -1
	}
	return layers[len(layers)-1].Commit
}

func (p pending) current() bool {
	return !slices.ContainsFunc(p.files.Blocks, func(b manifest.Block) bool { return b.Last > top(p.layers) })
}

// weigh counts the stored rows that a layer above a commit is made from.
func (p pending) weigh(t *manifest.Table, after int64) (rows int) {
	for i := range p.files.Blocks {
		if b := &p.files.Blocks[i]; b.Last > after && (t.Index != manifest.NoIndex || b.File.Kind != manifest.Parquet) {
			rows += b.Rows
		}
	}
	return rows
}

// foundation returns the layers to build the next one on. Each that stays is over twice as heavy as what
// follows it, so a group has few layers, and a row is copied only a logarithmic number of times.
func (p pending) foundation(t *manifest.Table) []layer {
	layers := p.layers
	for len(p.layers) >= freeLayers && len(layers) > 0 && layers[len(layers)-1].Weight <= 2*p.weigh(t, top(layers)) {
		layers = layers[:len(layers)-1]
	}
	return slices.Clip(layers)
}

// stack returns a file group as it is published at the draft's commit.
func (d *draft) stack(ctx context.Context, p pending) (group, error) {
	if outdated, err := d.outdated(p.layers); err != nil {
		return group{}, err
	} else if outdated {
		p.layers = nil
	}
	t := d.pin.Table
	g := group{Partition: []byte(p.partition), Bucket: p.files.Bucket, Layers: p.layers}
	if !p.current() {
		below := p.foundation(t)
		files, err := d.export(ctx, p.files, below)
		if err != nil {
			return g, err
		}
		g.Layers = append(below, layer{Commit: t.Commit, Weight: p.weigh(t, top(below)), Files: files})
	}
	g.Anchor = anchor(t, p.files, top(g.Layers))
	return g, nil
}

// export writes the files of the layer that goes on top of some others, and returns all of its files.
func (d *draft) export(ctx context.Context, blocks manifest.FileGroup, below []layer) ([]file, error) {
	rows := d.newCopy()
	defer rows.abort()
	e := scan.Export{After: top(below), Readable: d.readable, Copy: rows.copy}
	skipped := map[manifest.FileID][]file{}
	for _, f := range filesOf([]group{{Layers: below}}) {
		if f.Role == deletes {
			skipped[f.Target] = append(skipped[f.Target], *f)
		} else {
			e.Earlier = append(e.Earlier, manifest.Block{File: f.Ref, Rows: f.Rows, Bytes: f.Ref.Size, Bucket: blocks.Bucket, Unique: true})
		}
	}
	done, err := d.eng.Reader.Export(ctx, d.pin.Snapshot, blocks, e)
	if err != nil {
		return nil, err
	}
	files, err := rows.finish(nil)
	if err != nil {
		return nil, err
	}
	for i := range done.Kept {
		b := &done.Kept[i].Block
		f, err := d.refer(ctx, *b)
		if err != nil {
			return nil, err
		}
		files, b.File = append(files, f), f.Ref
	}
	for _, m := range slices.Concat(done.Kept, done.Replaced) {
		if files, err = d.writeDeletes(files, m, skipped[m.Block.File.ID]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// readable reports whether a block is all of a Parquet file.
func (d *draft) readable(b *manifest.Block) (bool, error) {
	if b.File.Kind != manifest.Parquet {
		return false, nil
	}
	f, err := d.eng.Store.Open(d.pin.Table.ID, b.File)
	return err == nil && b.Rows == f.Rows(), err
}
