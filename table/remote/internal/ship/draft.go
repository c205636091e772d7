package ship

import (
	"context"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// draft is the next segment while it is gathered.
type draft struct {
	whole   bool
	parts   []layout.Part
	changes *journal.Overlay
	moment  journal.Shipment // where the changes end
	format  int

	tables       []manifest.TableID                       // all that the moment has
	publications map[manifest.TableID]journal.Publication // of those that have changed

	wanted   map[manifest.FileID]journal.TableFile // all that the moment needs and the one before did not, among others
	gone     []journal.TableFile                   // those that were cleaned away, so that the moment must be a later one
	uploaded map[manifest.FileID]layout.File
	stored   map[string]int64 // the sizes of the objects that an earlier shipper uploaded for this segment

	// Once the lake knows of the attempt, the draft no longer changes.
	segment *layout.Segment
	encoded []byte
}

func newDraft() *draft {
	return &draft{
		changes: new(journal.Overlay), wanted: map[manifest.FileID]journal.TableFile{},
		uploaded: map[manifest.FileID]layout.File{}, stored: map[string]int64{}, publications: map[manifest.TableID]journal.Publication{},
	}
}

// next returns an empty draft that starts where this one ends.
func (d *draft) next() *draft {
	next := newDraft()
	next.moment, next.format = d.moment, d.format
	return next
}

func (d *draft) empty() bool { return !d.whole && d.changes.Empty() && len(d.uploaded) == 0 }

func (d *draft) want(files []journal.TableFile) {
	for _, f := range files {
		d.wanted[f.File.ID] = f
	}
}

func (d *draft) asSegment(h layout.Header, shipped map[manifest.FileID]layout.File) *layout.Segment {
	s := &layout.Segment{Header: h, Whole: d.whole, Parts: d.parts, Changes: d.changes.Changes(), Files: slices.Collect(maps.Values(d.uploaded))}
	for id := range d.wanted {
		if f, ok := shipped[id]; ok && d.whole {
			s.Files = append(s.Files, f)
		}
	}
	return s
}

// poll moves the draft on to the lake's newest moment.
func (s *Shipper) poll(ctx context.Context, q journal.Poll) error {
	d := s.draft
	q.After, q.Gone = s.cursor, d.gone
	changes, err := s.eng.Log.FollowRecords(ctx, q)
	switch {
	case err != nil:
		return err
	case changes.Missed:
		return errRejoin
	}
	d.changes.Add(changes.List...)
	d.want(changes.Files)
	d.tables = changes.Tables
	for _, p := range changes.Publications {
		d.publications[p.Table] = p
	}
	for _, f := range d.gone {
		delete(d.wanted, f.File.ID)
	}
	d.want(changes.Lost)
	d.gone, d.moment, d.format, s.cursor.Batch = nil, changes.Moment, changes.Format, changes.Moment.Batch
	if len(changes.Lost) > 0 {
		f := changes.Lost[0]
		return fault.Corruptf("cannot ship the lake, since %s is missing; recover the lake from the remote or a backup", s.eng.Store.Path(f.Table, f.File))
	}
	return nil
}

// gather brings the draft to a moment, no earlier than the call, whose files are all in the remote.
func (s *Shipper) gather(ctx context.Context) error {
	for {
		if err := s.poll(ctx, journal.Poll{}); err != nil {
			return err
		}
		var missing []journal.TableFile
		for id, f := range s.draft.wanted {
			_, shipped := s.files[id]
			if _, uploaded := s.draft.uploaded[id]; !shipped && !uploaded {
				missing = append(missing, f)
			}
		}
		n, err := s.uploadSome(ctx, missing)
		if err != nil || n == len(missing) && len(s.draft.gone) == 0 {
			return err
		}
	}
}
