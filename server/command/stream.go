package command

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/tarnlake/tarn/table"
)

// Stream is a line of stream list --json.
type Stream struct {
	Name     string    `json:"stream"`
	Epoch    *int64    `json:"epoch"`
	State    string    `json:"state"`
	Binary   []byte    `json:"state_base64,omitempty"` // in place of a state that is not text
	Prepared []int64   `json:"prepared"`
	Claims   []string  `json:"claims"`
	Position int64     `json:"position"`
	Commit   int64     `json:"commit"`
	Time     time.Time `json:"time,omitzero"`
}

// Streams returns the lines of stream list --json.
func Streams(ctx context.Context, t *table.Table) (lines []Stream, _ error) {
	streams, err := t.Streams(ctx)
	for _, s := range streams {
		line := Stream{
			Name: s.Name, Epoch: s.Epoch, State: string(s.State), Prepared: orEmpty(s.Prepared), Claims: orEmpty(s.Claims),
			Position: s.Position, Commit: s.Commit, Time: s.Time,
		}
		if !utf8.Valid(s.State) {
			line.State, line.Binary = "", s.State
		}
		lines = append(lines, line)
	}
	return lines, err
}
