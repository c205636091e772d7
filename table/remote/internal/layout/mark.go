package layout

import (
	"bytes"
	"context"
	"errors"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
)

// markName is the object that has the header of a recent segment. No listing shows that the last segments are lost, but this does.
const markName = "newest"

// Mark notes that a segment has been shipped. A mark that is late replaces a newer one, which only makes it tell less.
func Mark(ctx context.Context, s store.Store, h Header) error {
	data, err := encode(&h)
	if err != nil {
		return err
	}
	return s.Put(ctx, markName, bytes.NewReader(data), int64(len(data)))
}

// marked returns the number of the marked segment. No moment needs the mark, so one that is missing or damaged gives 0.
func (r Reader) marked(ctx context.Context) (int64, error) {
	var h *Header
	data, err := r.Store.Get(ctx, markName)
	if err == nil {
		h, err = decode[Header](r, markName, data)
	}
	if errors.Is(err, fault.ErrNotFound) || errors.Is(err, fault.ErrCorrupt) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return h.Number, nil
}

// newestUnlessLost is NewestNumber, but fails if a later segment has been marked.
func (r Reader) newestUnlessLost(ctx context.Context) (int64, error) {
	marked, err := r.marked(ctx) // first, since a segment is there before its mark
	if err != nil {
		return 0, err
	}
	newest, err := r.NewestNumber(ctx)
	if newest >= marked || err != nil && !errors.Is(err, fault.ErrNotFound) {
		return newest, err
	}
	return 0, r.Missing(ctx, Header{Number: marked}, fault.NotFoundf("%s does not exist; to read the last moment that is left, remove %s",
		r.URL(Segments.Name(marked)), r.URL(markName)))
}
