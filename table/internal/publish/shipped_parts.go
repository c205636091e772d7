package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// deletesAtOnce is how many files of position deletes are rewritten and uploaded at a time.
const deletesAtOnce = 8

// ErrSuperseded is a store.ErrUnavailable that passes with the next shipment.
var ErrSuperseded = errors.New("its snapshot was replaced meanwhile")

// Part is a manifest list, a manifest or a file of position deletes in a RemoteFolder.
type Part struct {
	Segment int64 // that it was written for
	Size    int64

	unnamed bool // it was written after all the parts that are there and could name it
}

func partName(segment int64, key string) string { return fmt.Sprintf("%d-%s", segment, key) }

// partWriter writes the parts of a shipped snapshot.
type partWriter struct {
	*Shipped
	files   *fileWriter
	store   store.Store
	segment int64

	mu      sync.Mutex
	parts   map[string]Part
	written int
}

// WriteParts uploads, for a segment, those of the snapshot's parts that its folder lacks, each after all that it names. It is given
// the folder's parts by their keys, and adds to them, also if it fails. It returns how many it has written.
//
// It reads the lake's own files, and pins none. If the lake has gone on and cleaned one away, that is ErrSuperseded.
func (s *Shipped) WriteParts(ctx context.Context, eng *engine.Engine, to store.Store, segment int64, parts map[string]Part) (int, error) {
	w := &partWriter{Shipped: s, store: to, segment: segment, parts: parts}
	w.files = newFileWriter(eng, s.table.ID, icebergmeta.Schema{ID: s.snapshot.Schema, Schema: s.table.Schemas[s.snapshot.Schema]}, w.pathOf)
	defer w.files.close()
	err := w.writeList(ctx)
	if err != nil && !store.Passing(err) && s.superseded(ctx, eng) {
		err = fault.Errorf(store.ErrUnavailable, "%w: %v", ErrSuperseded, err) // err must lose its class
	}
	if err != nil {
		err = fmt.Errorf("cannot write the Iceberg metadata of table %q to %s: %w", s.table.Name, s.remote, err)
	}
	return w.written, err
}

func (s *Shipped) superseded(ctx context.Context, eng *engine.Engine) bool {
	t, err := eng.Log.Head(ctx, s.table.ID)
	if err != nil {
		return errors.Is(err, fault.ErrNotFound)
	}
	now, err := decodeState(t)
	return err == nil && (!now.published() || now.newest().ID != s.snapshot.ID)
}

func (w *partWriter) part(key string) Part {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.parts[key]
}

// has reports whether a part is there, and names the others as they are now. One that was lost has come back under another name.
func (w *partWriter) has(key string, named []string) bool {
	part := w.part(key)
	return part.Segment != 0 && !slices.ContainsFunc(named, func(key string) bool {
		other := w.part(key)
		return other.unnamed || other.Segment > part.Segment
	})
}

func (w *partWriter) put(ctx context.Context, key string, content io.ReaderAt, size int64, named []string) error {
	if err := w.store.Put(ctx, w.Folder.Prefix()+partName(w.segment, key), content, size); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, other := range named {
		w.parts[other] = Part{Segment: w.parts[other].Segment, Size: w.parts[other].Size}
	}
	w.parts[key] = Part{w.segment, size, true}
	w.written++
	return nil
}

func (w *partWriter) pathOf(id manifest.FileID) string {
	if key, ok := w.deletes[id]; ok {
		return remoteLocation(w.remote, w.Folder.Prefix()+partName(w.part(key).Segment, key))
	}
	return remoteLocation(w.remote, w.objects[id])
}

func (w *partWriter) writeList(ctx context.Context) error {
	var keys []string
	var listed []icebergmeta.Manifest
	for _, m := range w.manifests {
		if err := w.writeManifest(ctx, m); err != nil {
			return err
		}
		part := w.part(m.key)
		m.local.Name, m.local.Size = partName(part.Segment, m.key), part.Size
		keys, listed = append(keys, m.key), append(listed, m.local)
	}
	if w.has(w.List, keys) {
		return nil
	}
	data, err := icebergmeta.EncodeList(w.Folder.Location(w.remote), w.snapshot, listed)
	if err != nil {
		return err
	}
	return w.put(ctx, w.List, bytes.NewReader(data), int64(len(data)), keys)
}

func (w *partWriter) writeManifest(ctx context.Context, m shippedManifest) error {
	var keys []string
	uploads, uploading := errgroup.WithContext(ctx)
	uploads.SetLimit(deletesAtOnce)
	for _, f := range m.files {
		if key, ok := w.deletes[f.Ref.ID]; ok {
			if keys = append(keys, key); !w.has(key, nil) {
				uploads.Go(func() error { return w.writeDeletes(uploading, key, f) })
			}
		}
	}
	if err := uploads.Wait(); err != nil || w.has(m.key, keys) {
		return err
	}
	entries, err := w.files.entries(ctx, m.files)
	if err != nil {
		return err
	}
	for i, key := range keys { // a manifest has only position deletes, or none
		entries[i].Size = w.part(key).Size
	}
	data, _, err := icebergmeta.EncodeManifest(w.files.schema, m.local.Added, m.local.Content, entries)
	if err != nil {
		return err
	}
	return w.put(ctx, m.key, bytes.NewReader(data), int64(len(data)), keys)
}

// writeDeletes uploads the positions of a delete file with the path that their data file has in the remote. The file is made
// in the table's folder, and stays there until the writer is closed.
func (w *partWriter) writeDeletes(ctx context.Context, key string, f partitionedFile) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var rows []int32
	if err := w.files.readDeletes(*f.file, func(row int) { rows = append(rows, int32(row)) }); err != nil {
		return err
	}
	made, err := w.files.writePositions(nil, f.Target, rows)
	if err != nil {
		return err
	}
	eng := w.files.eng
	content, err := eng.FS.Open(eng.Store.Path(w.table.ID, made[0].Ref))
	if err != nil {
		return err
	}
	defer content.Close()
	return w.put(ctx, key, content, made[0].Ref.Size, nil)
}
