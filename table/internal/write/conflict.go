package write

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/mor"
)

// conflictChecker compares a transaction's changes with those of the commits since it read. Both sides are sorted by
// key, and only a chunk of each is in memory.
type conflictChecker struct {
	*output
	name        string // the table's
	schema      *schema.Schema
	readAt      int64
	first, last int64 // the commits to compare with
}

// keyChunk is the keys and shapes of some rows of a block.
type keyChunk struct {
	key     []*column.Vector
	keys    *index.Keys
	shapes  []change.Shape
	shapeOf []int32 // empty if there is one shape
}

func (chunk *keyChunk) shapeIndex(row int) int32 {
	if len(chunk.shapeOf) == 0 {
		return 0
	}
	return chunk.shapeOf[row]
}

func (chunk *keyChunk) shape(row int) change.Shape { return chunk.shapes[chunk.shapeIndex(row)] }

// check returns a conflict with a commit of the checker's range, if there is one. snap was taken for them all.
func (c *conflictChecker) check(ctx context.Context, snap manifest.Snapshot, commits []manifest.Commit) error {
	mine := make(map[string]*targetPartition, len(c.targets))
	for _, t := range c.targets {
		if t != nil && len(t.blocks) > 0 {
			mine[t.name] = t
		}
	}
	type blockStart struct {
		file  manifest.FileID
		start int
	}
	seen := map[blockStart]bool{} // a block may have many commits, and be in many file groups
	for _, commit := range commits {
		for _, name := range commit.Cleared {
			if mine[name] != nil {
				return fault.Racedf("commit %d overwrote rows that this transaction writes in table %q, after it read at commit %d; read again and retry",
					commit.Number, c.name, c.readAt)
			}
		}
		for _, name := range commit.Partitions {
			if mine[name] == nil || !c.schema.Keyed() {
				continue
			}
			for _, g := range snap.At(commit.Number).Written(name) {
				for i := range g.Blocks {
					b := &g.Blocks[i]
					if at := (blockStart{b.File.ID, b.Start}); !seen[at] {
						seen[at] = !b.Mixed
						if err := c.checkBlock(ctx, mine[name], b); err != nil {
							return err
						}
					}
				}
			}
		}
	}
	return nil
}

