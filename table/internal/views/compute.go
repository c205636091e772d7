package views

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/groupby"
)

// leastMemory is what a view's groups may take whatever the budget.
const leastMemory = 512 << 10

// compute emits the view's changes. Its groups take up to half of the writers' memory, which leaves the rest to the
// view's own writer. Like a writer it waits for no memory, and spills instead.
func (r *refresher) compute(ctx context.Context, emit func(context.Context, arrow.RecordBatch) error) error {
	share, reserved := r.eng.Writers.Share(), 0
	defer share.Hold(0)
	o := groupby.Options{Memory: max(int(r.eng.Writers.Total()/2), leastMemory), Spill: r.spillFile()}
	defer o.Spill.Close()
	// Nothing is given back until the end, or the view's writer would take it from the groups that were spilled.
	o.Reserve = func(bytes int) bool {
		share.Hold(int64(max(bytes, reserved)))
		if bytes > max(reserved, leastMemory) && share.Over() {
			share.Hold(int64(reserved))
			return false
		}
		reserved = max(bytes, reserved)
		return true
	}
	if r.commits != nil {
		o.Stored = r.loadStates(ctx)
	}
	aggregator := groupby.NewAggregator(r.query.Query, o)
	var err error
	if r.commits == nil {
		err = r.applySource(ctx, aggregator, r.query.filter)
	} else {
		err = r.applyCommits(ctx, aggregator)
	}
	if err != nil {
		return err
	}
	emitRows := func(rows arrow.RecordBatch) error { return emit(ctx, rows) }
	refill, err := aggregator.Finish(ctx, emitRows)
	if refill == nil {
		return err
	}
	where := r.query.filter
	if keys, ok := refill.Keys(); ok {
		where = r.query.narrowedTo(keys)
		keys.Free()
	}
	if err = r.applySource(ctx, refill, where); err == nil {
		_, err = refill.Finish(ctx, emitRows)
	}
	return err
}

// spillFile is in the lake if that may be written, since the system's folder for temporary files may be in memory.
func (r *refresher) spillFile() *groupby.SpillFile {
	dir := r.eng.Dir
	if r.eng.ReadOnly {
		dir = os.TempDir()
	}
	return &groupby.SpillFile{FS: r.eng.FS, Path: filepath.Join(dir, "tarn-groups-"+rand.Text()+".tmp")}
}

func (r *refresher) applySource(ctx context.Context, aggregator *groupby.Aggregator, where *filter.Filter) error {
	for rows, err := range r.eng.Reader.Scan(ctx, r.source, scan.Query{Columns: r.query.Inputs, Filter: where}) {
		if err == nil {
			err = aggregator.Apply(rows, nil)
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
	return nil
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
		name := lex.QuoteName(q.source.ByID(q.Inputs[i]).Name)
		if t := q.Transforms[i]; t != schema.Identity {
			terms = append(terms, inPeriods(name, v, t))
		} else if values, ok := parameters(v); ok {
			terms, params = append(terms, name+" in (?)"), append(params, values)
		}
	}
	narrowed, err := filter.Parse(strings.Join(terms, " and "), params, q.source)
	if err != nil { // too deep, say; narrowing only saves work
		return q.filter
	}
	return narrowed
}

// inPeriods returns a filter that passes the values of a column in the periods that begin at some starts.
func inPeriods(name string, starts *column.Vector, t schema.Transform) string {
	tests, last := make([]string, starts.Len), column.New(starts.Type)
	for i := range tests {
		_, end := t.Bounds(starts.Type.Kind, starts.Int(i))
		last.AppendInt(end)
		if starts.IsNull(i) {
			tests[i] = name + " is null"
		} else {
			tests[i] = fmt.Sprintf("%s between '%s' and '%s'", name, text.Append(nil, starts, i), text.Append(nil, last, i))
		}
	}
	return "(" + strings.Join(tests, " or ") + ")"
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
		case kind == schema.UUID || kind == schema.Time:
			values[i] = string(text.Append(nil, v, i))
		case kind == schema.Date:
			values[i] = time.Unix(v.Int(i)*24*60*60, 0).UTC()
		default:
			return nil, false
		}
	}
	return values, true
}
