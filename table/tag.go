package table

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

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
	err = t.unstaged(ctx, "a change to a tag", func(ctx context.Context) error {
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
	return t.unstaged(ctx, "a change to a tag", func(ctx context.Context) error { return t.eng().Log.DropTag(ctx, t.id(), name) })
}
