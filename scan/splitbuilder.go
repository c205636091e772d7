package scan

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// skipRows is the least range of rows that statistics and bloom filters are asked about.
const skipRows = 2048

// splitBuilder makes splits of a file group's stored rows. It leaves out the ranges that have no live row or that the
// filter rules out, cuts large blocks, and packs small ones together.
type splitBuilder struct {
	*scanner
	fileGroup *fileGroup
	live      column.Bitmap // nil if all rows are
	limit     batchLimit
	emit      func(*Split) error

	// The split being built.
	ranges []blockRows
	rows   int   // that are live
	bytes  int64 // estimated
}

// skips reports whether a block is a base file of a partition that the filter rules out.
func (s *scanner) skips(b *manifest.Block) bool {
	return b.Partition != "" && !s.Filter.PossibleIn(b.Partition)
}

func (b *splitBuilder) addBlock(block *manifest.Block) (err error) {
	r := blockRows{block: block, from: block.Start, to: block.Start + block.Rows}
	if r.countLive(b.live) == 0 || b.skips(block) {
		return nil
	}
	// Resolving has dropped a keyed table's later commits. Without a key, rows are in commit order, so a range remains.
	hasLater := b.live == nil && block.Last > b.snapshot.Commit
	if b.countsOnly() && !hasLater {
		b.rows += r.countLive(b.live)
		return nil
	}
	if r.file, err = b.fileGroup.open(block); err != nil {
		return err
	}
	if hasLater {
		if ok, err := b.fileGroup.keepCommits(&r, b.allCommits()); err != nil || !ok {
			return err
		}
	}
	// Ranges end on multiples of their size, which is where pages tend to end.
	for end := r.to; r.from < end; r.from = r.to {
		r.to = min(end, (r.from/b.limit.rows+1)*b.limit.rows)
		if err := b.addPossible(blockRows{block: block, file: r.file, from: r.from, to: r.to}); err != nil {
			return err
		}
	}
	return nil
}

// addPossible adds the parts of a range in which the filter may pass a row.
func (b *splitBuilder) addPossible(r blockRows) error {
	if b.Filter != nil && r.countLive(b.live) == 0 {
		return nil
	}
	if ok, err := b.possible(&r); err != nil || !ok {
		return err
	}
	kept := r
	for end := r.to; b.Filter != nil && kept.len() > skipRows && r.from < end; r.from = r.to {
		r.to = min(end, (r.from/skipRows+1)*skipRows)
		ok, err := b.possible(&r)
		if err == nil && !ok {
			err = b.addRange(blockRows{block: r.block, file: r.file, from: kept.from, to: r.from})
			kept.from = r.to
		}
		if err != nil {
			return err
		}
	}
	return b.addRange(kept)
}

// possible reports whether, by statistics and bloom filters, the filter may pass a row of a range.
func (b *splitBuilder) possible(r *blockRows) (ok bool, err error) {
	if b.Filter == nil {
		return true, nil
	}
	ok = b.Filter.Possible(func(id schema.ColumnID) (stats column.Stats, known bool) {
		if !r.file.Has(id) {
			return column.Stats{Rows: r.len(), Nulls: r.len()}, !b.hasDefault(id)
		}
		if err == nil {
			stats, err = r.file.Stats(id, r.from, r.to)
		}
		if b.schema.ByID(id).Type.IsNested() { // it is not NULL where its first leaf is not, and no more is known
			return column.Stats{Rows: stats.Rows}, err == nil && stats.Nulls == 0
		}
		return stats, err == nil
	})
	for id, values := range b.blooms {
		if ok && err == nil && (r.file.Has(id) || !b.hasDefault(id)) {
			ok, err = b.store.MayContain(b.snapshot.Table.ID, r.block, id, values, r.from, r.to)
		}
	}
	return ok, err
}

func (b *splitBuilder) hasDefault(id schema.ColumnID) bool {
	c := b.schema.ByID(id)
	return c != nil && c.Default.Set
}

// addRange adds a range to the split being built, and emits that whenever it is full.
func (b *splitBuilder) addRange(r blockRows) error {
	var bytes int64
	return b.limit.cut(r.from, r.to, func(from, to int) (_ int64, err error) {
		r.from, r.to = from, to
		bytes, err = b.estimator.ofStored(r.len(), r)
		return bytes, err
	}, func(int, int) error {
		rows := r.countLive(b.live)
		if rows == 0 {
			return nil
		}
		if b.rows+rows > b.limit.rows || b.bytes+bytes > b.limit.bytes {
			if err := b.flush(); err != nil {
				return err
			}
		}
		b.ranges, b.rows, b.bytes = append(b.ranges, r), b.rows+rows, b.bytes+bytes
		return nil
	})
}

func (b *splitBuilder) flush() error {
	if b.rows == 0 {
		return nil
	}
	split := &Split{scan: b.scanner, fileGroup: b.fileGroup, rows: b.rows, ranges: b.ranges, live: b.live}
	b.ranges, b.rows, b.bytes = nil, 0, 0
	return b.emit(split)
}
