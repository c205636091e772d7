package model

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tarnlake/tarn/table"
)

func (d *Driver) alter(ctx context.Context) error {
	head, next := d.model.head(), d.model.clone()
	l, alteration, text := d.randomAlteration(head.layout)
	if l == nil {
		return nil
	}
	var want outcome
	for _, q := range d.views {
		if q.mayOverflow(l) {
			return nil
		}
		want.fails(!q.fits(l), table.ErrInvalid)
	}
	d.logf("%s", text)
	next.versions = append(next.versions, version{layout: l, content: head.withDefaults(l)})
	return d.attempt(next, want, func() error {
		commit, err := d.table.Alter(ctx, alteration)
		return next.checkCommit(table.Commit{Number: commit}, err)
	})
}

func (d *Driver) set(ctx context.Context) error {
	name, value := d.randomSetting(d.model.head().layout)
	d.logf("set %s=%s", name, value)
	return errorOf(d.table.Alter(ctx, table.Set(name, value)))
}

func (d *Driver) tag(ctx context.Context) error {
	name, commit, next := pick(&d.generator, "x", "y", "z"), d.recentCommit(), d.model.clone()
	var want outcome
	if _, exists := next.tags[name]; exists {
		d.logf("drop tag %s", name)
		delete(next.tags, name)
		return d.attempt(next, want, func() error { return d.table.DropTag(ctx, name) })
	}
	d.logf("tag %d as %s", commit, name)
	next.tags[name] = commit
	want.mayFail(commit < next.floor, table.ErrExpired)
	return d.attempt(next, want, func() error { return errorOf(d.table.AddTag(ctx, name, table.AtCommit(commit))) })
}

// randomPastCommit returns some commit, by number or by tag.
func (d *Driver) randomPastCommit() (commit int64, at table.At, want outcome) {
	if tags := slices.Sorted(maps.Keys(d.model.tags)); len(tags) > 0 && d.oneIn(3) {
		name := pick(&d.generator, tags...)
		return d.model.tags[name], table.AtTag(name), want
	}
	commit = d.recentCommit()
	want.mayFail(commit < d.model.floor && !slices.Contains(slices.Collect(maps.Values(d.model.tags)), commit), table.ErrExpired)
	return commit, table.AtCommit(commit), want
}

func (d *Driver) restore(ctx context.Context) error {
	commit, at, want := d.randomPastCommit()
	d.logf("restore %d", commit)
	next := d.model.clone()
	l := next.head().layout
	restored, fits := next.versions[commit].under(l, l.columns)
	want.fails(!fits, table.ErrInvalid)
	next.versions = append(next.versions, version{layout: l, content: restored, overwrite: &condition{}})
	return d.attempt(next, want, func() error {
		restored, err := d.table.Restore(ctx, at)
		return next.checkCommit(table.Commit{Number: restored.Commit}, err)
	})
}

const consumer = "reader"

// consume moves the consumer, which keeps commits from expiring, or drops it.
func (d *Driver) consume(ctx context.Context) error {
	next := d.model.clone()
	position, exists := next.consumers[consumer]
	call := func() error { return d.table.Ack(ctx, consumer, next.consumers[consumer]) }
	if exists && d.oneIn(3) {
		delete(next.consumers, consumer)
		call = func() error { return d.table.DropConsumer(ctx, consumer) }
	} else {
		next.consumers[consumer] = max(position, next.floor, d.recentCommit())
	}
	d.logf("consumers become %v", next.consumers)
	return d.attempt(next, outcome{}, call)
}

func (d *Driver) compact(ctx context.Context) error {
	var where condition
	if columns := d.model.head().layout.overwritable(); len(columns) > 0 && d.oneIn(2) {
		where = d.randomCondition(columns, 0)
	}
	d.logf("compact %v", where)
	return d.table.Compact(ctx, table.CompactOptions{Where: where.text, Params: where.params})
}

func (d *Driver) maintain(ctx context.Context) error {
	d.logf("maintain")
	return d.table.Maintain(ctx)
}

func (d *Driver) grow(ctx context.Context) error {
	d.grown++
	if d.grown > 3 || d.spec.Index != table.IndexExtensible {
		return nil
	}
	d.logf("grow")
	return d.table.Grow(ctx)
}

func (d *Driver) clean(ctx context.Context) error {
	var o table.CleanOptions
	if !d.oneIn(3) {
		o.Retain = new(time.Duration)
		d.model.expire()
	}
	d.logf("clean; history is due from commit %d", d.model.floor)
	return errorOf(d.table.Clean(ctx, o))
}

// summary shows all of the table's state but its rows.
func (d *Driver) summary(ctx context.Context) (string, error) {
	description, err1 := d.table.Describe(ctx)
	streamList, err2 := d.table.Streams(ctx)
	tagList, err3 := d.table.Tags(ctx)
	consumerList, err4 := d.table.Consumers(ctx)
	catalog, err5 := d.catalogSummary(ctx)
	streams, tags, consumers := map[string]string{}, map[string]int64{}, map[string]int64{}
	for _, s := range streamList {
		streams[s.Name] = streamSummary(*cmp.Or(s.Epoch, new(int64)), s.State, s.Prepared, s.Claims)
	}
	for _, t := range tagList {
		tags[t.Name] = t.Commit
	}
	for _, c := range consumerList {
		if c.Name == consumer { // the caller may add others, as views are
			consumers[c.Name] = c.Position
		}
	}
	return summaryOf(catalog, description.Commit, streams, tags, consumers), errors.Join(err1, err2, err3, err4, err5)
}
