package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// WriteMetrics writes what [Table.Describe] says of every table in Prometheus's text format, as the handler
// of a /metrics page needs.
func (l *Lake) WriteMetrics(ctx context.Context, w io.Writer) error {
	names, err := l.Tables(ctx)
	if err != nil {
		return err
	}
	remotes, err := l.Remotes(ctx)
	if err != nil {
		return err
	}
	m := metrics{}
	for _, r := range remotes {
		m.addRemote(r)
	}
	if r, ok := l.Replica(); ok {
		m.addReplica(r)
	}
	for _, name := range names {
		var d Description
		t, err := l.Table(ctx, name)
		if err == nil {
			d, err = t.Describe(ctx)
		}
		switch {
		case err == nil:
			m.addTable(d, l.eng().Now())
		case !errors.Is(err, ErrNotFound): // else it was dropped meanwhile
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if _, err := m[name].WriteTo(w); err != nil {
			return err
		}
	}
	return nil
}

// metrics has the text of each metric by name, since the format wants a metric's samples together.
type metrics map[string]*bytes.Buffer

func (m metrics) addTable(d Description, now time.Time) {
	table, failing := label("table", d.Table), 0.0
	if d.LastError != "" {
		failing = 1
	}
	m.add("commits_total", "The number of the newest commit.", table, float64(d.Commit))
	m.add("rows_written_total", "Changes that were committed since the lake's owner opened it.", table, float64(d.RowsWritten))
	m.add("rows_rejected_total", "Records that were set aside since the lake's owner opened it.", table, float64(d.RowsRejected))
	m.add("rows_expired_total", "Rows that expired since the lake's owner opened it.", table, float64(d.RowsExpired))
	m.add("oldest_commit", "The oldest commit that can be read.", table, float64(d.Oldest))
	m.add("partitions", "Partitions.", table, float64(d.Partitions))
	m.add("buckets", "Buckets in all partitions.", table, float64(d.Buckets))
	m.add("base_files", "Base files.", table, float64(d.BaseFiles))
	m.add("log_blocks", "Log blocks not yet compacted.", table, float64(d.LogBlocks))
	m.add("live_bytes", "Bytes that the newest commit reads.", table, float64(d.LiveBytes))
	m.add("log_bytes", "Live bytes that are in log blocks.", table, float64(d.LogBytes))
	m.add("history_bytes", "Bytes that only earlier commits need.", table, float64(d.HistoryBytes))
	m.add("worst_file_group_log_blocks", "Log blocks of the file group that has the most.", table, float64(d.Worst.LogBlocks))
	m.add("pending_plans", "Maintenance plans that are due.", table, float64(d.PendingPlans))
	m.add("maintenance_failing", "1 if the last maintenance failed.", table, failing)
	var idle time.Duration
	for _, w := range d.Workers {
		idle = max(idle, w.Idle)
	}
	m.add("maintenance_stopped_seconds", "For how long a process that is maintaining the table has not run.", table, idle.Seconds())
	m.add("maintenance_written_bytes_total", "Bytes that this process's maintenance wrote.", table, float64(d.MaintenanceBytes))
	m.add("throttle_delay_seconds", "What back-pressure now adds to each commit.", table, d.Delay.Seconds())
	m.add("throttled_seconds_total", "Time that this process's commits were held back.", table, d.Throttled.Seconds())
	if p := d.Publication; p != (Publication{}) {
		m.add("published_lag_commits", "Commits that the newest Iceberg snapshot lacks.", table, float64(d.Commit-p.Commit))
		m.add("published_snapshots", "Iceberg snapshots.", table, float64(p.Snapshots))
		m.add("published_files", "Files that the Iceberg table keeps beside the live ones.", table, float64(p.Files))
		m.add("published_bytes", "Bytes that the Iceberg table keeps beside the live ones.", table, float64(p.Bytes))
	}
	seen := map[string]bool{} // readers have no name; the first is the oldest
	for _, h := range d.Holders {
		if labels := table + "," + label("kind", h.Kind) + "," + label("name", h.Name); !seen[labels] {
			seen[labels] = true
			m.add("history_held_commits", "How many commits back something keeps history.", labels, float64(d.Commit-h.Commit))
		}
	}
	for _, c := range d.Consumers {
		m.add("consumer_lag_commits", "Commits that a consumer has not acknowledged.", table+","+label("consumer", c.Name), float64(c.Lag))
	}
	for _, s := range d.Streams {
		stream := table + "," + label("stream", s.Name)
		m.add("stream_lag_commits", "The table's commits since a stream's last.", stream, float64(s.Lag))
		m.add("stream_prepared_epochs", "Epochs that are prepared and not committed.", stream, float64(s.Prepared))
		if !s.Time.IsZero() {
			m.add("stream_lag_seconds", "Time since a stream's last commit.", stream, now.Sub(s.Time).Seconds())
		}
	}
}

func (m metrics) addRemote(r Remote) {
	remote := label("remote", r.URL)
	flag := func(name, help string, set bool) {
		value := 0.0
		if set {
			value = 1
		}
		m.add(name, help, remote, value)
	}
	m.add("remote_lag_seconds", "Time since the first change that a remote lacks; 0 if it lacks none.", remote, r.Lag.Seconds())
	if !r.Moment.IsZero() {
		m.add("remote_moment_timestamp_seconds", "When a remote last had all that the lake did.", remote, float64(r.Moment.UnixMicro())/1e6)
	}
	flag("remote_shipping", "1 if some process is shipping to a remote.", r.Shipping)
	flag("remote_failing", "1 if the last attempt to ship or clean failed.", r.LastError != "")
	flag("remote_fenced", "1 if another lake has taken a remote over.", r.Fenced)
	flag("remote_purge_pending", "1 if a remote still has moments from before an erase.", r.PurgePending)
}

func (m metrics) add(name, help, labels string, value float64) {
	if m[name] == nil {
		kind := "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		m[name] = bytes.NewBuffer(fmt.Appendf(nil, "# HELP tarn_%s %s\n# TYPE tarn_%[1]s %[3]s\n", name, help, kind))
	}
	fmt.Fprintf(m[name], "tarn_%s{%s} %s\n", name, labels, strconv.FormatFloat(value, 'f', -1, 64))
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func label(name, value string) string { return name + `="` + labelEscaper.Replace(value) + `"` }
