package ship

import (
	"context"
	"io"
	"time"

	"github.com/tarnlake/tarn/internal/store"
)

// patient repeats each request that fails in a way that may pass, for some time. So one failure among thousands of requests
// does not undo the others.
type patient struct {
	store.Store
	limit time.Duration
}

func (p patient) Create(ctx context.Context, name string, data []byte) error {
	return store.Retry(ctx, p.limit, func() error { return p.Store.Create(ctx, name, data) })
}

func (p patient) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	return store.Retry(ctx, p.limit, func() error { return p.Store.Put(ctx, name, content, size) })
}

func (p patient) Get(ctx context.Context, name string) (data []byte, err error) {
	err = store.Retry(ctx, p.limit, func() error {
		data, err = p.Store.Get(ctx, name)
		return err
	})
	return data, err
}

func (p patient) ReadAt(ctx context.Context, name string, into []byte, offset int64) error {
	return store.Retry(ctx, p.limit, func() error { return p.Store.ReadAt(ctx, name, into, offset) })
}

func (p patient) List(ctx context.Context, prefix, after string) (objects []store.Object, err error) {
	err = store.Retry(ctx, p.limit, func() error {
		objects, err = p.Store.List(ctx, prefix, after)
		return err
	})
	return objects, err
}

func (p patient) Delete(ctx context.Context, names ...string) error {
	return store.Retry(ctx, p.limit, func() error { return p.Store.Delete(ctx, names...) })
}
