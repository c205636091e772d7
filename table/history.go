package table

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// At names a commit of a table. The zero value is the newest.
type At struct {
	kind   atKind
	commit int64
	time   time.Time
	tag    string
}

type atKind uint8

const (
	atNewest atKind = iota
	atCommit
	atTime
	atTag
)

// AtCommit names a commit by its number.
func AtCommit(number int64) At { return At{kind: atCommit, commit: number} }

// AtTime names the commit that was the newest at some time.
func AtTime(t time.Time) At { return At{kind: atTime, time: t} }

// AtTag names a commit by its tag.
func AtTag(name string) At { return At{kind: atTag, tag: name} }

// timeLayouts are tried in turn. Each also takes fractions of a second.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07", "2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly,
}

// ParseAt reads a commit's number, a time such as 2024-03-01T10:00:00Z (UTC if it has no zone), or else a tag.
// Empty text is the newest commit.
func ParseAt(text string) (At, error) {
	if text == "" {
		return At{}, nil
	}
	switch number, err := strconv.ParseInt(text, 10, 64); {
	case err == nil:
		return AtCommit(number), nil
	case errors.Is(err, strconv.ErrRange):
		return At{}, fault.Invalidf("%s is too large to be a commit", text)
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return AtTime(t), nil
		}
	}
	return AtTag(text), nil
}

// pin pins the commit that at names.
func (t *Table) pin(ctx context.Context, at At) (pin *txnlog.Pin, err error) {
	switch at.kind {
	case atNewest:
		return t.eng().Log.Pin(ctx, t.id())
	case atTime:
		at.commit, err = t.eng().Log.CommitAt(ctx, t.id(), at.time)
	case atTag:
		at.commit, err = t.tagged(ctx, at.tag)
	case atCommit:
		err = t.checkNumber(at.commit)
	}
	if err != nil {
		return nil, err
	}
	return t.eng().Log.PinAt(ctx, t.id(), at.commit)
}

// checkNumber keeps a caller's number from being taken for txnlog.Newest.
func (t *Table) checkNumber(commit int64) error {
	if commit == manifest.Forever {
		return fault.NotFoundf("table %q has no commit %d", t.Name(), commit)
	}
	return nil
}

func (t *Table) tagged(ctx context.Context, name string) (int64, error) {
	head, err := t.eng().Log.Head(ctx, t.id())
	if err != nil {
		return 0, err
	}
	tag, ok := head.Tags[name]
	if !ok {
		return 0, fault.NotFoundf("tag %q not found in table %q (name a tag, a commit's number or a time such as 2024-03-01T10:00:00Z)%s",
			name, t.Name(), fault.Suggest(name, slices.Sorted(maps.Keys(head.Tags))))
	}
	return tag.Commit, nil
}

// LogEntry is the record of one commit.
type LogEntry struct {
	Commit int64     `json:"commit"`
	Time   time.Time `json:"time"`
	Kind   string    `json:"kind"`  // "create", "write", "transaction", "overwrite", "restore", "alter" or "refresh"
	Rows   int64     `json:"rows"`  // the changes that it was given
	Bytes  int64     `json:"bytes"` // what they took on disk
	Stream string    `json:"stream,omitempty"`
	Epoch  *int64    `json:"epoch,omitempty"`
}

// Log yields the commits that have not expired, oldest first.
func (t *Table) Log(ctx context.Context) iter.Seq2[LogEntry, error] {
	return engine.Seq(ctx, t.eng(), func(ctx context.Context, emit func(LogEntry) error) error {
		for c, err := range t.eng().Log.Commits(ctx, t.id(), 0, txnlog.Newest) {
			if err != nil {
				return err
			}
			entry := LogEntry{Commit: c.Number, Time: timeOf(c.Time), Kind: c.Kind.String(), Rows: c.Rows, Bytes: c.Bytes, Stream: c.Stream}
			if c.Epoch != nil {
				entry.Epoch = new(*c.Epoch)
			}
			if err := emit(entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// timeOf converts a time of the timeline, where 0 is never.
func timeOf(microseconds int64) time.Time {
	if microseconds == 0 {
		return time.Time{}
	}
	return time.UnixMicro(microseconds).UTC()
}

// Tag names a commit, and keeps that one commit readable.
type Tag struct {
	Name   string    `json:"tag"`
	Commit int64     `json:"commit"`
	Time   time.Time `json:"time"` // of the commit
}

// AddTag names a commit, and returns its number. The name cannot be a number or a time. One that is taken is ErrExists.
func (t *Table) AddTag(ctx context.Context, name string, at At) (commit int64, err error) {
	if err := schema.CheckName("tag", name); err != nil {
		return 0, err
	}
	if parsed, _ := ParseAt(name); parsed.kind != atTag {
		return 0, fault.Invalidf("the tag name %q would be taken for a commit or a time; start it with a letter", name)
	}
	err = t.eng().Change(ctx, func(ctx context.Context) error {
		pin, err := t.pin(ctx, at)
		if err != nil {
			return err
		}
		defer pin.Release()
		commit = pin.Commit
		return t.eng().Log.AddTag(ctx, t.id(), name, commit)
	})
	return commit, err
}

// Tags lists the table's tags by name.
func (t *Table) Tags(ctx context.Context) ([]Tag, error) {
	head, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	var tags []Tag
	for _, name := range slices.Sorted(maps.Keys(head.Tags)) {
		tags = append(tags, Tag{name, head.Tags[name].Commit, timeOf(head.Tags[name].Time)})
	}
	return tags, nil
}

// DropTag removes a tag, and lets its commit expire.
func (t *Table) DropTag(ctx context.Context, name string) error {
	return t.eng().Change(ctx, func(ctx context.Context) error { return t.eng().Log.DropTag(ctx, t.id(), name) })
}

// Restored is the outcome of a Restore.
type Restored struct {
	Commit  int64    // the new commit
	From    int64    // the one that it brought back
	Streams []string // those whose commits it undid; their epochs and state stay as they were
}

// Restore brings back the rows and tombstones of an earlier commit, as a new commit under the current schema.
// It counts as an overwrite: it is ErrConflict if something is written meanwhile.
func (t *Table) Restore(ctx context.Context, to At) (r Restored, err error) {
	err = t.eng().Change(ctx, func(ctx context.Context) error {
		old, err := t.pin(ctx, to)
		if err != nil {
			return err
		}
		defer old.Release()
		head := old.Table
		if head.View != nil {
			return fault.Invalidf("%q is a view, which follows its source; restore that instead", t.Name())
		}
		files := t.eng().Log.Reserve()
		defer files.Release()
		changes, err := t.eng().Service.Rewrite(ctx, old.Snapshot, head.Schema(), files)
		if err != nil {
			return err
		}
		outcome, err := t.eng().Log.Commit(ctx, t.id(), manifest.Write{
			Changes:   changes,
			Overwrite: &manifest.Overwrite{Began: head.Commit, SchemaAt: head.Commit, Restore: true, From: old.Commit},
		})
		if err != nil {
			return err
		}
		r = Restored{Commit: outcome.Commit.Number, From: old.Commit}
		for _, name := range slices.Sorted(maps.Keys(head.Streams)) {
			if head.Streams[name].Commit > old.Commit {
				r.Streams = append(r.Streams, name)
			}
		}
		return nil
	})
	return r, err
}
