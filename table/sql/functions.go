//go:build cgo

package sql

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
)

const (
	tableChanges = "table_changes"
	tableLog     = "table_log"
)

var functions = []duck.Function{
	{Name: pushdown.TableAt, Parameters: []string{"name", "commit := ''"}},
	{Name: tableChanges, Parameters: []string{"name", "since := 0", "until := ''", "mode := 'retract'"}},
	{Name: tableLog, Parameters: []string{"name"}},
}

// bind answers a call of a table function.
func (r *run) bind(call duck.Call) (*duck.Source, error) {
	name, ok := call.Arguments[0].(string)
	if !ok {
		return nil, fault.Invalidf("%s takes a table's name first, in single quotes", call.Function)
	}
	t, err := r.table(name)
	if err != nil {
		return nil, err
	}
	if call.Function == tableLog {
		return r.log(t)
	}
	first, err := r.pinArgument(t, call.Arguments[1])
	if err != nil {
		return nil, err
	}
	if call.Function == pushdown.TableAt {
		return r.scan(t, name, first)
	}
	last, err := r.pinArgument(t, call.Arguments[2])
	if err != nil {
		return nil, err
	}
	return changesOf(t, first, last, table.ChangeMode(fmt.Sprint(call.Arguments[3]))), nil
}

func (r *run) pinArgument(t *table.Table, argument any) (*pinned, error) {
	at, err := atOf(argument)
	if err != nil {
		return nil, err
	}
	return r.pin(t, at)
}

func atOf(argument any) (table.At, error) {
	switch at := argument.(type) {
	case int64:
		return table.AtCommit(at), nil
	case time.Time:
		return table.AtTime(at), nil
	case string:
		return table.ParseAt(at)
	}
	return table.At{}, fault.Invalidf("a commit is named by its number, a time or a tag, and not by NULL")
}

// scan gives the rows of a table, which the query calls by a name.
func (r *run) scan(t *table.Table, name string, p *pinned) (*duck.Source, error) {
	r.mu.Lock()
	plan := r.plan
	r.mu.Unlock()
	if qualifier := plan.Qualifier(name); qualifier != "" {
		return nil, fault.NotFoundf("there is no table %s.%s: a lake has no schemas", qualifier, name)
	}
	source := sourceOf(p.columns)
	if d, err := t.Describe(r.ctx); err == nil { // it is only for a guess
		const bytesPerValue = 4
		source.Rows = 1 + d.LiveBytes/int64(bytesPerValue*len(p.columns))
	}
	filter := plan.Filter(name, p.columns)
	source.Read = func(ctx context.Context, places []int) iter.Seq2[arrow.RecordBatch, error] {
		q := table.Query{Where: filter.Where, Params: filter.Params, Stats: new(table.ScanStats)}
		for _, i := range places {
			q.Columns = append(q.Columns, p.columns[i].Name)
		}
		return func(yield func(arrow.RecordBatch, error) bool) {
			p.Scan(ctx, q)(yield)
			r.count(q.Stats)
		}
	}
	return source, nil
}

func sourceOf(all columns) *duck.Source {
	source := new(duck.Source)
	for _, c := range all {
		source.Columns = append(source.Columns, duck.Column{Name: c.Label, Type: c.Type})
	}
	return source
}

func (r *run) count(more *table.ScanStats) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.Rows += more.Rows
	r.stats.Splits += more.Splits
	r.stats.BucketsRead += more.BucketsRead
	r.stats.BytesRead += more.BytesRead
}
