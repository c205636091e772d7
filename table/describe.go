package table

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish"
)

// Description is a table's size and health at one moment.
type Description struct {
	Table  string    `json:"table"`
	Commit int64     `json:"commit"`        // the newest
	Time   time.Time `json:"time"`          // of that commit
	Oldest int64     `json:"oldest_commit"` // every commit from this one on can be read
	Index  Index     `json:"index"`
	View   bool      `json:"view"`            // of either kind
	Query  string    `json:"query,omitempty"` // of a plain view

	Partitions int `json:"partitions"` // with a partition column outside the key, those that compaction has found
	Buckets    int `json:"buckets"`    // in all partitions, or if there is none, those that the first will have
	BaseFiles  int `json:"base_files"`
	LogBlocks  int `json:"log_blocks"`

	LiveBytes    int64 `json:"live_bytes"`    // what the newest commit reads
	LogBytes     int64 `json:"log_bytes"`     // the part of that which is in log blocks
	HistoryBytes int64 `json:"history_bytes"` // what only earlier commits need

	Publication Publication `json:"publication,omitzero"` // zero if the table is not published
	Remotes     []Remote    `json:"remotes,omitempty"`    // those of the whole lake
	// IcebergLocations are the folders of a published table's Iceberg tables in those remotes, or in a replica's own.
	IcebergLocations []string `json:"iceberg_locations,omitempty"`

	Replica Replica `json:"replica,omitzero"` // zero unless the lake is one

	FileGroups []FileGroup `json:"-"`
	Worst      FileGroup   `json:"worst_file_group"` // the one with the most log blocks
	Holders    []Holder    `json:"history_holders"`
	Streams    []StreamLag `json:"streams"`
	Consumers  []Consumer  `json:"consumers"`

	PendingPlans int      `json:"pending_plans"` // the maintenance that is due
	LastError    string   `json:"last_error"`    // of maintenance, until it next succeeds
	Workers      []Worker `json:"workers"`       // the maintenance that is under way, in any process

	// These count since the lake's owner opened it, whichever process wrote.
	RowsWritten  int64 `json:"rows_written"`  // the changes of all commits but those of expiry
	RowsRejected int64 `json:"rows_rejected"` // the records that were meant for the table, and were set aside
	RowsExpired  int64 `json:"rows_expired"`

	// The rest is of this process only.
	Delay            time.Duration `json:"delay_ns"`          // what back-pressure now adds to each commit
	Throttled        time.Duration `json:"throttled_ns"`      // what it has added in all
	MaintenanceBytes int64         `json:"maintenance_bytes"` // what maintenance has written
}

// FileGroup is one bucket of one partition.
type FileGroup struct {
	Partition string `json:"partition"` // such as `day=2024-03-01`; empty if the table is not partitioned
	Bucket    string `json:"bucket"`    // "3/8" holds the keys whose hash leaves 3 when divided by 8
	BaseFiles int    `json:"base_files"`
	BaseBytes int64  `json:"base_bytes"`
	LogBlocks int    `json:"log_blocks"`
	LogBytes  int64  `json:"log_bytes"`
}

// StreamLag says how long ago a stream last committed.
type StreamLag struct {
	Name     string    `json:"stream"`
	Lag      int64     `json:"lag"`           // the table's commits since then
	Time     time.Time `json:"time,omitzero"` // zero if it never has
	Prepared int       `json:"prepared"`      // how many epochs wait to be committed
}

