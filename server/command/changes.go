package command

import (
	"errors"

	"github.com/tarnlake/tarn/table"
)

// Changes is what the flags of changes say, but for those of its output.
type Changes struct {
	Query table.ChangeQuery
	NoAck bool
}

// Flags returns the flags, which fill c.
func (c *Changes) Flags() []Flag {
	q := &c.Query
	follow := toggle(&q.Follow, "follow", "wait for further commits until stopped")
	follow.Letter = "f"
	return []Flag{
		{Name: "from", Set: c.setFrom,
			Usage: "start after this `COMMIT`, or with \"snapshot\" from the current rows (default the consumer's position, else 0)"},
		Number(&q.To, "to", "end with this `COMMIT` (default the newest)"),
		Choice(&q.Mode, "mode", "the `MODE`: %s (default retract)", "retract", "upsert", "append"),
		Names(&q.Columns, "columns", "the `COLUMNS` to give, as a,b (default all)"),
		Name(&q.Consumer, "consumer", "go on from the position stored under this `NAME`, and move it past what is printed"),
		toggle(&c.NoAck, "no-ack", "leave the consumer's position as it is").needing("consumer"),
		follow,
	}
}

func (c *Changes) setFrom(text string) error {
	q := &c.Query
	q.From, q.FromSnapshot = nil, text == "snapshot"
	if !q.FromSnapshot && Number(&q.From, "", "").Set(text) != nil {
		return errors.New("give a commit's number, or snapshot")
	}
	return nil
}
