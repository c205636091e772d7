package table

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// rowCache keeps the results of Get that are asked for repeatedly. A row serves only the very state of its table
// that it was read in, so it is never stale.
type rowCache struct {
	rows        *cache.Cache[string, cachedRow]
	projections *cache.Cache[projectionName, projection]
	// asked has the hashes of recent requests. A row is kept only when it is asked for again, so that lookups
	// which never repeat neither evict the hot rows nor give the collector more to trace.
	asked [1 << 16]atomic.Uint32
}

type cachedRow struct {
	version, commit int64
	row             *row
}

// projection is a list of column names, resolved once: building an Arrow schema costs as much as a lookup.
type projection struct {
	ids    []schema.ColumnID
	fields *arrow.Schema
}

type projectionName struct {
	schema  *schema.Schema
	columns string
}

func newRowCache(budget int64) *rowCache {
	return &rowCache{rows: cache.New[string, cachedRow](budget), projections: cache.New[projectionName, projection](budget / 16)}
}

// nameRow identifies a request within a lake.
func nameRow(table manifest.TableID, key keyColumns, columns []string) string {
	name := binary.AppendUvarint(make([]byte, 0, 128), uint64(table))
	return string(appendNames(index.AppendKey(name, true, key, 0), columns))
}

func appendNames(dst []byte, names []string) []byte {
	for _, name := range names {
		dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	}
	return dst
}

func (c *rowCache) get(name string, snap manifest.Snapshot) *row {
	if cached, ok := c.rows.Get(name); ok && cached.version == snap.Table.Version && cached.commit == snap.Commit {
		return cached.row
	}
	return nil
}

func (c *rowCache) put(name string, snap manifest.Snapshot, r *row) {
	hash := xxhash.Sum64String(name)
	// Two slots for each name, so that a pair of hot names that share one do not keep each other out for ever.
	mark, first, second := uint32(hash>>32), &c.asked[uint16(hash)], &c.asked[uint16(hash>>16)]
	if inFirst, inSecond := first.Swap(mark) == mark, second.Swap(mark) == mark; inFirst || inSecond {
		c.rows.Put(name, cachedRow{snap.Table.Version, snap.Commit, r}, r.size+int64(len(name)))
	}
}

func (c *rowCache) projection(s *schema.Schema, columns []string) (projection, error) {
	name := projectionName{s, string(appendNames(nil, columns))}
	if p, ok := c.projections.Get(name); ok {
		return p, nil
	}
	ids, err := project(s, columns)
	if err != nil {
		return projection{}, err
	}
	p := projection{ids, s.Arrow(ids)}
	c.projections.Put(name, p, int64(arrayBytes*len(ids)))
	return p, nil
}
