package source

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

// StateTable is the table in which a lake's mirrors keep their settings and positions, and the readers of topics their status.
const StateTable = catalog.TableName

// Status is how far a mirror has come.
type Status struct {
	Name     string    `json:"mirror"`
	Source   string    `json:"source"`   // its address, with no password
	Position string    `json:"position"` // in the source's log, in the source's own notation
	Running  bool      `json:"running"`
	Updated  time.Time `json:"updated,omitzero"` // when it last stored its status
	// Error says why it stopped, or what it is trying again after.
	Error string `json:"error,omitempty"`
	// Lag is how far the lake is behind the source.
	Lag time.Duration `json:"lag_ns"`
	// RetainedBytes is the log that the source keeps for the mirror.
	RetainedBytes int64 `json:"retained_bytes"`
	// CopiedRows and Changes count, since the mirror was made, the rows that it copied and those that came from the log.
	CopiedRows int64 `json:"copied_rows"`
	Changes    int64 `json:"changes"`
	// Tables names the lake's tables that it keeps.
	Tables []string `json:"tables"`
	// Copying counts the tables that are being copied or wait to be. They have about CopyTotal rows, and CopyDone are read.
	Copying   int   `json:"copying"`
	CopyDone  int64 `json:"copy_done"`
	CopyTotal int64 `json:"copy_total"`
}

// Mirrors returns the status of each of a lake's mirrors, whichever process runs them.
func Mirrors(ctx context.Context, lake *table.Lake) ([]Status, error) {
	mirrors, err := catalog.LoadAll(ctx, lake)
	var all []Status
	for _, m := range mirrors {
		p := m.Progress
		s := Status{
			Name: m.Name, Source: m.Settings.Address, Position: p.Position, Updated: p.Updated, Error: p.Error, Lag: p.Lag,
			Running: p.Running(), RetainedBytes: p.RetainedBytes,
			CopiedRows: p.CopiedRows, Changes: p.Changes, Tables: m.Kept(), Copying: p.Copying, CopyDone: p.CopyDone, CopyTotal: p.CopyTotal,
		}
		if (!s.Running || s.Error != "") && !p.FreshAt.IsZero() {
			s.Lag = time.Since(p.FreshAt)
		}
		all = append(all, s)
	}
	return all, err
}
