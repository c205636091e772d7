package model

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// reader is a table or a snapshot.
type reader interface {
	Scan(context.Context, table.Query) iter.Seq2[arrow.RecordBatch, error]
	Count(context.Context, table.Query) (int64, error)
	Get(context.Context, table.Key, ...string) (arrow.RecordBatch, error)
	Lookup(context.Context, []table.Key, ...string) (arrow.RecordBatch, []int, error)
}

// snapshot stays open while other operations run.
type snapshot struct {
	*table.Snapshot
	commit int64
}

// query is a question and the model's answer.
type query struct {
	table.Query
	columns []column
	want    []string
}

func (d *Driver) randomProjection(l *layout) (columns []column, names []string) {
	if d.oneIn(3) {
		return l.columns, nil
	}
	columns = some(&d.generator, pick(&d.generator, l.columns, l.readable()))
	return columns, namesOf(columns)
}

func (d *Driver) randomQuery(v version) query {
	where := d.randomFilter(v.layout)
	q := query{Query: table.Query{Where: where.text, Params: where.params, Threads: pick(&d.generator, 0, 1, 2, 5)}}
	q.columns, q.Columns = d.randomProjection(v.layout)
	if d.oneIn(10) {
		q.Limit = 1 + d.Int64N(int64(d.keys))
	}
	q.want = v.texts(where, q.columns)
	d.logf("  read %v where %v, limit %d, %d threads", q.Columns, where, q.Limit, q.Threads)
	return q
}

func (v version) texts(where condition, columns []column) (texts []string) {
	for _, r := range v.rows(where) {
		texts = append(texts, r.text(columns))
	}
	return texts
}

func (q query) count() int {
	if q.Limit > 0 {
		return min(int(q.Limit), len(q.want))
	}
	return len(q.want)
}

func (q query) checkCount(n int64, err error) error {
	if err == nil && n != int64(q.count()) {
		return wrongf("counted %d rows, want %d", n, q.count())
	}
	return err
}

// everything returns the query of all rows and columns.
func (v version) everything() query {
	return query{columns: v.layout.columns, want: v.texts(condition{}, v.layout.columns)}
}

func (q query) check(batches iter.Seq2[arrow.RecordBatch, error]) error {
	var got []string
	for batch, err := range batches {
		if err != nil {
			return err
		}
		texts, err := textsOf(batch, q.columns)
		if err != nil {
			return err
		}
		got = append(got, texts...)
	}
	if len(got) == q.count() && len(surplus(got, q.want)) == 0 {
		return nil
	}
	return difference(got, q.want)
}

// surplus returns what is left of a when each of b is taken from it once.
func surplus(a, b []string) (left []string) {
	counts := map[string]int{}
	for _, text := range b {
		counts[text]++
	}
	for _, text := range a {
		counts[text]--
		if counts[text] < 0 {
			left = append(left, text)
		}
	}
	return left
}

func difference(got, want []string) error {
	show := func(texts []string) string {
		slices.Sort(texts)
		return fmt.Sprintf("%d\n\t%s", len(texts), strings.Join(texts[:min(len(texts), 8)], "\n\t"))
	}
	return wrongf("got %d rows, want %d\nsurplus: %s\nmissing: %s", len(got), len(want), show(surplus(got, want)), show(surplus(want, got)))
}

// randomReader returns the table, or a snapshot that is open.
func (d *Driver) randomReader() (reader, int64) {
	if len(d.snapshots) == 0 || d.oneIn(2) {
		return d.table, d.model.newest()
	}
	s := pick(&d.generator, d.snapshots...)
	d.logf("in a snapshot:")
	return s.Snapshot, s.commit
}

func (d *Driver) scan(ctx context.Context) error {
	from, commit := d.randomReader()
	s, isSnapshot := from.(*table.Snapshot)
	var at table.At
	var want outcome
	if !isSnapshot && d.oneIn(3) {
		commit, at, want = d.randomPastCommit()
	}
	d.logf("at commit %d:", commit)
	q := d.randomQuery(d.model.versions[commit])
	q.At = at
	var err error
	switch {
	case d.oneIn(5):
		err = q.checkCount(from.Count(ctx, q.Query))
	case isSnapshot && d.oneIn(2):
		q.Limit = 0
		err = q.check(readSplits(ctx, s, q.Query))
	default:
		err = q.check(from.Scan(ctx, q.Query))
	}
	return errorOf(d.checkOutcome(want, err))
}

