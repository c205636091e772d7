package filecache

import (
	"container/list"
	"context"
	"fmt"
	"log/slog"
	"math/bits"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

const (
	chunkSize = layout.ChunkSize
	pieceSize = 64 * chunkSize // so that a set of its chunks is a uint64
	// LeastLimit is the smallest cache, of which a chunk is a step: see Cache.step.
	LeastLimit = steps * chunkSize
	openPieces = 512
	// touchEvery is how often a piece that is being read is marked as used.
	touchEvery = time.Minute
)

// Options configure a Cache.
type Options struct {
	FS     disk.FS
	Dir    string // which exists, and may have the files of other lakes too
	Limit  int64  // in bytes, for all in Dir
	Lake   uint64
	Logger *slog.Logger
	// Fetch fills p with whole chunks of a file from the remote, and checks them.
	Fetch func(ctx context.Context, f layout.File, p []byte, offset int64) error
}

// Cache is one process's use of the folder, for one lake. It is safe for concurrent use.
type Cache struct {
	Options
	folder string // of this lake's files
	life   context.Context
	loads  sync.WaitGroup
	ahead  *semaphore.Weighted // the bytes that are being loaded for nobody yet

	mu     sync.Mutex // guards what follows, and the pieces
	pieces map[pieceID]*piece
	recent list.List // of those, the most recently used first
	queued int64     // the bytes of all loads

	writing sync.Mutex // held while the folder grows, and guards what follows
	room    int64      // that may be written before the folder is measured again
	failing bool       // the last write failed
}

type pieceID struct {
	file  manifest.FileID
	index int64
}

// piece is a file of the cache that this process has open.
type piece struct {
	id              pieceID
	path            string
	file            disk.File     // nil if it could not be opened
	place           *list.Element // nil once it is dropped; the last user then closes it
	users           int
	opened, touched time.Time
	ready           chunks // those that the file is known to have
	loads           []*load
}

// chunks is a set of a piece's chunks.
type chunks uint64

// chunksOf returns those that have a part of the bytes in [from, to) of a piece.
func chunksOf(from, to int64) chunks {
	return ^chunks(0) >> (63 - (to-1)/chunkSize) &^ (1<<(from/chunkSize) - 1)
}

// firstRun returns the bytes of the first chunks in a set that are next to each other.
func (c chunks) firstRun() (from, to int64) {
	first := bits.TrailingZeros64(uint64(c))
	return int64(first) * chunkSize, int64(first+bits.TrailingZeros64(^uint64(c>>first))) * chunkSize
}

// Open returns a cache whose loads end with life.
func Open(life context.Context, o Options) (*Cache, error) {
	c := &Cache{
		Options: o, folder: filepath.Join(o.Dir, fmt.Sprintf(folderFormat, o.Lake)), life: life,
		ahead: semaphore.NewWeighted(aheadBytes), pieces: map[pieceID]*piece{},
	}
	return c, c.makeFolder()
}

// Close closes the files, once life has ended.
func (c *Cache) Close() {
	c.dropAll(func(*piece) bool { return true }) // whoever takes mu after this sees the end, and starts no load
	c.loads.Wait()
}

// Release closes a data file's pieces. They are checked anew if they are read again.
func (c *Cache) Release(f layout.File) {
	c.dropAll(func(p *piece) bool { return p.id.file == f.File.ID && len(p.loads) == 0 })
}

// ReadAt fills p from an offset in a file, within which it must lie.
func (c *Cache) ReadAt(f layout.File, p []byte, offset int64) error {
	if offset/pieceSize != (offset+int64(len(p))-1)/pieceSize {
		c.Prefetch(f, disk.Range{From: offset, To: offset + int64(len(p))})
	}
	for len(p) > 0 {
		n := min(int64(len(p)), pieceSize-offset%pieceSize)
		if err := c.readPiece(f, offset/pieceSize, p[:n], offset%pieceSize); err != nil {
			return err
		}
		p, offset = p[n:], offset+n
	}
	return nil
}

// readPiece is ReadAt within one piece. What has to be loaded comes from the load's memory, so a read does not need the disk.
func (c *Cache) readPiece(f layout.File, index int64, dst []byte, from int64) error {
	to := from + int64(len(dst))
	wanted := chunksOf(from, to)
	c.mu.Lock()
	if c.life.Err() != nil {
		c.mu.Unlock()
		return fault.Errorf(fault.ErrClosed, "the lake is closed")
	}
	p := c.piece(f, index)
	ready := wanted & p.ready
	var loads []*load
	if ready != wanted {
		loads = c.need(f, p, wanted&^ready)
	}
	touch := ready&chunksOf(from, from+1) != 0 && time.Since(p.touched) > touchEvery
	if touch {
		p.touched = time.Now()
	}
	p.users++
	c.mu.Unlock()
	defer c.leave(p)

	for ready != 0 {
		start, end := ready.firstRun()
		ready &^= chunksOf(start, end)
		start, end = max(start, from), min(end, to)
		if n, _ := p.file.ReadAt(dst[start-from:end-from], start); int64(n) < end-start { // it was cut short, or the disk fails
			c.dropAll(func(other *piece) bool { return other == p })
			return c.ReadAround(f, dst, index*pieceSize+from)
		}
	}
	if touch {
		_, _ = p.file.WriteAt(dst[:1], from) // at worst the piece goes early
	}
	for _, l := range loads {
		if <-l.done; l.err != nil {
			return l.err
		}
		start := max(from, l.from)
		copy(dst[start-from:], l.data[start-l.from:])
	}
	return nil
}

// ReadAround is ReadAt straight from the remote.
func (c *Cache) ReadAround(f layout.File, dst []byte, offset int64) error {
	start := offset / chunkSize * chunkSize
	whole := make([]byte, min((offset+int64(len(dst))+chunkSize-1)/chunkSize*chunkSize, f.File.Size)-start)
	err := c.Fetch(c.life, f, whole, start)
	copy(dst, whole[offset-start:])
	return err
}

// piece returns a piece, which it opens if need be. The caller holds mu.
func (c *Cache) piece(f layout.File, index int64) *piece {
	id := pieceID{f.File.ID, index}
	if p := c.pieces[id]; p != nil {
		c.recent.MoveToFront(p.place)
		return p
	}
	if c.recent.Len() >= openPieces {
		c.drop(c.recent.Back().Value.(*piece))
	}
	p := &piece{id: id, path: c.piecePath(f, index), opened: time.Now()}
	p.file, _ = c.open(c.FS.OpenWrite, p.path) // keep tells of it
	p.place, c.pieces[id] = c.recent.PushFront(p), p
	return p
}

// drop closes a piece, once nobody uses it. The caller holds mu.
func (c *Cache) drop(p *piece) {
	c.recent.Remove(p.place)
	delete(c.pieces, p.id)
	p.place = nil
	p.closeIfDone()
}

func (c *Cache) dropAll(which func(*piece) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pieces {
		if which(p) {
			c.drop(p)
		}
	}
}

func (c *Cache) leave(p *piece) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.users--
	p.closeIfDone()
}

func (p *piece) closeIfDone() {
	if p.place == nil && p.users == 0 && p.file != nil {
		_ = p.file.Close() // what is lost is fetched again
	}
}
