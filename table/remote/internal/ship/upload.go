package ship

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// Files are opened and checked some at a time, and then uploaded. Cleaning cannot take an open file from an upload, and
// these few are still in the system's cache when they are read again.
const (
	filesAtOnce     = 128
	bytesAtOnce     = 1 << 30
	transfersAtOnce = 16
	// A store may hold this much of one upload in memory, and uploads wait so that all together hold no more than four times that.
	uploadBuffer = 32 << 20
)

// upload is a file on its way to the remote.
type upload struct {
	layout.File
	content disk.File // nil if it was cleaned away
}

// uploadSome uploads the first of some files for the draft, and returns how many it has dealt with.
func (s *Shipper) uploadSome(ctx context.Context, files []journal.TableFile) (int, error) {
	var uploads []upload
	var bytes int64
	for _, f := range files {
		if len(uploads) < filesAtOnce && bytes < bytesAtOnce {
			uploads = append(uploads, upload{File: layout.File{TableFile: f, Segment: s.last.Number + 1}})
		}
		bytes += f.File.Size
	}
	defer func() {
		for _, u := range uploads {
			if u.content != nil {
				_ = u.content.Close() // it was only read
			}
		}
	}()
	if err := each(ctx, uploads, max(runtime.GOMAXPROCS(0)/2, 1), s.open); err != nil {
		return 0, err
	}
	var mu sync.Mutex
	buffers := semaphore.NewWeighted(4 * uploadBuffer)
	d, total := s.draft, s.sent.Bytes+bytes
	s.progress(total)
	return len(uploads), each(ctx, uploads, transfersAtOnce, func(ctx context.Context, u *upload) error {
		size := u.File.File.Size
		needed := u.content != nil && d.stored[u.Object()] != size
		if needed {
			if err := buffers.Acquire(ctx, min(size, uploadBuffer)); err != nil {
				return err
			}
			defer buffers.Release(min(size, uploadBuffer))
			if err := s.remote.Store.Put(ctx, u.Object(), u.content, size); err != nil {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if needed {
			s.sent.Files, s.sent.Bytes = s.sent.Files+1, s.sent.Bytes+size
		} else {
			total -= size
		}
		if u.content == nil {
			d.gone = append(d.gone, u.TableFile)
		} else {
			d.uploaded[u.File.File.ID] = u.File
		}
		s.progress(total)
		return nil
	})
}

func (s *Shipper) progress(total int64) {
	if s.Progress != nil && total > 0 {
		s.Progress(s.sent.Bytes, total)
	}
}

// open checks a file, so that no damage is shipped, and takes the checksums of its chunks.
func (s *Shipper) open(_ context.Context, u *upload) error {
	path := s.eng.Store.Path(u.Table, u.File.File)
	err := s.eng.Store.CheckSums(u.Table, u.File.File)
	if err == nil {
		u.content, err = s.eng.FS.Open(path)
	}
	if err == nil {
		return u.Sum(u.content)
	}
	u.content = nil
	if _, why := s.eng.FS.Stat(path); errors.Is(why, fs.ErrNotExist) {
		return nil
	}
	return err
}

// each works on all items, on some at once, until one fails.
func each[T any](ctx context.Context, items []T, atOnce int, work func(context.Context, *T) error) error {
	workers, inner := errgroup.WithContext(ctx)
	workers.SetLimit(atOnce)
	for i := range items {
		workers.Go(func() error {
			if err := inner.Err(); err != nil {
				return err
			}
			return work(inner, &items[i])
		})
	}
	return workers.Wait()
}
