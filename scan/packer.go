package scan

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// skipRows is the least range of rows that statistics and bloom filters are asked about.
const skipRows = 2048

// packer makes splits of a group's stored rows. It leaves out the ranges that have no live row or that the
// filter rules out, cuts large blocks, and packs small ones together.
type packer struct {
	*scanner
	group *group
	live  column.Bitmap // nil if all rows are
	size  size
	emit  func(*Split) error

	ranges []run // of the next split,
	rows   int   // with their live rows
	bytes  int64 // and weight
}

func (p *packer) count(r *run) int {
	if p.live == nil {
		return r.len()
	}
	shift := r.block.Before - r.block.Start
	return p.live.Count(r.from+shift, r.to+shift)
}

func (p *packer) addBlock(b *manifest.Block) (err error) {
	r := run{block: b, from: b.Start, to: b.Start + b.Rows}
	if p.count(&r) == 0 {
		return nil
	}
	// Only a keyless block is left to be clipped here. Its rows are in commit order, so a range remains.
	clipped := p.live == nil && b.Last > p.snapshot.Commit
	if p.countsOnly() && !clipped {
		p.rows += p.count(&r)
		return nil
	}
	if r.file, err = p.group.open(b); err != nil {
		return err
	}
	if clipped {
		if ok, err := p.group.clip(&r, p.upTo()); err != nil || !ok {
			return err
		}
	}
	// Ranges end on multiples of their size, which is where pages tend to end.
	for end := r.to; r.from < end; r.from = r.to {
		r.to = min(end, (r.from/p.size.rows+1)*p.size.rows)
		if err := p.addPossible(run{block: b, file: r.file, from: r.from, to: r.to}); err != nil {
			return err
		}
	}
	return nil
}

// addPossible adds the parts of a range in which the filter may pass a row.
func (p *packer) addPossible(r run) error {
	if ok, err := p.possible(&r); err != nil || !ok {
		return err
	}
	kept := r
	for end := r.to; p.Filter != nil && kept.len() > skipRows && r.from < end; r.from = r.to {
		r.to = min(end, (r.from/skipRows+1)*skipRows)
		ok, err := p.possible(&r)
		if err == nil && !ok {
			err, kept.from = p.addRange(run{block: r.block, file: r.file, from: kept.from, to: r.from}), r.to
		}
		if err != nil {
			return err
		}
	}
	return p.addRange(kept)
}

func (p *packer) possible(r *run) (ok bool, err error) {
	if p.Filter == nil {
		return true, nil
	}
	ok = p.Filter.Possible(func(id schema.ColumnID) (stats column.Stats, known bool) {
		if !r.file.Has(id) {
			return column.Stats{Rows: r.len(), Nulls: r.len()}, true
		}
		if err == nil {
			stats, err = r.file.Stats(id, r.from, r.to)
		}
		return stats, err == nil
	})
	for id, values := range p.blooms {
		if ok && err == nil {
			ok, err = p.store.MayContain(p.snapshot.Table.ID, r.block, id, values, r.from, r.to)
		}
	}
	return ok, err
}

func (p *packer) addRange(r run) error {
	var weight int64
	return p.size.cut(r.from, r.to, func(from, to int) (_ int64, err error) {
		r.from, r.to = from, to
		weight, err = p.scale.run(&r)
		return weight, err
	}, func(int, int) error {
		rows := p.count(&r)
		if rows == 0 {
			return nil
		}
		if p.rows+rows > p.size.rows || p.bytes+weight > p.size.bytes {
			if err := p.flush(); err != nil {
				return err
			}
		}
		p.ranges, p.rows, p.bytes = append(p.ranges, r), p.rows+rows, p.bytes+weight
		return nil
	})
}

func (p *packer) flush() error {
	if p.rows == 0 {
		return nil
	}
	split := &Split{scan: p.scanner, group: p.group, rows: p.rows, ranges: p.ranges, live: p.live}
	p.ranges, p.rows, p.bytes = nil, 0, 0
	return p.emit(split)
}
