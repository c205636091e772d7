// Package rowcache keeps the results of Get that are asked for repeatedly. A row serves only the very state of its
// table that it was read in, so it is never stale.
package rowcache

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// Cache is the row cache of one lake.
type Cache struct {
	rows        *cache.Cache[string, cachedRow]
	projections *cache.Cache[projectionName, *Projection]
	// asked has the hashes of recent requests. A row is kept only when it is asked for again, so that lookups
	// which never repeat neither evict the hot rows nor give the collector more to trace.
	asked [1 << 16]atomic.Uint32
}

type cachedRow struct {
	version, commit int64
	row             *Row
}

// Projection is a list of column names, resolved once: building an Arrow schema costs as much as a lookup.
type Projection struct {
	IDs        []schema.ColumnID
	fields     *arrow.Schema
	types      []schema.Type
	arrowTypes []arrow.DataType
}

type projectionName struct {
	schema  *schema.Schema
	columns string
}

// New returns a cache within a pool. It takes little of that, since a row is many times larger here than in its pages.
func New(pool *cache.Pool) *Cache {
	most := pool.Total() / 8
	return &Cache{rows: cache.New[string, cachedRow](pool, most), projections: cache.New[projectionName, *Projection](pool, most/16)}
}

// Request is a request for some columns of one key within a lake.
type Request struct {
	name    string // the table, the key and the columns
	columns string // the end of name
}

// NewRequest returns the request for the named columns, or with none named, for all.
func NewRequest(table manifest.TableID, key []*column.Vector, columns []string) Request {
	start := index.AppendKey(binary.AppendUvarint(make([]byte, 0, 256), uint64(table)), true, key, 0)
	name := string(appendNames(start, columns))
	return Request{name, name[len(start):]}
}

func appendNames(dst []byte, names []string) []byte {
	for _, name := range names {
		dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	}
	return dst
}

// Get returns the answer to a request at a snapshot, or nil if it is not cached.
func (c *Cache) Get(q Request, snap manifest.Snapshot) arrow.RecordBatch {
	if cached, ok := c.rows.Get(q.name); ok && cached.version == snap.Table.Version && cached.commit == snap.Commit {
		return cached.row
	}
	return nil
}

// Put copies the one row that a request found at a snapshot, keeps it if it was asked for before, and returns it.
func (c *Cache) Put(q Request, snap manifest.Snapshot, p *Projection, found *column.Batch) arrow.RecordBatch {
	r, hash := newRow(p, found), xxhash.Sum64String(q.name)
	// Two slots for each name, so that a pair of hot names that share one do not keep each other out for ever. They are in
	// one line of the processor's cache.
	mark, first, second := uint32(hash>>32), &c.asked[uint16(hash)], &c.asked[uint16(hash)^uint16(1+hash>>16%15)]
	if inFirst, inSecond := first.Swap(mark) == mark, second.Swap(mark) == mark; inFirst || inSecond {
		c.rows.Put(q.name, cachedRow{snap.Table.Version, snap.Commit, r}, r.size()+int64(len(q.name)))
	}
	return r
}

// Projection resolves the columns that a request was made with.
func (c *Cache) Projection(s *schema.Schema, q Request, columns []string) (*Projection, error) {
	name := projectionName{s, q.columns}
	if p, ok := c.projections.Get(name); ok {
		return p, nil
	}
	ids, err := s.Project(columns)
	if err != nil {
		return nil, err
	}
	p := &Projection{IDs: ids, fields: s.Arrow(ids), types: s.Types(ids)}
	for _, f := range p.fields.Fields() {
		p.arrowTypes = append(p.arrowTypes, f.Type)
	}
	c.projections.Put(name, p, int64(arrayBytes*len(ids)+len(q.name)))
	return p, nil
}
