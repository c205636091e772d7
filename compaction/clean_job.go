package compaction

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
)

// cleanEvery bounds how often a busy table is cleaned, since each cleaning is a durable edit.
const cleanEvery = 250 * time.Millisecond

// cleanJob expires history as time passes, and removes the files that nothing needs.
type cleanJob struct{ *Service }

type cleanSchedule struct {
	last    time.Time
	removed int           // how many files were removed since stale resolutions last were
	version int64         // of the table then
	pause   time.Duration // until a cleaning that a reader hindered is repeated, since no edit says when it unpins
}

func (cleanJob) Name() string { return "clean" }

func (j cleanJob) Run(ctx context.Context, t *manifest.Table) (time.Time, error) {
	schedule, now := &j.stateOf(t.ID).cleans, time.Now()
	if earliest := schedule.last.Add(cleanEvery); now.Before(earliest) {
		return earliest, tablelock.ErrBusy
	}
	if t.Version != schedule.version {
		schedule.pause = 0
	}
	schedule.last, schedule.version = now, t.Version
	schedule.pause = min(max(2*schedule.pause, cleanEvery), time.Minute)
	cleaned, err := j.log.Clean(ctx, t.ID, nil)
	// A resolution goes stale when files are retired. To find it takes a listing, whose cost many removals share.
	schedule.removed += cleaned.Files
	if err == nil && schedule.removed > t.Blocks/16 {
		schedule.removed, err = 0, j.removeStaleResolutions(t, &cleaned)
	}
	if err != nil || t.HistoryBytes == 0 && cleaned.Oldest >= t.Commit {
		return time.Time{}, err
	}
	var next nextRun
	if !cleaned.Unpinned {
		next.noLaterThan(now.Add(schedule.pause))
	}
	if cleaned.Next != 0 {
		next.noLaterThan(j.wallTime(cleaned.Next))
	}
	return next.at, nil
}

// Clean expires the commits that were superseded longer ago than retain (nil is the table's setting), and
// removes every file of the table that nothing needs. It also rewrites the file groups that have tombstones
// past their time, but it frees space first, and on a disk that stays full it leaves them for later.
func (s *Service) Clean(ctx context.Context, id manifest.TableID, retain *time.Duration) (manifest.Cleaning, error) {
	cleaned, err := s.clean(ctx, id, retain)
	if disk.IsFull(err) { // the timeline's store may have run out of space just then; it needs none once it is reopened
		cleaned, err = s.clean(ctx, id, retain)
	}
	if err != nil {
		return cleaned, err
	}
	plans, err := s.runFoldPass(ctx, id, foldPass{partitions: everyPartition, plan: policy.Planner.Expired, mode: foregroundWait})
	if disk.IsFull(err) || err == nil && plans == 0 {
		return cleaned, nil
	} else if err != nil {
		return cleaned, err
	}
	more, err := s.clean(ctx, id, retain)
	more.Expired, more.Files, more.Bytes = more.Expired+cleaned.Expired, more.Files+cleaned.Files, more.Bytes+cleaned.Bytes
	return more, err
}

func (s *Service) clean(ctx context.Context, id manifest.TableID, retain *time.Duration) (manifest.Cleaning, error) {
	files, bytes, err := s.log.Sweep(ctx, id)
	if err != nil {
		return manifest.Cleaning{}, err
	}
	cleaned, err := s.log.Clean(ctx, id, retain)
	cleaned.Files, cleaned.Bytes = cleaned.Files+files, cleaned.Bytes+bytes
	if err != nil {
		return cleaned, err
	}
	t, err := s.log.Head(ctx, id)
	if err == nil {
		err = s.removeStaleResolutions(t, &cleaned)
	}
	return cleaned, err
}
