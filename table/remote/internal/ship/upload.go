package ship

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"runtime"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// Files are opened and checked some at a time, and then uploaded. Cleaning cannot take an open file from an upload, and
// these few are still in the system's cache when they are read again.
const (
	filesAtOnce     = 128
	bytesAtOnce     = 1 << 30
	transfersAtOnce = 16
	// An upload counts as holding at most this much memory, as a pack or in its store, and all together hold four times that.
	uploadBuffer = 32 << 20
)

// Small commits make many small log files, so those that go up together share packs.
const (
	largestPacked = 4 << 20
	largestPack   = 16 << 20
)

// upload is a file on its way to the remote.
type upload struct {
	layout.File
	content disk.File // nil if it was cleaned away
}

func (u *upload) size() int64 { return u.File.File.Size }

// uploadSome uploads the first of some files for the draft, and returns how many it has dealt with.
func (s *Shipper) uploadSome(ctx context.Context, files []journal.TableFile) (int, error) {
	var uploads []upload
	var waiting int64
	for _, f := range files {
		if len(uploads) < filesAtOnce && waiting < bytesAtOnce {
			uploads = append(uploads, upload{File: layout.File{TableFile: f, Segment: s.last.Number + 1}})
		}
		waiting += f.File.Size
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
	d, total := s.draft, s.sent.Bytes+waiting
	var needed []upload
	for _, u := range uploads {
		switch {
		case u.content == nil:
			d.gone = append(d.gone, u.TableFile)
		case d.stored[u.Object()] == u.size():
			d.uploaded[u.File.File.ID] = u.File
		default:
			needed = append(needed, u)
			continue
		}
		total -= u.size()
	}
	s.progress(total)
	var mu sync.Mutex
	buffers := semaphore.NewWeighted(4 * uploadBuffer)
	return len(uploads), each(ctx, objectsFor(needed), transfersAtOnce, func(ctx context.Context, o *object) error {
		if err := buffers.Acquire(ctx, min(o.size, uploadBuffer)); err != nil {
			return err
		}
		defer buffers.Release(min(o.size, uploadBuffer))
		if err := o.put(ctx, s.remote.Store); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, u := range o.files {
			d.uploaded[u.File.File.ID] = u.File
		}
		s.sent.Files, s.sent.Bytes = s.sent.Files+len(o.files), s.sent.Bytes+o.size
		s.progress(total)
		return nil
	})
}

// object is one file, or a pack of several.
type object struct {
	files []upload
	size  int64
}

func objectsFor(uploads []upload) (objects []object) {
	pack := -1
	for _, u := range uploads {
		switch {
		case u.File.File.Kind == manifest.Parquet || u.size() > largestPacked:
			objects = append(objects, object{[]upload{u}, u.size()})
		case pack < 0 || objects[pack].size+u.size() > largestPack:
			pack, objects = len(objects), append(objects, object{[]upload{u}, u.size()})
		default:
			objects[pack] = object{append(objects[pack].files, u), objects[pack].size + u.size()}
		}
	}
	return objects
}

// put uploads the object, and gives the files of a pack their places in it.
func (o *object) put(ctx context.Context, s store.Store) error {
	if len(o.files) == 1 {
		return s.Put(ctx, o.files[0].Object(), o.files[0].content, o.size)
	}
	data, at := make([]byte, o.size), int64(0)
	for i := range o.files {
		u := &o.files[i]
		if _, err := io.ReadFull(io.NewSectionReader(u.content, 0, u.size()), data[at:at+u.size()]); err != nil {
			return err
		}
		u.Offset, at = at, at+u.size()
	}
	pack := layout.Pack{Sum: xxhash.Sum64(data), Size: o.size}
	for i := range o.files {
		o.files[i].Pack = pack
	}
	return s.Put(ctx, o.files[0].Object(), bytes.NewReader(data), o.size)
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
