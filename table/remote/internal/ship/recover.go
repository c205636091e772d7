package ship

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
	"github.com/tarnlake/tarn/txnlog"
)

// rangeSize is how much of a data file one request fetches.
const rangeSize = 64 * layout.ChunkSize

// Recovery makes a lake from a remote.
type Recovery struct {
	From     store.Store
	FS       disk.FS
	Dir      string
	At       time.Time // zero for the newest moment
	Patience time.Duration
	Progress func(done, total int64)

	remote      layout.Reader
	mu          sync.Mutex
	done, total int64
}

// Recovered is what a recovery has made.
type Recovered struct {
	layout.Header
	Newest bool
	Files  int
	Bytes  int64

	Published int // tables
}

// Run recovers the lake. If cleaning takes the moment away meanwhile, it goes on with the one that is now asked for.
func (r *Recovery) Run(ctx context.Context) (made Recovered, err error) {
	const tries = 8
	r.remote = layout.Reader{Store: patient{r.From, r.Patience}}
	for range tries {
		var m *layout.Moment
		if r.At.IsZero() {
			m, err = r.remote.Newest(ctx)
		} else {
			m, err = r.remote.At(ctx, r.At)
		}
		if err != nil {
			break
		}
		if made, err = r.rebuild(ctx, m); !errors.Is(err, fault.ErrExpired) {
			break
		}
	}
	return made, err
}

func (r *Recovery) rebuild(ctx context.Context, m *layout.Moment) (Recovered, error) {
	made := Recovered{Header: m.Header, Newest: r.At.IsZero()}
	if !made.Newest {
		newest, err := r.remote.NewestNumber(ctx)
		if err != nil {
			return made, err
		}
		made.Newest = newest == m.Number
	}
	origin := journal.Origin{Format: m.Format, Clock: m.Clock, Records: m.Records(ctx)}
	if made.Newest {
		state, err := r.inherit(ctx, m.Header)
		if err != nil {
			return made, err
		}
		origin.Remotes = []journal.Remote{state}
	}
	origin.Publication = func(t *manifest.Table) (*manifest.Publication, error) {
		made.Published++
		return publish.Recovered(t)
	}
	origin.Fetch = func(named []journal.TableFile) error {
		files, err := objectsOf(r.remote, m, named)
		if err != nil {
			return err
		}
		for _, f := range files {
			made.Files, made.Bytes = made.Files+1, made.Bytes+f.File.Size
		}
		r.done, r.total = 0, made.Bytes
		return r.remote.Missing(ctx, m.Header, each(ctx, files, transfersAtOnce, r.fetch))
	}
	err := txnlog.Rebuild(r.FS, r.Dir, origin)
	return made, err
}

// inherit returns what lets a lake that is recovered from the newest moment take the remote over, with any purge that is due.
func (r *Recovery) inherit(ctx context.Context, h layout.Header) (journal.Remote, error) {
	state := journal.Remote{
		URL: r.From.URL(), Lake: h.Lake, Segment: h.Number, Token: h.Token, Inherited: true,
		Shipment: journal.Shipment{Clock: h.Clock, Taken: h.Shipped},
	}
	if !h.Purge {
		return state, nil
	}
	segments, err := r.remote.Numbers(ctx, layout.Segments, 0)
	if len(segments) > 1 {
		state.Purge = 1 // as if the lake's first batch had asked
	}
	return state, err
}

// fetch makes a data file whole. It keeps as much of one that is there as has the right checksums.
func (r *Recovery) fetch(ctx context.Context, f *layout.File) (err error) {
	path := filepath.Join(f.Table.Dir(r.Dir), f.File.Name())
	file, err := r.FS.OpenWrite(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	buffer := make([]byte, min(rangeSize, f.File.Size))
	for at := int64(0); at < f.File.Size; at += rangeSize {
		piece := buffer[:min(rangeSize, f.File.Size-at)]
		n, err := file.ReadAt(piece, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if n < len(piece) || f.Intact(piece, at) < len(piece) {
			if err := r.remote.ReadAt(ctx, *f, piece, at); err != nil {
				return err
			}
			if _, err := file.WriteAt(piece, at); err != nil {
				return fmt.Errorf("cannot write the lake: %w", err)
			}
		}
		r.advance(len(piece))
	}
	return errors.Join(file.Truncate(f.File.Size), file.Sync())
}

func (r *Recovery) advance(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done += int64(bytes); r.Progress != nil {
		r.Progress(r.done, r.total)
	}
}
