package scan

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/mor"
)

// keyRange is the stored rows of a file group whose keys lie in a range.
type keyRange struct {
	parts []blockRows // in order of position; each is a range of rows, and none is empty
	end   []byte      // the keys are below this; nil if there is no bound
	hot   bool        // it is a single key, with more changes than a window takes
}

func (r keyRange) rows() (n int) {
	for i := range r.parts {
		n += r.parts[i].len()
	}
	return n
}

// allKeys returns the rows of the blocks from firstBlock on.
func (g *fileGroup) allKeys(firstBlock int) (keyRange, error) {
	if err := g.checkSize(); err != nil {
		return keyRange{}, err
	}
	all := keyRange{parts: make([]blockRows, 0, len(g.Blocks)-firstBlock)}
	for i := firstBlock; i < len(g.Blocks); i++ {
		r, err := g.wholeBlock(i)
		if err != nil {
			return keyRange{}, err
		}
		if r.len() > 0 {
			all.parts = append(all.parts, r)
		}
	}
	return all, nil
}

// windowLimit bounds a window's changes, and the bytes of their keys and ordering values. It is a little under a row
// group, since windows come out uneven.
func (r *Reader) windowLimit() batchLimit {
	return batchLimit{rows: int(min(max(r.memory>>10, 2*mor.FenceRows), 240<<10)), bytes: min(max(r.memory/8, 1<<20), 64<<20)}
}

// windowCutter cuts a range of keys into windows by halving it again and again, so it looks only at the part that it
// is about to emit, and its memory does not follow the range's size.
type windowCutter struct {
	*fileGroup
	// cheap, if set, reports that a range can be taken at once whatever its size.
	cheap func(keyRange) bool
	emit  func(keyRange) error

	key     *column.Batch // scratch space
	encoded []byte
}

// cut emits all of r, in key order.
func (c *windowCutter) cut(ctx context.Context, r keyRange) error {
	c.key = c.keyBatch()
	defer c.key.Free()
	needed := slices.Clone(c.schema.Key)
	for i := range c.schema.OrderedGroups().All() {
		needed = append(needed, c.schema.Groups[i].Order)
	}
	estimator, limit := newSizeEstimator(c.schema, needed), c.windowLimit()
	for pending := []keyRange{r}; len(pending) > 0; {
		r, pending = pending[len(pending)-1], pending[:len(pending)-1]
		rows := r.rows()
		if err := ctx.Err(); err != nil {
			return err
		}
		if rows == 0 {
			continue
		}
		size, err := estimator.ofStored(rows, r.parts...)
		if err != nil {
			return err
		}
		fits := rows <= limit.rows+limit.rows/15 && size <= limit.bytes+limit.bytes/15
		if fits || r.hot || c.cheap != nil && c.cheap(r) {
			r.hot = r.hot && !fits
			err = c.emit(r)
		} else {
			var low, high keyRange
			low, high, err = c.halve(r, max(rows/limit.rows, int(size/limit.bytes))+1)
			pending = append(pending, high, low)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// halve divides a range that should make n windows. The lower half is never empty. If the key in the middle is the
// range's first, that half is this key alone, and is marked as hot.
func (c *windowCutter) halve(r keyRange, n int) (low, high keyRange, err error) {
	middle, err := c.quantile(r, float64(n/2)/float64(n))
	if err != nil {
		return low, high, err
	}
	if low, high, err = c.divide(r, middle); err != nil || len(low.parts) > 0 {
		return low, high, err
	}
	// No key is a prefix of another, so none lies between middle and this.
	low, high, err = c.divide(r, append(slices.Clip(middle), 0))
	low.hot = true
	return low, high, err
}

// quantile returns a key of the range that has about the given share of its rows below it.
func (c *windowCutter) quantile(r keyRange, share float64) ([]byte, error) {
	type sample struct {
		key  []byte
		rows int
	}
	samples := make([]sample, len(r.parts))
	for i, part := range r.parts {
		var err error
		row := part.from + int(share*float64(part.len()))
		if fence := (row + mor.FenceRows/2) / mor.FenceRows * mor.FenceRows; fence > part.from && fence < part.to {
			samples[i].key, err = part.file.Fence(fence)
		} else {
			part.from, part.to = row, row+1
			if err = c.readKeys(c.key, &part); err == nil {
				samples[i].key = index.AppendKey(nil, c.schema.NullableKey, c.key.Columns, 0)
			}
		}
		if err != nil {
			return nil, err
		}
		samples[i].rows = r.parts[i].len()
	}
	slices.SortFunc(samples, func(a, b sample) int { return bytes.Compare(a.key, b.key) })
	for below := int(share * float64(r.rows())); below >= samples[0].rows; samples = samples[1:] {
		below -= samples[0].rows
	}
	return samples[0].key, nil
}

// divide returns the rows of a range whose keys are below a bound, and the others.
func (c *windowCutter) divide(r keyRange, bound []byte) (low, high keyRange, err error) {
	low.end, high.end = bound, r.end
	for _, part := range r.parts {
		at, err := c.firstNotBelow(part, bound)
		if err != nil {
			return low, high, err
		}
		if at > part.from {
			low.parts = append(low.parts, blockRows{block: part.block, file: part.file, from: part.from, to: at})
		}
		if at < part.to {
			high.parts = append(high.parts, blockRows{block: part.block, file: part.file, from: at, to: part.to})
		}
	}
	return low, high, nil
}

// firstNotBelow returns the first row of a part whose key is not below a bound, or the part's end.
func (c *windowCutter) firstNotBelow(part blockRows, bound []byte) (int, error) {
	from, to, err := part.file.Seek(bound, part.from, part.to)
	if err != nil || from >= to {
		return from, err
	}
	part.from, part.to = from, min(to, from+mor.FenceRows) // these reach the next sampled key, which is not below
	if err := c.readKeys(c.key, &part); err != nil {
		return 0, err
	}
	return from + sort.Search(part.len(), func(i int) bool {
		c.encoded = index.AppendKey(c.encoded[:0], c.schema.NullableKey, c.key.Columns, i)
		return bytes.Compare(c.encoded, bound) >= 0
	}), nil
}

// keysFrom returns the rows of a range whose keys are not below a bound.
func (g *fileGroup) keysFrom(r keyRange, bound []byte) (keyRange, error) {
	c := windowCutter{fileGroup: g, key: g.keyBatch()}
	defer c.key.Free()
	_, rest, err := c.divide(r, bound)
	return rest, err
}
