package ship

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
	"github.com/tarnlake/tarn/txnlog"
)

// writeCheckpoint returns the checkpoint of a moment. If there is none, it makes one from what the remote has.
func writeCheckpoint(ctx context.Context, remote layout.Reader, number int64) (*layout.Segment, error) {
	if checkpoint, err := remote.Read(ctx, layout.Checkpoints, number); !errors.Is(err, fault.ErrNotFound) {
		return checkpoint, err
	}
	m, err := remote.Moment(ctx, number)
	if err != nil {
		return nil, err
	}
	var named []journal.TableFile
	checkpoint := &layout.Segment{Header: m.Header, Whole: true}
	if checkpoint.Parts, err = layout.WriteParts(ctx, remote.Store, number, txnlog.NamedFiles(m.Records(ctx), &named)); err != nil {
		return nil, err
	}
	if checkpoint.Files, err = objectsOf(remote, m, named); err != nil {
		return nil, err
	}
	data, err := checkpoint.Encode()
	if err != nil {
		return nil, err
	}
	if err := remote.Store.Create(ctx, layout.Checkpoints.Name(number), data); !errors.Is(err, fault.ErrExists) {
		return checkpoint, err
	}
	checkpoint, err = remote.Read(ctx, layout.Checkpoints, number)
	return checkpoint, remote.Missing(ctx, m.Header, err)
}

// objectsOf finds in the remote the data files that a moment's records name.
func objectsOf(remote layout.Reader, m *layout.Moment, named []journal.TableFile) ([]layout.File, error) {
	files := make([]layout.File, len(named))
	for i, f := range named {
		if files[i] = m.Files[f.File.ID]; files[i].File.Kind == 0 {
			return nil, fault.Corruptf("%s needs the file %s of table %d, which no segment has added", remote.URL(layout.Segments.Name(m.Number)), f.File.Name(), f.Table)
		}
	}
	return files, nil
}

// prepareIceberg takes the Iceberg tables past the snapshots that cleaning up to a moment removes. It looks at them anew, which
// also repairs them. A table that cannot be written is no reason to keep what was erased, so that one goes instead.
func (s *Shipper) prepareIceberg(ctx context.Context, number int64) error {
	newest := s.keeper.edit(func(*chores) {}).published
	if newest.Number < number {
		return fault.Errorf(store.ErrUnavailable, "%s cannot be cleaned until the lake has been shipped there", s.url())
	}
	s.iceberg.folders = nil
	if err := s.iceberg.update(ctx, newest); store.Passing(err) || errors.Is(err, fault.ErrFenced) {
		return err
	}
	s.icebergRest = time.Time{} // so that the next update reports any other failure
	return ctx.Err()
}

// cleanBefore makes a moment the oldest, and removes all that only earlier ones need. It is safe to repeat, and beside any
// shipper or other cleaner: it removes nothing that was uploaded for a later segment, and what a later moment needs from before
// this one, this one needs too.
func (s *Shipper) cleanBefore(ctx context.Context, number int64) error {
	store := s.remote.Store
	if err := s.prepareIceberg(ctx, number); err != nil {
		return err
	}
	checkpoint, err := writeCheckpoint(ctx, s.remote, number)
	if err != nil {
		return err
	}
	if err := store.Put(ctx, layout.Floors.Name(number), bytes.NewReader(nil), 0); err != nil {
		return err
	}
	// Below the oldest moment a stalled writer may have made a segment again, so a checkpoint there proves nothing.
	if oldest, err := s.remote.Oldest(ctx); err != nil {
		return err
	} else if oldest > number {
		return fault.Errorf(fault.ErrExpired, "another lake has cleaned %s beyond this one's moments", s.url())
	}
	if err := s.iceberg.cleanBefore(ctx, number); err != nil {
		return err
	}
	needed := make(map[string]bool, len(checkpoint.Files))
	for _, f := range checkpoint.Files {
		needed[f.Object()] = true
	}
	// The segments go last, so that any which is left shows a cleaning that was cut off.
	for _, folder := range []layout.Folder{layout.Checkpoints, layout.Parts, layout.Data, layout.Floors, layout.Segments} {
		objects, err := store.List(ctx, string(folder), "")
		if err != nil {
			return err
		}
		var names []string
		for _, o := range objects {
			if n, ours := folder.Number(o.Name); ours && !needed[o.Name] && (n < number || n == number && folder == layout.Data) {
				names = append(names, o.Name)
			}
		}
		if len(names) > 0 {
			if err := store.Delete(ctx, names...); err != nil {
				return err
			}
		}
	}
	return nil
}
