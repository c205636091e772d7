package publish

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
)

// combineFrom is how many increments a file group gets before any are combined.
const combineFrom = 4

// baseFingerprint changes when a file group's published increments can no longer be built on: at an overwrite or a
// fold, which replace the blocks that they refer to. Merging log blocks leaves it alone. Without a key it also
// changes when a Parquet file is merged into a log, since nothing else would tell those rows from the ones that were
// copied, and at a delete.
func baseFingerprint(t *manifest.Table, g manifest.FileGroup, commit int64) uint64 {
	text := binary.AppendVarint(nil, g.Blocks[0].First)
	if t.LastRemoval > 0 {
		text = binary.AppendVarint(text, t.LastRemoval)
	}
	for i := range g.Blocks {
		b := &g.Blocks[i]
		if b.Folded || t.Index == manifest.NoIndex && b.File.Kind == manifest.Parquet && b.First <= commit {
			text = binary.AppendUvarint(binary.AppendUvarint(text, b.File.ID.Session), b.File.ID.N)
		}
	}
	return xxhash.Sum64(text)
}

// groupToPublish is a file group of the table, with those of its published increments that are still valid.
type groupToPublish struct {
	partition  string
	files      manifest.FileGroup
	increments []increment
}

// compareWithPublished pairs a table's file groups with their published increments. It also reports whether those are
// current, with nothing to add or to remove.
func compareWithPublished(t *manifest.Table, published []fileGroup) (groups []groupToPublish, current bool) {
	type name struct {
		partition string
		bucket    manifest.Bucket
	}
	byName := make(map[name]*fileGroup, len(published))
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
			p := groupToPublish{partition: partition, files: files}
			if g := byName[name{partition, files.Bucket}]; g != nil && g.BaseFingerprint == baseFingerprint(t, files, lastCommit(g.Increments)) {
				p.increments = g.Increments
			}
			groups, current = append(groups, p), current && p.current()
		}
	}
	return groups, current && len(groups) == len(published)
}

// lastCommit returns the newest commit that some increments cover, or -1.
func lastCommit(increments []increment) int64 {
	if len(increments) == 0 {
		return -1
	}
	return increments[len(increments)-1].Commit
}

func (p groupToPublish) current() bool {
	return !slices.ContainsFunc(p.files.Blocks, func(b manifest.Block) bool { return b.Last > lastCommit(p.increments) })
}

// rowsAfter counts the stored rows that an increment after the given commit is made from.
func (p groupToPublish) rowsAfter(t *manifest.Table, after int64) (rows int) {
	for i := range p.files.Blocks {
		if b := &p.files.Blocks[i]; b.Last > after && (t.Index != manifest.NoIndex || b.File.Kind != manifest.Parquet) {
			rows += b.Rows
		}
	}
	return rows
}

// tiny reports whether writing an increment again costs no more than a file of position deletes for it would.
func (l increment) tiny() bool {
	const mostRows, mostBytes = 16, 32 << 10
	var rows int
	var bytes int64
	for _, f := range l.Files {
		rows, bytes = rows+f.Rows, bytes+f.Ref.Size
	}
	return rows <= mostRows && bytes <= mostBytes
}

// incrementsToKeep returns the increments to build the next one on. Each that stays was made from over twice as many
// rows as what follows it, so a file group has few, and a row is copied only a logarithmic number of times.
func (p groupToPublish) incrementsToKeep(t *manifest.Table) []increment {
	increments := p.increments
	if n := len(increments); n > 0 && t.Index != manifest.NoIndex && increments[n-1].tiny() {
		increments = increments[:n-1]
	}
	for len(p.increments) >= combineFrom && len(increments) > 0 && increments[len(increments)-1].SourceRows <= 2*p.rowsAfter(t, lastCommit(increments)) {
		increments = increments[:len(increments)-1]
	}
	return slices.Clip(increments)
}

// writeGroup brings a file group's increments up to the snapshot's commit.
func (w *snapshotWriter) writeGroup(ctx context.Context, p groupToPublish) (fileGroup, error) {
	misread, err := w.anyMisread(p.increments)
	if err != nil {
		return fileGroup{}, err
	}
	if misread {
		p.increments = nil
	}
	t := w.pin.Table
	g := fileGroup{Partition: []byte(p.partition), Bucket: p.files.Bucket, Increments: p.increments}
	if !p.current() {
		earlier := p.incrementsToKeep(t)
		files, err := w.writeIncrement(ctx, p.files, earlier)
		if err != nil {
			return g, err
		}
		g.Increments = append(earlier, increment{Commit: t.Commit, SourceRows: p.rowsAfter(t, lastCommit(earlier)), Files: files})
	}
	g.BaseFingerprint = baseFingerprint(t, p.files, lastCommit(g.Increments))
	return g, nil
}

// writeIncrement writes the increment that follows some others, and returns all of its files.
func (w *snapshotWriter) writeIncrement(ctx context.Context, blocks manifest.FileGroup, earlier []increment) ([]file, error) {
	e := scan.Export{After: lastCommit(earlier), Readable: w.readable}
	skipped := map[manifest.FileID][]file{}
	for _, f := range filesOf([]fileGroup{{Increments: earlier}}) {
		if f.Content == positionDeletes {
			skipped[f.Target] = append(skipped[f.Target], *f)
		} else {
			e.Earlier = append(e.Earlier, manifest.Block{File: f.Ref, Rows: f.Rows, Bytes: f.Ref.Size, Bucket: blocks.Bucket, Unique: true})
		}
	}
	var done scan.Exported
	files, err := w.writeCopies(func(to func(*scan.Rows) error) (err error) {
		e.Copy = to
		done, err = w.eng.Reader.Export(ctx, w.pin.Snapshot, blocks, e)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range done.Kept {
		b := &done.Kept[i].Block
		f, err := w.fileOrSubstitute(ctx, *b)
		if err != nil {
			return nil, err
		}
		files, b.File = append(files, f), f.Ref
	}
	for _, m := range slices.Concat(done.Kept, done.Replaced) {
		if files, err = w.writeDeletes(files, m, skipped[m.Block.File.ID]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// readable reports whether a block is all of a Parquet file, and of one partition.
func (w *snapshotWriter) readable(b *manifest.Block) (bool, error) {
	if b.File.Kind != manifest.Parquet || w.schema.RowsMove() && b.Partition == "" {
		return false, nil
	}
	f, err := w.eng.Store.Open(w.pin.Table.ID, b.File)
	return err == nil && b.Rows == f.Rows(), err
}
