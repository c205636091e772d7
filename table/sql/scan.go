//go:build cgo

package sql

import (
	"context"
	"iter"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
)

// scan gives the rows of a table, which the query calls by a name.
func (r *run) scan(name string, p *pinned) *duck.Source {
	r.mu.Lock()
	analysis, targetFilter := r.analysis, r.targetFilter
	r.mu.Unlock()
	analysis.Bind(name, p.columns)
	source := sourceOf(p.columns)
	const bytesPerValue = 4
	source.Rows = 1 + (*handle.Snapshot)(p.Snapshot).Pin().Table.LiveBytes/int64(bytesPerValue*len(p.columns))
	source.Read = func(ctx context.Context, places []int) iter.Seq2[duck.Part, error] {
		names := make([]string, len(places))
		for i, at := range places {
			names[i] = p.columns[at].Name
		}
		where := analysis.Filter(name)
		if name == mergeTarget {
			where = pushdown.And(where, pushdown.Filter{Where: targetFilter})
		}
		return r.parts(ctx, (*handle.Snapshot)(p.Snapshot), names, analysis.Fields(name), where)
	}
	return source
}

// parts is Snapshot.Splits without the conversion to Arrow, so that strings stay coded. Of a column that
// has paths in fields, it reads only those.
func (r *run) parts(ctx context.Context, pinned *handle.Snapshot, names []string, fields map[string][][]int, where pushdown.Filter) iter.Seq2[duck.Part, error] {
	eng, snapshot := pinned.Table().Engine(), pinned.Pin().Snapshot
	return engine.Seq(ctx, eng, func(ctx context.Context, emit func(duck.Part) error) (err error) {
		if err := pinned.BeginRead(); err != nil {
			return err
		}
		defer pinned.EndRead()
		q := scan.Query{Stats: &r.stats}
		if q.Columns, err = snapshot.Schema().Project(names); err != nil {
			return err
		}
		q.Schema = pruned(snapshot.Schema(), fields)
		if q.Filter, err = filter.Parse(where.Where, where.Params, snapshot.Schema()); err != nil {
			return err
		}
		for split, err := range eng.Reader.CodedSplits(ctx, snapshot, q) {
			if err == nil {
				err = emit(func(ctx context.Context) (*column.Batch, error) { return r.readSplit(ctx, pinned, split) })
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// pruned returns the schema that has only the given fields of some columns, or nil for no columns.
func pruned(s *schema.Schema, fields map[string][][]int) *schema.Schema {
	var ids []schema.ColumnID
	for _, c := range s.Columns {
		for _, path := range fields[c.Name] {
			f := schema.Field{Type: c.Type}
			for _, at := range path {
				f = f.Type.Fields()[at]
			}
			ids = append(ids, f.ID)
		}
	}
	if ids == nil {
		return nil
	}
	return s.Pruned(ids)
}

func (r *run) readSplit(ctx context.Context, pinned *handle.Snapshot, split *scan.Split) (*column.Batch, error) {
	return engine.Call(ctx, pinned.Table().Engine(), func(ctx context.Context) (*column.Batch, error) {
		if err := pinned.BeginRead(); err != nil {
			return nil, err
		}
		defer pinned.EndRead()
		batch, err := split.Read(ctx)
		if err == nil {
			r.stats.Rows.Add(int64(batch.Rows))
		}
		return batch, err
	})
}
