package layout

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
)

const (
	segmentsAtOnce = 32
	// A request takes about as long as reading this many bytes.
	requestWeight = 16 << 10
	// tries is how often a reader starts again when cleaning has overtaken it.
	tries = 8
)

// Moment is the lake as it was at the end of one segment.
type Moment struct {
	Header
	// Files has every data file that the moment needs, and some that only earlier ones did.
	Files   map[manifest.FileID]File
	Backlog Backlog

	reader  Reader
	parts   []Part
	overlay *journal.Overlay
}

// Backlog weighs what reading a moment takes, in bytes: its last checkpoint, and the segments since.
type Backlog struct{ Checkpoint, Segments int64 }

// Add counts a segment.
func (b *Backlog) Add(s *Segment) {
	if s.Whole {
		*b = Backlog{}
	}
	for _, p := range s.Parts {
		b.Checkpoint += p.Bytes
	}
	for _, c := range s.Changes {
		b.Segments += int64(c.Size())
	}
	b.Segments += requestWeight
}

// Newest returns the newest moment. A remote with none is fault.ErrNotFound.
func (r Reader) Newest(ctx context.Context) (*Moment, error) {
	return r.find(ctx, r.newestUnlessLost)
}

// At returns the last moment that had begun by some time. A time before the oldest is fault.ErrExpired.
func (r Reader) At(ctx context.Context, at time.Time) (*Moment, error) {
	var oldest *Header // set if the time is before it
	m, err := r.find(ctx, func(ctx context.Context) (int64, error) {
		first, err := r.Oldest(ctx)
		if err != nil {
			return 0, err
		}
		last, err := r.NewestNumber(ctx)
		if err != nil {
			return 0, err
		}
		h, ok, err := r.LastOf(ctx, first, last, func(h Header) bool { return !time.UnixMicro(h.Time).After(at) })
		if err == nil && !ok {
			oldest, err = &h, fault.ErrNotFound
		} else if err == nil && h.Number == last && at.After(time.UnixMicro(h.Time)) { // a lost one may have begun by then
			_, err = r.newestUnlessLost(ctx)
		}
		return h.Number, err
	})
	if oldest != nil {
		return nil, fault.Errorf(fault.ErrExpired, "%s has no moment as early as %s; its oldest is of %s",
			r.Store.URL(), at.UTC().Format(time.RFC3339Nano), time.UnixMicro(oldest.Time).UTC().Format(time.RFC3339Nano))
	}
	return m, err
}

func (r Reader) find(ctx context.Context, number func(context.Context) (int64, error)) (m *Moment, err error) {
	for range tries {
		var n int64
		if n, err = number(ctx); err == nil {
			m, err = r.Moment(ctx, n)
		}
		if !errors.Is(err, fault.ErrExpired) {
			break
		}
	}
	return m, err
}

// Moment returns the moment at the end of a segment that has been written.
func (r Reader) Moment(ctx context.Context, number int64) (*Moment, error) {
	checkpoints, err := r.Numbers(ctx, Checkpoints, 0)
	if err != nil {
		return nil, err
	}
	first, start := lastUpTo(checkpoints, number), Checkpoints
	if first == 0 {
		// Cleaning leaves a checkpoint of the oldest moment. Before any cleaning, the first segment is as good as one.
		if first, err = r.Oldest(ctx); err != nil {
			return nil, err
		} else if first > number {
			return nil, r.expired(number)
		} else if first == 1 {
			start = Segments
		}
	}
	m := &Moment{reader: r}
	for s, err := range fetchInOrder(ctx, int(number-first+1), segmentsAtOnce, func(ctx context.Context, i int) (*Segment, error) {
		if i == 0 {
			return r.Read(ctx, start, first)
		}
		return r.Read(ctx, Segments, first+int64(i))
	}) {
		if err == nil && (s.Number > first && !s.Follows(m.Header) || s.Number == first && !s.Whole) {
			err = fault.NotFoundf("%s does not follow the moment before it", r.URL(Segments.Name(s.Number)))
		}
		if err != nil {
			return nil, r.Missing(ctx, Header{Number: first}, err)
		}
		m.apply(s)
	}
	return m, nil
}

func (m *Moment) apply(s *Segment) {
	if s.Whole {
		m.parts, m.overlay, m.Files = s.Parts, new(journal.Overlay), map[manifest.FileID]File{}
	}
	m.Header = s.Header
	m.overlay.Add(s.Changes...)
	m.Backlog.Add(s)
	for _, f := range s.Files {
		m.Files[f.File.ID] = f
	}
}

// Records yields the timeline's records in the order of their keys. It ends after an error. That is fault.ErrExpired if
// cleaning has removed the checkpoint that the moment was read from, in which case the moment may be read anew.
func (m *Moment) Records(ctx context.Context) iter.Seq2[journal.Change, error] {
	return m.overlay.Over(func(yield func(journal.Change, error) bool) {
		for records, err := range fetchInOrder(ctx, len(m.parts), partsAtOnce, func(ctx context.Context, i int) ([]journal.Change, error) {
			return m.reader.readPart(ctx, m.parts[i])
		}) {
			if err != nil {
				yield(journal.Change{}, m.reader.Missing(ctx, Header{Number: m.parts[0].Segment}, err))
				return
			}
			for _, r := range records {
				if !yield(r, nil) {
					return
				}
			}
		}
	})
}
