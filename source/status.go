package source

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

// StateTable is the table in which a lake's mirrors keep their settings and positions.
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
			Running: !p.Stopped && time.Since(p.Updated) < 4*catalog.Heartbeat, RetainedBytes: p.RetainedBytes,
			CopiedRows: p.CopiedRows, Changes: p.Changes, Tables: m.Kept(), Copying: p.Copying, CopyDone: p.CopyDone, CopyTotal: p.CopyTotal,
		}
		if (!s.Running || s.Error != "") && !p.FreshAt.IsZero() {
			s.Lag = time.Since(p.FreshAt)
		}
		all = append(all, s)
	}
	return all, err
}

var metrics = []struct {
	name, kind, help string
	value            func(Status) float64
}{
	{"up", "gauge", "1 if the mirror is running and connected.", func(s Status) float64 {
		if s.Running && s.Error == "" {
			return 1
		}
		return 0
	}},
	{"lag_seconds", "gauge", "How far the lake is behind the source.", func(s Status) float64 { return s.Lag.Seconds() }},
	{"retained_bytes", "gauge", "The log that the source keeps for the mirror.", func(s Status) float64 { return float64(s.RetainedBytes) }},
	{"copied_rows_total", "counter", "Rows that were copied.", func(s Status) float64 { return float64(s.CopiedRows) }},
	{"changes_total", "counter", "Rows that came from the log.", func(s Status) float64 { return float64(s.Changes) }},
	{"tables", "gauge", "Tables that the mirror keeps.", func(s Status) float64 { return float64(len(s.Tables)) }},
	{"copying_tables", "gauge", "Tables that are being copied, or wait to be.", func(s Status) float64 { return float64(s.Copying) }},
}

// WriteMetrics writes the status of a lake's mirrors in Prometheus's text format, to follow [table.Lake.WriteMetrics].
func WriteMetrics(ctx context.Context, lake *table.Lake, w io.Writer) error {
	all, err := Mirrors(ctx, lake)
	if err != nil || len(all) == 0 {
		return err
	}
	var page strings.Builder
	for _, m := range metrics {
		fmt.Fprintf(&page, "# HELP tarn_mirror_%s %s\n# TYPE tarn_mirror_%[1]s %[3]s\n", m.name, m.help, m.kind)
		for _, s := range all {
			fmt.Fprintf(&page, "tarn_mirror_%s{mirror=%q} %s\n", m.name, s.Name, strconv.FormatFloat(m.value(s), 'f', -1, 64))
		}
	}
	_, err = io.WriteString(w, page.String())
	return err
}