// readSplits lists all the splits, and then reads them last to first.
func readSplits(ctx context.Context, s *table.Snapshot, q table.Query) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		var splits []*table.Split
		for split, err := range s.Splits(ctx, q) {
			if err != nil {
				yield(nil, err)
				return
			}
			splits = append(splits, split)
		}
		for _, split := range slices.Backward(splits) {
			batch, err := split.Read(ctx)
			if !yield(batch, err) || err != nil {
				return
			}
			batch.Release()
		}
	}
}

// checkAll compares all but the table's past with the model.
func (d *Driver) checkAll(ctx context.Context) error {
	d.logf("check everything")
	summary, err := d.summary(ctx)
	if err != nil {
		return err
	}
	if want := d.model.summary(); summary != want {
		return wrongf("the table has %s\nthe model has %s", summary, want)
	}
	if err := d.model.head().everything().check(d.table.Scan(ctx, table.Query{})); err != nil {
		return err
	}
	if err := d.checkSibling(ctx); err != nil {
		return err
	}
	return d.checkViews(ctx)
}

func (d *Driver) openOrCloseSnapshot(ctx context.Context) error {
	if len(d.snapshots) > 0 && d.oneIn(2) {
		s := d.snapshots[0]
		d.logf("close the snapshot at %d", s.commit)
		d.snapshots = d.snapshots[1:]
		return s.Close()
	}
	commit, at, want := d.randomPastCommit()
	d.logf("open a snapshot at %d", commit)
	s, err := d.table.Snapshot(ctx, at)
	ok, err := d.checkOutcome(want, err)
	if ok {
		d.snapshots = append(d.snapshots, snapshot{s, commit})
	}
	return err
}

// openScan has given its first batch, and waits while other operations run.
type openScan struct {
	query
	commit int64
	rest   iter.Seq2[arrow.RecordBatch, error]
	stop   func()
}

func (d *Driver) beginScan(ctx context.Context) error {
	d.logf("at commit %d:", d.model.newest())
	s := &openScan{query: d.randomQuery(d.model.head()), commit: d.model.newest()}
	d.logf("  and leave that scan open")
	next, stop := iter.Pull2(d.table.Scan(ctx, s.Query))
	batch, err, more := next()
	s.stop, s.rest = stop, func(yield func(arrow.RecordBatch, error) bool) {
		for more && yield(batch, err) {
			batch, err, more = next()
		}
	}
	d.scans = append(d.scans, s)
	return nil
}

func (d *Driver) finishScan(context.Context) error {
	if len(d.scans) == 0 {
		return nil
	}
	s := d.scans[0]
	defer s.stop()
	d.scans = d.scans[1:]
	d.logf("finish the scan at %d", s.commit)
	return s.check(s.rest)
}

func (d *Driver) lookup(ctx context.Context) error {
	from, commit := d.randomReader()
	d.logf("at commit %d:", commit)
	return d.lookupIn(ctx, from, d.model.versions[commit])
}

func (d *Driver) lookupIn(ctx context.Context, from reader, v version) error {
	if !v.layout.keyed() {
		return nil
	}
	columns, names := d.randomProjection(v.layout)
	keys := make([]table.Key, pick(&d.generator, 1, 1, 5, 40, min(d.keys, 2000)))
	var want []string
	var wantFound []int
	for i := range keys {
		key := d.randomKey(v.layout)
		for _, c := range v.layout.keyColumns() {
			keys[i] = append(keys[i], c.typ.goValue(key[c.id]))
		}
		if r := v.entries[v.layout.keyOf(key)].row; r != nil {
			want, wantFound = append(want, r.text(columns)), append(wantFound, i)
		}
	}
	d.logf("  look up %v of %d keys: %v", names, len(keys), keys[:min(len(keys), 5)])

	var batch arrow.RecordBatch
	var found []int
	var absent outcome
	var err error
	if len(keys) == 1 {
		absent.fails(want == nil, table.ErrNotFound)
		batch, err = from.Get(ctx, keys[0], names...)
		found = []int{0}
	} else {
		batch, found, err = from.Lookup(ctx, keys, names...)
	}
	if errors.Is(err, table.ErrNotFound) && want != nil {
		return wrongf("got %v, want %s", err, want[0])
	}
	if ok, err := d.checkOutcome(absent, err); !ok {
		return err
	}
	got, err := textsOf(batch, columns)
	switch {
	case err != nil:
		return err
	case !slices.Equal(got, want):
		return difference(got, want)
	case !slices.Equal(found, wantFound):
		return wrongf("found the keys %v, want %v", found, wantFound)
	}
	return nil
}