func (c *conflictChecker) checkBlock(ctx context.Context, t *targetPartition, theirs *manifest.Block) error {
	file, err := c.eng.Store.Open(c.table.ID, theirs.File)
	if err != nil {
		return err
	}
	for i := range t.blocks {
		if !t.blocks[i].Bucket.Overlaps(theirs.Bucket) {
			continue
		}
		for mine, err := range c.ownChunks(&t.blocks[i]) {
			if err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := c.checkChunk(mine, file, theirs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *conflictChecker) checkChunk(mine *keyChunk, file *mor.File, b *manifest.Block) error {
	if !mayConflict(mine.shapes, file.Shapes()) {
		return nil
	}
	from, _, err := file.Seek(mine.keys.AppendTo(nil, 0), b.Start, b.Start+b.Rows)
	if err != nil {
		return err
	}
	_, to, err := file.Seek(mine.keys.AppendTo(nil, mine.keys.Len()-1), b.Start, b.Start+b.Rows)
	if err != nil {
		return err
	}
	for theirs, err := range c.chunks(file, from, to) {
		if err != nil {
			return err
		}
		commits := column.New(schema.Of(schema.Int64))
		if b.First != b.Last {
			if err := file.ReadRange(commits, change.CommitColumn, from, from+theirs.keys.Len(), mor.Read{}); err != nil {
				return err
			}
		}
		var compared []int32 // the shapes of their current key that were compared, so a hot key's are compared once
		for j := range theirs.keys.Len() {
			if j > 0 && index.Compare(theirs.keys, j-1, theirs.keys, j) != 0 {
				compared = compared[:0]
			}
			commit := b.First
			if commits.Len > 0 {
				commit = commits.Int(j)
			}
			if commit < c.first || commit > c.last || slices.Contains(compared, theirs.shapeIndex(j)) {
				continue
			}
			compared = append(compared, theirs.shapeIndex(j))
			for i, end := mine.keys.Search(theirs.keys, j); i < end; i++ {
				if conflicts(mine.shape(i), theirs.shape(j)) {
					return c.conflict(commit, mine.shape(i), theirs, j)
				}
			}
		}
		from += theirs.keys.Len()
	}
	return nil
}

// conflicts reports whether two changes to one key conflict.
func conflicts(a, b change.Shape) bool {
	if a.Groups&b.Groups == 0 {
		return false
	}
	return a.Delete || b.Delete || slices.ContainsFunc(a.Columns, b.Carries)
}

func mayConflict(mine, theirs []change.Shape) bool {
	const worthComparing = 1 << 10
	return len(mine)*len(theirs) > worthComparing || slices.ContainsFunc(mine, func(a change.Shape) bool {
		return slices.ContainsFunc(theirs, func(b change.Shape) bool { return conflicts(a, b) })
	})
}

func (c *conflictChecker) conflict(commit int64, mine change.Shape, theirs *keyChunk, row int) error {
	other := theirs.shape(row)
	ids := slices.DeleteFunc(c.schema.Members(mine.Groups&other.Groups), func(id schema.ColumnID) bool {
		return !mine.Delete && !mine.Carries(id) || !other.Delete && !other.Carries(id)
	})
	verb, what := "wrote", "the row"
	if other.Delete {
		verb = "deleted"
	}
	if len(ids) > 0 {
		what = "the columns " + strings.Join(quoted(c.schema.Names(ids)), ", ")
	}
	key := make([]string, len(theirs.key))
	for i, v := range theirs.key {
		value := "NULL"
		if !v.IsNull(row) {
			value = string(text.Append(nil, v, row))
		}
		if v.Type.Width() == 0 {
			value = fmt.Sprintf("%.100q", value)
		}
		key[i] = c.schema.ByID(c.schema.Key[i]).Name + " = " + value
	}
	return fault.Racedf("commit %d %s %s of the key %s in table %q, after this transaction read at commit %d; read again and retry",
		commit, verb, what, strings.Join(key, ", "), c.name, c.readAt)
}

func quoted(names []string) []string {
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	return names
}

// ownChunks yields the keys of one of the transaction's blocks. An inline one cannot be opened before it is
// committed, so its keys were kept.
func (c *conflictChecker) ownChunks(b *manifest.Block) iter.Seq2[*keyChunk, error] {
	return func(yield func(*keyChunk, error) bool) {
		if b.File.Kind == manifest.Inline {
			yield(c.inlined[b.Start], nil)
		} else if file, err := c.eng.Store.Open(c.table.ID, b.File); err != nil {
			yield(nil, err)
		} else {
			c.chunks(file, b.Start, b.Start+b.Rows)(yield)
		}
	}
}

// chunks yields the keys of rows [from, to) of a file, in order.
func (c *conflictChecker) chunks(file *mor.File, from, to int) iter.Seq2[*keyChunk, error] {
	return func(yield func(*keyChunk, error) bool) {
		bytes := int64(keyOverhead * (to - from))
		for i := 0; from < to && i < len(c.schema.Key); i++ {
			n, err := file.DecodedBytes(c.schema.Key[i], from, to)
			if err != nil {
				yield(nil, err)
				return
			}
			bytes += 2 * n
		}
		step := (to-from)/int(1+bytes/int64(c.sizes.piece)) + 1
		for at := from; at < to; at += step {
			if chunk, err := c.readChunk(file, at, min(at+step, to)); !yield(chunk, err) || err != nil {
				return
			}
		}
	}
}

func (c *conflictChecker) readChunk(file *mor.File, from, to int) (*keyChunk, error) {
	chunk := &keyChunk{keys: new(index.Keys), shapes: file.Shapes()}
	for _, id := range c.schema.Key {
		v := column.New(c.schema.ByID(id).Type)
		if err := file.ReadRange(v, id, from, to, mor.Read{}); err != nil {
			return nil, err
		}
		chunk.key = append(chunk.key, v)
	}
	chunk.keys.Append(c.schema, chunk.key)
	if len(chunk.shapes) > 1 {
		v := column.New(schema.Of(schema.Int32))
		if err := file.ReadRange(v, change.ShapeColumn, from, to, mor.Read{}); err != nil {
			return nil, err
		}
		chunk.shapeOf = column.Values[int32](v)
	}
	return chunk, nil
}
