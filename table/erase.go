package table

import (
	"cmp"
	"context"
	"time"

	"github.com/tarnlake/tarn/table/internal/erase"
)

// EraseOptions say which rows to erase.
type EraseOptions struct {
	// Where is a filter, and Params are the values of its ? marks.
	Where  string
	Params []any
	// Wait is how long readers and consumers that hold the rows are given to move on: 5 seconds if it is 0, and no time if it is negative.
	Wait time.Duration
}

// Erased is the outcome of an Erase.
type Erased struct {
	Table      string `json:"table"`
	Commit     int64  `json:"commit"`     // the one that deleted the rows, or the newest if none matched
	Rows       int64  `json:"rows"`       // how many it deleted
	Tombstones int64  `json:"tombstones"` // how many keys lost theirs

	// These count the table and its views together.
	Commits int64 `json:"expired_commits"`
	Files   int   `json:"removed_files"`
	Bytes   int64 `json:"removed_bytes"`

	Views     []string `json:"views"`     // those that were refreshed and purged
	Published []string `json:"published"` // the table and the views whose Iceberg tables were left one snapshot
	// PendingRemotes are the URLs of the remotes that still have the rows, until the lake is next shipped to them.
	PendingRemotes []string `json:"pending_remotes"`
}

// Erase deletes the rows that match a filter, and the tombstones whose keys do. It then expires the earlier history of the table
// and of its views, and removes the rows' bytes from their files, from their published tables and from the timeline. Remotes are
// purged by whoever ships to them next. Writers and readers go on meanwhile, in any process. It costs about what [Table.Compact] does.
//
// If a tag, a consumer, a reader or a prepared epoch still holds any of the rows, the error is ErrConflict and names it. After that,
// any other error or a crash, call it again with the same filter to finish. With an error, the outcome says what was done so far.
func (t *Table) Erase(ctx context.Context, o EraseOptions) (Erased, error) {
	e := Erased{Table: t.Name(), Views: []string{}, Published: []string{}, PendingRemotes: []string{}}
	err := t.unstaged(ctx, "an erase", func(ctx context.Context) error {
		o.Wait = cmp.Or(o.Wait, 5*time.Second)
		r, err := erase.Run(ctx, t.eng(), t.id(), erase.Options(o))
		e.Commit, e.Rows, e.Tombstones, e.Commits, e.Files, e.Bytes = r.Commit, r.Rows, r.Tombstones, r.Commits, r.Files, r.Bytes
		e.Views, e.Published = append(e.Views, r.Views...), append(e.Published, r.Published...)
		if err != nil {
			return err
		}
		remotes, err := remotesOf(ctx, t.eng())
		for _, remote := range remotes {
			if remote.PurgePending {
				e.PendingRemotes = append(e.PendingRemotes, remote.URL)
			}
		}
		return err
	})
	return e, err
}
