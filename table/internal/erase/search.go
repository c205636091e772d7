package erase

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/write"
)

// search tells whether a file has anything of the rows that an erase deletes.
//
// A filter on other columns than the key need not pass an earlier version of a row, or a change to a part of it. Those are found
// by the row's key, which only the run that deletes the row knows.
type search struct {
	eng    *engine.Engine
	at     manifest.Snapshot // from which the rows are deleted
	filter *filter.Filter
	values []*schema.Column // the columns outside the key that the filter reads, in a table with a key
	keys   *write.RowSet    // of the rows; nil if there are none, or the filter finds all their changes

	// keysLost is the newest commit that has erased rows whose keys are not known and may still be in a file, or else 0.
	keysLost int64
	tooMany  bool // the rows' keys do not fit in memory
}

func newSearch(ctx context.Context, eng *engine.Engine, at manifest.Snapshot, f *filter.Filter) (*search, error) {
	s, now := &search{eng: eng, at: at, filter: f, keysLost: at.Table.LastErase}, at.Schema()
	for _, id := range f.Columns() {
		if now.Keyed() && !now.IsKey(id) {
			s.values = append(s.values, now.Holder(id))
		}
	}
	if s.values == nil {
		return s, nil
	}
	keys := write.NewRowSet(now.Key)
	for batch, err := range eng.Reader.Scan(ctx, at, scan.Query{Columns: now.Key, Filter: f}) {
		if err != nil {
			return nil, err
		}
		keys.Add(batch)
		batch.Free()
		if s.keys = keys; keys.Bytes() > eng.Writers.Total() {
			s.keys, s.tooMany = nil, true
			break
		}
	}
	return s, nil
}

// deletedBy tells the search which commit has deleted its rows. Another erase may have come in between.
func (s *search) deletedBy(ctx context.Context, commit int64) error {
	if s.tooMany {
		s.keysLost = commit
	}
	if s.tooMany || !s.at.Schema().Keyed() {
		return nil
	}
	for c, err := range s.eng.Log.Commits(ctx, s.at.Table.ID, s.at.Commit+1, commit-1) {
		if err != nil {
			return err
		}
		if c.Kind == manifest.EraseCommit {
			s.keysLost = c.Number
		}
	}
	return nil
}

// covers reports whether searching the file of a table's retired block tells if that holds the rows.
func (s *search) covers(t *manifest.Table, b manifest.Block) bool {
	now := s.at.Schema()
	if b.Until == 0 || t.ID != s.at.Table.ID || t.Schema().Since != now.Since || now.Converts(t.SchemaAt(b.First)) || now.Converts(t.SchemaAt(b.Until-1)) {
		return false
	}
	return s.values == nil || b.First > s.keysLost || b.First == s.keysLost && b.Folded
}

// mayHold reports whether a file has a change to one of the rows, or to any other that may once have passed the filter.
func (s *search) mayHold(ctx context.Context, ref manifest.File) (bool, error) {
	file, err := s.eng.Store.Open(s.at.Table.ID, ref)
	if err != nil || slices.ContainsFunc(file.Shapes(), s.givesPart) {
		return err == nil, err
	}
	passing, others, err := s.changesIn(ctx, ref)
	return passing+others > 0, err
}

// givesPart reports whether a change may make a row pass the filter without passing it itself, since other changes add to
// what the filter reads.
func (s *search) givesPart(shape change.Shape) bool {
	carried := func(c *schema.Column) bool { return shape.Carries(c.ID) }
	return !shape.Delete && slices.ContainsFunc(s.values, carried) && slices.ContainsFunc(s.values, func(c *schema.Column) bool {
		return !carried(c) || c.Aggregate == schema.Sum || len(s.values) > 1 && (c.Aggregate != schema.Overwrite || c.Group != s.values[0].Group)
	})
}

// changesIn counts the stored rows of a file that pass the filter, whichever block they are in, and the others that have the key
// of a row to erase.
func (s *search) changesIn(ctx context.Context, ref manifest.File) (passing, others int, _ error) {
	file, err := s.eng.Store.Open(s.at.Table.ID, ref)
	if err != nil {
		return 0, 0, err
	}
	count := func(f *filter.Filter) (rows, known int, _ error) {
		whole, q := manifest.Block{File: ref, Rows: file.Rows(), Bucket: manifest.Whole}, scan.Query{Filter: f}
		if s.keys != nil {
			q.Columns = s.at.Schema().Key
		}
		for found, err := range s.eng.Reader.Search(ctx, s.at, whole, q) {
			if err != nil {
				return 0, 0, err
			}
			if rows += len(found.Indexes); s.keys != nil {
				known += s.keys.Count(found.Batch)
			}
			found.Free()
		}
		return rows, known, nil
	}
	passing, knownPassing, err := count(s.filter)
	if err != nil || s.keys == nil {
		return passing, 0, err
	}
	_, known, err := count(nil)
	return passing, known - knownPassing, err
}
