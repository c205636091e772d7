package table

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
)

// Consumer is a named reader of changes. The history after its position does not expire.
type Consumer struct {
	Name     string    `json:"consumer"`
	Position int64     `json:"position"` // the last commit that it acknowledged
	Lag      int64     `json:"lag"`      // how many commits came after that
	Time     time.Time `json:"time"`     // when it last moved
}

// Consumers lists the table's consumers by name.
func (t *Table) Consumers(ctx context.Context) ([]Consumer, error) {
	head, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	return consumersOf(head), nil
}

func consumersOf(head *manifest.Table) []Consumer {
	consumers := make([]Consumer, 0, len(head.Consumers))
	for _, name := range slices.Sorted(maps.Keys(head.Consumers)) {
		c := head.Consumers[name]
		consumers = append(consumers, Consumer{name, c.Position, head.Commit - c.Position, timeOf(c.Time)})
	}
	return consumers
}

// Ack durably moves a consumer to a commit whose changes it has dealt with, making the consumer if there is none.
func (t *Table) Ack(ctx context.Context, consumer string, commit int64) error {
	return t.unstaged(ctx, "a change to a consumer", func(ctx context.Context) error {
		head, err := t.eng().Log.Head(ctx, t.id())
		if err != nil {
			return err
		}
		if err := checkConsumer(head, consumer); err != nil {
			return err
		}
		return t.eng().Log.Ack(ctx, t.id(), consumer, commit)
	})
}

// DropConsumer forgets a consumer, and lets the history that it kept expire.
func (t *Table) DropConsumer(ctx context.Context, name string) error {
	return t.unstaged(ctx, "a change to a consumer", func(ctx context.Context) error { return t.eng().Log.DropConsumer(ctx, t.id(), name) })
}
