//go:build cgo

package sql

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// overwrite carries out an INSERT OVERWRITE, which conflicts with whatever it has not seen in its partitions.
func (r *run) overwrite(s *syntax.Insert, result *Result) error {
	t, spec, all, err := r.stored(s.Table)
	if err != nil {
		return err
	}
	read, err := r.pin(t, table.At{})
	if err != nil {
		return err
	}
	named, err := all.pick(s.Partition.Columns)
	if err != nil {
		return err
	}
	for _, c := range named {
		if _, ok := partitionColumns(spec)[c.Name]; !ok {
			return fault.Invalidf("%q is not a partition column of table %q", c.Name, t.Name())
		}
	}
	query, given, err := r.insertQuery(s, spec, all)
	if err != nil {
		return err
	}
	o := table.WriterOptions{Overwrite: true, ReadAt: new(read.Commit())}
	switch {
	case s.Where != nil:
		o.Where, o.Params, err = r.overwriteFilter(selection{Target: syntax.Target{Table: s.Table, Alias: s.Alias, Where: s.Where}, table: t.Name()})
	case slices.ContainsFunc(s.Partition.Values, func(value syntax.Span) bool { return value == nil }):
		if err = r.copySource(query); err == nil {
			query = "FROM " + sourceCopy
			o.Where, err = r.partitionsWritten(named, given, partitionColumns(spec))
		}
	case len(named) > 0:
		o.Where, err = r.filterOfRows("SELECT "+strings.Join(fixedValues(spec, named, s.Partition.Values), ", "), named, nil)
	}
	if err != nil {
		return err
	}
	result.Table = t.Name()
	result.Commit, err = r.write(t, o, query, given)
	return err
}

// fixedValues returns SQL for the values that PARTITION gives some columns.
func fixedValues(spec table.Spec, named columns, values []syntax.Span) (items []string) {
	for i, c := range named {
		if values[i] != nil {
			items = append(items, castFor(spec, c, valueText(spec, c, values[i]), ""))
		}
	}
	return items
}

// overwriteFilter returns the condition of an overwrite as a filter. One that DuckDB's constants do not make a filter
// goes to the table as it is written, to be taken or refused there.
func (r *run) overwriteFilter(q selection) (where string, params []any, err error) {
	q.add("", "1")
	f, err := r.conditionAsFilter(q)
	if err != nil || f.Exact {
		return f.Where, f.Params, err
	}
	return q.Where.String(), nil, nil
}

// partitionsWritten returns a filter for the values that sourceCopy has in some of its columns, or for their periods.
func (r *run) partitionsWritten(named, given columns, transforms map[string]schema.Transform) (string, error) {
	var places []string
	for _, c := range named {
		i := slices.Index(given.names(), c.Name)
		if i < 0 {
			return "", fault.Invalidf("the rows lack the partition column %q; give it a value in PARTITION, or name it", c.Name)
		}
		place := fmt.Sprintf("#%d", i+1)
		if t := transforms[c.Name]; t != schema.Identity {
			place = fmt.Sprintf("date_trunc('%s', %s::%s)::%[3]s", t, place, duck.TypeName(c.Type))
		}
		places = append(places, place)
	}
	return r.filterOfRows("SELECT DISTINCT "+strings.Join(places, ", ")+" FROM "+sourceCopy, named, transforms)
}

// filterOfRows returns a filter for the rows of a query, which has values for some columns.
func (r *run) filterOfRows(query string, tested columns, transforms map[string]schema.Transform) (string, error) {
	rows, err := r.query(query, tested.names()...)
	if err != nil {
		return "", err
	}
	filter := rowFilter{transforms: transforms}
	err = forEachBatch(rows, func(batch arrow.RecordBatch) error { return filter.add(batch, tested, math.MaxInt) })
	return filter.String(), err
}
