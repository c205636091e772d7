package scan

import (
	"cmp"
	"errors"
	"iter"
	"runtime"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
	"github.com/tarnlake/tarn/mor"
)

// Options configure a Reader.
type Options struct {
	Store *mor.Store
	// FS and Lake, if set, are the file system and the folder of the Store. Resolutions are then saved there for other
	// processes, and the reads of a remote are announced.
	FS   disk.FS
	Lake string
	// Memory bounds the reader's caches, and in proportion the batches that it works on.
	Memory int64
	// Pool, if set, is memory that the reader shares with the rest of a lake. It bounds the caches in place of Memory.
	Pool *cache.Pool
}

// Reader reads the snapshots of one lake, which its callers keep pinned. It is safe for concurrent use.
type Reader struct {
	store       *mor.Store
	fs          disk.FS
	distant     bool // the files are in a remote, so reads are announced
	lake        string
	memory      int64
	pool        *cache.Pool
	resolutions *cache.Cache[resolutionKey, *resolution]
	keyIndexes  *cache.Cache[keyIndexID, *keyIndex]
	keyStates   *cache.Cache[keyStateID, *merge.KeyState]
}

// NewReader returns a reader with empty caches.
func NewReader(o Options) *Reader {
	pool := cmp.Or(o.Pool, cache.NewPool(o.Memory))
	_, distant := o.FS.(disk.Distant)
	return &Reader{
		pool:        pool,
		store:       o.Store,
		fs:          o.FS,
		distant:     distant,
		lake:        o.Lake,
		memory:      o.Memory,
		resolutions: cache.New[resolutionKey, *resolution](pool, pool.Total()/2),
		keyIndexes:  cache.New[keyIndexID, *keyIndex](pool, pool.Total()/4),
		keyStates:   cache.New[keyStateID, *merge.KeyState](pool, pool.Total()/8),
	}
}

// takeForBatches makes the caches give way to a read that has so many bytes of rows in memory at once, until it calls
// giveBack.
func (r *Reader) takeForBatches(bytes int64) (giveBack func()) {
	bytes = min(bytes, r.memory)
	r.pool.Take(bytes)
	return func() { r.pool.GiveBack(bytes) }
}

// Query says what to read.
type Query struct {
	Schema  *schema.Schema // nil for the snapshot's own; else a later one to read under, or for a scan a pruned one
	Columns []schema.ColumnID
	Filter  *filter.Filter // nil keeps every row
	Limit   int64          // 0 for none
	Threads int            // 0 for one per core
	Stats   *Stats         // if not nil, it is added to
}

func (q Query) threads() int {
	if q.Threads > 0 {
		return q.Threads
	}
	return runtime.GOMAXPROCS(0)
}

// Stats counts the work of a read.
type Stats struct {
	Rows, Splits, Buckets, Bytes atomic.Int64
}

// errStopped is what emit returns once the loop over a sequence has ended.
var errStopped = errors.New("the caller stopped reading")

// sequence turns a function that emits values into an iterator that yields its error, if any, last.
func sequence[T any](produce func(emit func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := produce(func(value T) error {
			if !yield(value, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			var zero T
			yield(zero, err)
		}
	}
}

// snapshotReader is one read of one snapshot: the schema that it reads under, and how it reads pages.
type snapshotReader struct {
	*Reader
	snapshot manifest.Snapshot
	schema   *schema.Schema
	options  mor.Read
}

func (r *Reader) forSnapshot(snapshot manifest.Snapshot, q Query) snapshotReader {
	sr := snapshotReader{Reader: r, snapshot: snapshot, schema: cmp.Or(q.Schema, snapshot.Schema()).Whole()}
	sr.options.Defaults = sr.schema
	if q.Stats != nil {
		sr.options.Bytes = &q.Stats.Bytes
	}
	return sr
}

// at returns a reader of another commit, under the same schema.
func (sr snapshotReader) at(commit int64) snapshotReader {
	sr.snapshot = sr.snapshot.At(commit)
	return sr
}

// cached returns a reader that keeps pages in memory, which pays where few rows of each are read.
func (sr snapshotReader) cached() snapshotReader {
	sr.options.Cache = true
	return sr
}

// keyBatch returns empty vectors for key columns. They have the newest types, since a block may also hold
// the keys of commits after the snapshot's.
func (sr snapshotReader) keyBatch() *column.Batch {
	newest := sr.snapshot.Table.Schema()
	if sr.schema.NullableKey { // only a view's key can be converted
		if newest = newest.Before(sr.schema); len(sr.schema.After(newest)) > 0 {
			newest = sr.schema
		}
	}
	return emptyBatch(newest, sr.schema.Key)
}

func emptyBatch(s *schema.Schema, columns []schema.ColumnID) *column.Batch {
	b := &column.Batch{Columns: make([]*column.Vector, len(columns))}
	for i, id := range columns {
		b.Columns[i] = column.Get(s.ByID(id).Type)
	}
	return b
}

// commitRange is the commits from first to last, both included.
type commitRange struct{ first, last int64 }

// allCommits is every commit that the snapshot sees.
func (sr snapshotReader) allCommits() commitRange { return commitRange{0, sr.snapshot.Commit} }
