package views

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/lex"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/groupby"
)

// compute emits the view's changes, in as many passes over the source as it takes for the groups to fit in memory.
func (r *refresher) compute(ctx context.Context, emit func(context.Context, arrow.RecordBatch) error) error {
	memory := int(max(r.eng.Memory/4, 2<<20))
	for subsets := []groupby.Subset{{}}; len(subsets) > 0; {
		var aggregator *groupby.Aggregator
		var err error
		if r.commits == nil {
			aggregator = groupby.NewAggregator(r.query.Query, subsets[0], nil, memory)
			err = r.scan(ctx, r.query.filter, func(rows *column.Batch) error { return aggregator.Apply(rows, nil) })
		} else {
			aggregator = groupby.NewAggregator(r.query.Query, subsets[0], r.loadStates(ctx), memory)
			err = r.applyCommits(ctx, aggregator)
		}
		if err == nil {
			err = aggregator.Results(func(rows arrow.RecordBatch) error { return emit(ctx, rows) })
		}
		if err != nil {
			return err
		}
		subsets = append(subsets[1:], aggregator.Deferred...)
	}
	return nil
}

func (r *refresher) scan(ctx context.Context, where *filter.Filter, use func(*column.Batch) error) error {
	for rows, err := range r.eng.Reader.Scan(ctx, r.source, scan.Query{Columns: r.query.Inputs, Filter: where}) {
		if err == nil {
			err = use(rows)
			rows.Free()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadStates looks GROUP BY keys up in the view, whose last column has their aggregates' states.
func (r *refresher) loadStates(ctx context.Context) groupby.LoadStates {
	columns := r.view.Schema().All()
	return func(key []*column.Vector) (*column.Vector, []int32, error) {
		rows, found, err := r.eng.Reader.Lookup(ctx, r.view, key, columns[len(columns)-1:])
		if err != nil {
			return nil, nil, err
		}
		return rows.Columns[0], found, nil
	}
}

func (r *refresher) applyCommits(ctx context.Context, aggregator *groupby.Aggregator) error {
	q := scan.Query{Schema: r.source.Schema(), Columns: r.query.columns}
	for _, commit := range r.commits {
		for changed, err := range r.eng.Reader.Changes(ctx, r.source, commit, scan.Retract, q) {
			if err == nil {
				r.query.keepPassing(&changed)
				err = aggregator.Apply(changed.Batch, changed.Ops)
				changed.Free()
			}
			if err != nil {
				return err
			}
		}
	}
	exhausted := aggregator.Exhausted()
	defer exhausted.Free()
	if exhausted.Rows == 0 {
		return nil
	}
	return r.scan(ctx, r.query.narrowedTo(exhausted), func(rows *column.Batch) error {
		aggregator.Refill(rows)
		return nil
	})
}

// keepPassing drops the changes that the filter does not pass.
func (q query) keepPassing(changed *scan.Changed) {
	if q.filter == nil {
		return
	}
	passed := q.filter.Select(changed.Rows, func(id schema.ColumnID) *column.Vector { return changed.Columns[slices.Index(q.columns, id)] })
	rows := passed.AppendRows(nil, 0, changed.Rows, 0)
	for _, v := range changed.Columns {
		v.Keep(rows)
	}
	for i, row := range rows {
		changed.Ops[i] = changed.Ops[row]
	}
	changed.Ops, changed.Rows = changed.Ops[:len(rows)], len(rows)
}

// narrowedTo returns a filter that passes all source rows with the given GROUP BY keys, and as few others as a simple
// filter can, so that a scan can skip partitions, buckets and pages.
func (q query) narrowedTo(keys *column.Batch) *filter.Filter {
	var terms []string
	var params []any
	if q.filter != nil {
		terms = append(terms, "("+q.filter.String()+"\n)") // it may end in a comment
	}
	for i, v := range keys.Columns {
		if values, ok := parameters(v); ok {
			terms, params = append(terms, lex.QuoteName(q.source.ByID(q.Inputs[i]).Name)+" in (?)"), append(params, values)
		}
	}
	narrowed, err := filter.Parse(strings.Join(terms, " and "), params, q.source)
	if err != nil { // too deep, say; narrowing only saves work
		return q.filter
	}
	return narrowed
}

func parameters(v *column.Vector) ([]any, bool) {
	values := make([]any, v.Len)
	for i := range values {
		switch kind := v.Type.Kind; {
		case v.IsNull(i):
			return nil, false
		case kind == schema.Int32 || kind == schema.Int64:
			values[i] = v.Int(i)
		case kind == schema.String:
			values[i] = string(v.Bytes(i))
		case kind == schema.Date:
			values[i] = time.Unix(v.Int(i)*24*60*60, 0).UTC()
		default:
			return nil, false
		}
	}
	return values, true
}
