package layout

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/store"
)

const (
	partSize    = 4 << 20
	partsAtOnce = 4
)

// Part is an object with some of a timeline's records, in the order of their keys.
type Part struct {
	Segment int64  `cbor:"Segment"` // the number of the segment or checkpoint that names it
	Sum     uint64 `cbor:"Sum"`     // the checksum that ends it
	Size    int64  `cbor:"Size"`
	Bytes   int64  `cbor:"Bytes"` // about the memory that its records take
}

// Object returns the name of the part's object.
func (p Part) Object() string { return fmt.Sprintf("%s-%016x", Parts.Name(p.Segment), p.Sum) }

// WriteParts uploads sorted records for the segment or checkpoint with some number.
func WriteParts(ctx context.Context, s store.Store, number int64, records iter.Seq2[journal.Change, error]) (parts []Part, err error) {
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(partsAtOnce)
	var gathered []journal.Change
	size := 0
	flush := func() error {
		data, err := encode(&gathered)
		if err != nil {
			return err
		}
		part := Part{number, sumOf(data), int64(len(data)), int64(size)}
		parts, gathered, size = append(parts, part), gathered[:0], 0
		uploads.Go(func() error { return s.Put(ctx, part.Object(), bytes.NewReader(data), int64(len(data))) })
		return ctx.Err()
	}
	for record, failure := range records {
		gathered, size, err = append(gathered, record), size+record.Size(), failure
		if err == nil && size >= partSize {
			err = flush()
		}
		if err != nil {
			break
		}
	}
	if err == nil && size > 0 {
		err = flush()
	}
	if failure := uploads.Wait(); failure != nil {
		return nil, failure
	}
	return parts, err
}

func (r Reader) readPart(ctx context.Context, p Part) ([]journal.Change, error) {
	data, err := r.Store.Get(ctx, p.Object())
	if err != nil {
		return nil, err
	}
	records, err := decode[[]journal.Change](r, p.Object(), data)
	if err != nil {
		return nil, err
	} else if sumOf(data) != p.Sum {
		return nil, r.damaged(p.Object(), "it has the content of another object")
	}
	return *records, nil
}

// fetchInOrder yields the results of n requests, of which it makes some at once. It ends after an error.
func fetchInOrder[T any](ctx context.Context, n, atOnce int, fetch func(ctx context.Context, i int) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for first := 0; first < n; first += atOnce {
			results := make([]T, min(atOnce, n-first))
			requests, ctx := errgroup.WithContext(ctx)
			for i := range results {
				requests.Go(func() (err error) {
					results[i], err = fetch(ctx, first+i)
					return err
				})
			}
			if err := requests.Wait(); err != nil {
				yield(*new(T), err)
				return
			}
			for _, result := range results {
				if !yield(result, nil) {
					return
				}
			}
		}
	}
}
