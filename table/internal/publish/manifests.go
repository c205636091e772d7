package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// maxManifestEntries is the most files in one manifest, and so the most entries that one changed file has rewritten.
const maxManifestEntries = 256

// partitionedFile is a file with its partition.
type partitionedFile struct {
	*file
	partition string // that of its file group
	data      *file  // itself, or the one that its position deletes are for
}

func partitionedFiles(groups []fileGroup) (files []partitionedFile) {
	byID := map[manifest.FileID]*file{}
	for _, f := range filesOf(groups) {
		byID[f.Ref.ID] = f
	}
	for g, f := range filesOf(groups) {
		data := f
		if f.Content == positionDeletes {
			data = byID[f.Target]
		}
		files = append(files, partitionedFile{f, string(g.Partition), data})
	}
	return files
}

// writeManifests returns the manifests for some file groups: the old ones that can be reused, and new ones for the
// rest.
func (w *snapshotWriter) writeManifests(ctx context.Context, groups []fileGroup, old []manifestFile) ([]manifestFile, error) {
	var all []manifestFile
	for _, content := range []fileContent{tableFile, copiedRows, positionDeletes} {
		files := slices.DeleteFunc(partitionedFiles(groups), func(f partitionedFile) bool { return f.Content != content })
		kept, rest := reuse(slices.DeleteFunc(slices.Clone(old), func(l manifestFile) bool { return l.Content != content }), files)
		all = append(all, kept...)
		for some := range slices.Chunk(rest, maxManifestEntries) {
			l, err := w.writeManifest(ctx, fmt.Sprintf("%d-m%d.avro", w.origin.Snapshot, len(all)), content, some)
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
func reuse(old []manifestFile, files []partitionedFile) (kept []manifestFile, rest []partitionedFile) {
	listed := make(map[manifest.FileID]bool, len(files))
	for _, f := range files {
		listed[f.Ref.ID] = false
	}
	kept = slices.DeleteFunc(old, func(l manifestFile) bool {
		return slices.ContainsFunc(l.Files, func(id manifest.FileID) bool { _, wanted := listed[id]; return !wanted })
	})
	unlisted := len(files)
	for _, l := range kept {
		unlisted -= len(l.Files)
	}
	slices.SortStableFunc(kept, func(a, b manifestFile) int { return cmp.Compare(len(b.Files), len(a.Files)) })
	for len(kept) > 0 {
		smallest := len(kept[len(kept)-1].Files)
		if smallest > 2*unlisted || smallest > maxManifestEntries/2 {
			break
		}
		kept, unlisted = kept[:len(kept)-1], unlisted+smallest
	}
	for _, l := range kept {
		for _, id := range l.Files {
			listed[id] = true
		}
	}
	return kept, slices.DeleteFunc(files, func(f partitionedFile) bool { return listed[f.Ref.ID] })
}

func (w *snapshotWriter) writeManifest(ctx context.Context, name string, content fileContent, files []partitionedFile) (l manifestFile, err error) {
	entries, err := w.entries(ctx, files)
	if err != nil {
		return l, err
	}
	for _, f := range files {
		l.Files = append(l.Files, f.Ref.ID)
	}
	var data []byte
	if data, l.Manifest, err = icebergmeta.EncodeManifest(w.schema, w.origin, content.iceberg(), entries); err != nil {
		return l, err
	}
	l.Content, l.Manifest.Name, l.Sum = content, name, xxhash.Sum64(data)
	return l, w.write(name, data)
}

func (w *fileWriter) entries(ctx context.Context, files []partitionedFile) (entries []icebergmeta.Entry, err error) {
	entries = make([]icebergmeta.Entry, len(files))
	for i := 0; i < len(files) && err == nil; i++ {
		if err = ctx.Err(); err == nil {
			entries[i], err = w.entry(files[i])
		}
	}
	return entries, err
}

// partitionOf returns the values of a file's partition. Where rows move, they are those of its first row.
func (w *fileWriter) partitionOf(f partitionedFile) ([]*column.Vector, error) {
	s, name := w.schema.Schema, f.partition
	if s.RowsMove() {
		stored, err := w.eng.Store.Open(w.table, f.data.Ref)
		if err == nil {
			err = partition.Names(s, 1, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
				return dst, stored.ReadRange(dst, id, 0, 1, mor.Read{Defaults: s})
			}, func(_ int, first []byte) { name = string(first) })
		}
		if err != nil {
			return nil, err
		}
	}
	values, ok := partition.Decode(s, s.PartitionBy(), name)
	if !ok {
		return nil, fault.Corruptf("the name of partition %q is malformed", name)
	}
	return values, nil
}

// entry describes a file under the snapshot's schema, whichever it was written under.
func (w *fileWriter) entry(f partitionedFile) (icebergmeta.Entry, error) {
	e := icebergmeta.Entry{Added: f.Added, Path: w.pathOf(f.Ref.ID), Rows: int64(f.Rows), Size: f.Ref.Size}
	var err error
	if e.Partition, err = w.partitionOf(f); err != nil {
		return e, err
	}
	if f.Content == positionDeletes {
		// Readers find the file that it is for by these bounds, so they are not cut short.
		path := column.AppendOrderedBytes(nil, []byte(w.pathOf(f.Target)))
		e.Metrics.Add(pathColumn.ID, pathColumn.Type, column.Stats{Rows: f.Rows, Min: path, Max: path})
		return e, nil
	}
	stored, err := w.eng.Store.Open(w.table, f.Ref)
	if err != nil {
		return e, err
	}
	for _, id := range w.schema.Flatten(w.schema.Visible()) {
		stats, err := stored.Stats(id, 0, f.Rows)
		if err != nil {
			return e, err
		}
		e.Metrics.Add(id, w.schema.ByID(id).Type, stats)
	}
	return e, nil
}
