package main

import (
	"encoding/binary"
	"iter"
	"math"
	"runtime/debug"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// pebbleStore keeps a row as one value: eight bytes for each number, and a length before each string. A lookup copies
// the value and decodes only views.
type pebbleStore struct {
	*pebble.DB
	key [8]byte
	row []byte
}

func openPebble(dir string, _ *arrow.Schema) store {
	options := &pebble.Options{CacheSize: cacheSize, MemTableSize: 64 << 20}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return &pebbleStore{DB: must(pebble.Open(dir, options))}
}

func (*pebbleStore) version() string {
	build, _ := debug.ReadBuildInfo()
	at := slices.IndexFunc(build.Deps, func(m *debug.Module) bool { return m.Path == "github.com/cockroachdb/pebble/v2" })
	return "Pebble " + build.Deps[at].Version
}

func (s *pebbleStore) keyOf(id int64) []byte {
	return binary.BigEndian.AppendUint64(s.key[:0], uint64(id))
}

func (s *pebbleStore) load(batches iter.Seq[arrow.RecordBatch]) {
	for batch := range batches {
		s.commit(batch)
	}
}

func (s *pebbleStore) commit(batch arrow.RecordBatch) {
	tx := s.NewBatch()
	defer tx.Close()
	for row, id := range integers(batch, idColumn) {
		s.row = s.row[:0]
		for _, column := range batch.Columns() {
			switch values := column.(type) {
			case *array.Int64:
				s.row = binary.LittleEndian.AppendUint64(s.row, uint64(values.Value(row)))
			case *array.Float64:
				s.row = binary.LittleEndian.AppendUint64(s.row, math.Float64bits(values.Value(row)))
			case *array.String:
				s.row = append(binary.AppendUvarint(s.row, uint64(values.ValueLen(row))), values.Value(row)...)
			}
		}
		check(tx.Set(s.keyOf(id), s.row, nil))
	}
	check(tx.Commit(pebble.Sync))
}

func (s *pebbleStore) get(id int64) int64 {
	value, closer, err := s.Get(s.keyOf(id))
	check(err)
	defer closer.Close()
	s.row = append(s.row[:0], value...)
	return int64(binary.LittleEndian.Uint64(s.row[8*viewsColumn:]))
}

func (s *pebbleStore) getTwo(id int64) int64 { return s.get(id) }

func (s *pebbleStore) getMany(ids []int64) (sum int64) {
	for _, id := range ids {
		sum += s.get(id)
	}
	return sum
}