// Publication is the size of a table's Iceberg table.
type Publication struct {
	Commit    int64 `json:"commit"` // of the newest snapshot
	Snapshots int   `json:"snapshots"`
	// Files and Bytes count the metadata, and the data files that the table's newest commit does not read. A base file
	// that was replaced within retain is in HistoryBytes too.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Worker is a process that is maintaining a table.
type Worker struct {
	Task    string `json:"task"` // "fold", "merge", "publish" or "refresh"
	PID     int    `json:"pid"`  // 0 if it is not known
	Program string `json:"program"`
	// Idle is for how long the process has not run, as after Ctrl-Z. It is 0 while it runs, however slow its task.
	Idle time.Duration `json:"idle_ns"`
}

// Describe returns the table's size and health. It reads no data file.
func (t *Table) Describe(ctx context.Context) (Description, error) {
	if err := t.handle().Unbound("a description"); err != nil {
		return Description{}, err
	}
	return engine.Call(ctx, t.eng(), func(ctx context.Context) (Description, error) {
		holders, err := t.eng().Log.Holders(ctx, t.id())
		if err != nil {
			return Description{}, err
		}
		head, err := t.eng().Log.Head(ctx, t.id())
		if err != nil {
			return Description{}, err
		}
		status := t.eng().Service.Status(head)
		d := Description{
			Table: head.Name, Commit: head.Commit, Time: timeOf(head.Time), Oldest: head.Oldest,
			Index: Index(head.Index.String()), View: head.View != nil || head.Query != "", Query: head.Query,
			LiveBytes: head.LiveBytes, HistoryBytes: head.HistoryBytes,
			Holders: holdersOf(holders), Streams: lagsOf(head), Consumers: consumersOf(head),
			Workers:      workersOf(t.eng().Log, head.ID),
			PendingPlans: status.PendingPlans, Delay: status.Delay, Throttled: status.Throttled, MaintenanceBytes: status.BytesWritten,
		}
		counts := t.eng().Log.RowCounts(ctx, head.ID)
		d.RowsWritten, d.RowsRejected, d.RowsExpired = counts.Written, counts.Rejected, counts.Expired
		if head.Failure != nil {
			d.LastError = head.Failure.Message
		}
		d.addFileGroups(head)
		if d.Remotes, err = remotesOf(ctx, t.eng()); err != nil {
			return Description{}, err
		}
		d.Replica, _ = replicaOf(t.eng())
		if head.Publication == nil {
			return d, nil
		}
		for _, r := range d.Remotes {
			if !r.Fenced {
				d.IcebergLocations = append(d.IcebergLocations, publish.RemoteFolderOf(head.Name).Location(r.URL))
			}
		}
		if d.Replica.URL != "" {
			d.IcebergLocations = []string{publish.RemoteFolderOf(head.Name).Location(d.Replica.URL)}
		}
		size, err := publish.Measure(t.eng(), head)
		d.Publication = Publication{head.Publication.Commit, size.Snapshots, size.Files, size.Bytes}
		return d, err
	})
}

func (d *Description) addFileGroups(head *manifest.Table) {
	s := head.Schema()
	for partition, groups := range head.Partitions() {
		name := describePartition(s, partition)
		for _, group := range groups {
			g := measure(group, s.Keyed())
			g.Partition = name
			if len(d.FileGroups) == 0 || g.LogBlocks > d.Worst.LogBlocks {
				d.Worst = g
			}
			d.FileGroups = append(d.FileGroups, g)
			d.BaseFiles, d.LogBlocks, d.LogBytes = d.BaseFiles+g.BaseFiles, d.LogBlocks+g.LogBlocks, d.LogBytes+g.LogBytes
		}
	}
	d.Buckets = cmp.Or(len(d.FileGroups), head.Buckets)
	d.Partitions = max(head.PartitionCount(), basePartitions(head.Groups("")))
}

// basePartitions counts the partitions that folds have found in a table whose rows move.
func basePartitions(groups []manifest.FileGroup) (n int) {
	named := map[string]bool{}
	for _, g := range groups {
		for i := range g.Blocks {
			b := &g.Blocks[i]
			if b.Partition != "" {
				named[b.Partition] = true
			}
			n = max(n, b.Partitions, len(named))
		}
	}
	return n
}

// describePartition spells the partition that a file group is in, or returns "" if the table has none such.
func describePartition(s *schema.Schema, partition string) string {
	values, _ := index.DecodePartition(s, partition)
	return describe(s.PartitionNames(), values)
}

// measure counts as a base file the Parquet that nothing lies under, and tombstones as part of the base.
func measure(group manifest.FileGroup, keyed bool) FileGroup {
	g := FileGroup{Bucket: fmt.Sprintf("%d/%d", group.Bucket.Rem, group.Bucket.Mod)}
	for i, b := range group.Blocks {
		switch {
		case b.File.Kind == manifest.Parquet && (b.Folded || !keyed || i == 0 && !b.Mixed):
			g.BaseFiles, g.BaseBytes = g.BaseFiles+1, g.BaseBytes+b.Bytes
		case b.Folded:
			g.BaseBytes += b.Bytes
		default:
			g.LogBlocks, g.LogBytes = g.LogBlocks+1, g.LogBytes+b.Bytes
		}
	}
	return g
}

func lagsOf(head *manifest.Table) []StreamLag {
	lags := make([]StreamLag, 0, len(head.Streams))
	for _, name := range slices.Sorted(maps.Keys(head.Streams)) {
		s := head.Streams[name]
		lags = append(lags, StreamLag{name, head.Commit - s.Commit, timeOf(s.Time), len(s.Prepared)})
	}
	return lags
}

func workersOf(locks tablelock.Locker, id manifest.TableID) []Worker {
	workers := []Worker{}
	for _, task := range []string{tablelock.Fold, tablelock.Merge, tablelock.Publish, tablelock.Refresh} {
		if h, ok := tablelock.HeldBy(locks, id, task); ok {
			workers = append(workers, Worker{task, h.PID, h.Program, h.Idle()})
		}
	}
	return workers
}
