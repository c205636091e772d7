package table

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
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

// Time returns the time that names the commit, if one does.
func (at At) Time() (time.Time, bool) { return at.time, at.kind == atTime }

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
