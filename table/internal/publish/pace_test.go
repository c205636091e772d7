package publish_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/publish"
)

var byPart = table.Spec{Key: []string{"part", "id"}, PartitionBy: []string{"part"}}

func (s subject) published() table.Publication {
	s.t.Helper()
	d, err := s.Describe(s.t.Context())
	ok(s.t, err)
	return d.Publication
}

func TestAutoPublishKeepsItsFilesWithinAnAllowanceAndCatchesUpWhenQuiet(t *testing.T) {
	t.Parallel()
	const partitions, step, retain = 200, 5 * time.Second, 10 * time.Minute
	var clock atomic.Int64
	now := func() time.Time { return time.Unix(1_800_000_000, clock.Load()) }
	files := disktest.New()
	s := create(t, openLake(t, "/lake", engine.Options{FS: files, NoMaintenance: true, Now: now}), "t", "part int64, id int64, n int64", byPart)
	s.alter(table.Set("auto-publish", "true"), table.Set("retain", retain.String()))
	h := (*handle.Table)(s.Table)
	job := publish.NewJob(h.Engine())
	runJob := func() (again time.Time) {
		head, err := h.Engine().Log.Head(t.Context(), h.ID())
		ok(t, err)
		again, err = job.Run(t.Context(), head)
		ok(t, err)
		return again
	}

	// Publishing after each of these commits would keep 24,000 files.
	const commits = int(retain / step)
	for i := range commits {
		clock.Add(int64(step))
		s.write("part,id,n", series(fmt.Sprint("#,1,", i), 0, partitions, 1))
		runJob()
	}
	p := s.published()
	if n := len(files.Files()); n > 14_000 || p.Snapshots < 30 {
		t.Errorf("the lake has %d files, for %d snapshots", n, p.Snapshots)
	}

	s.write("part,id,n", "0,2,0")
	if again := runJob(); time.Until(again) > 2*time.Second {
		t.Errorf("the job asks to run again in %s", time.Until(again))
	}
	clock.Add(int64(2 * time.Second))
	runJob()
	if got := s.published().Commit; got != int64(commits+1) {
		t.Errorf("a quiet table stays published at commit %d", got)
	}
}

func TestLostManifestsThatAreFoundDuringARestAreWrittenAfterIt(t *testing.T) {
	t.Parallel()
	var clock atomic.Int64
	now := func() time.Time { return time.Unix(1_800_000_000, clock.Load()) }
	lake := openLake(t, t.TempDir(), engine.Options{NoMaintenance: true, Now: now})
	s := create(t, lake, "t", "id int64", byID)
	s.alter(table.Set("auto-publish", "true"))
	s.write("id", "1")
	s.publish()
	s.write("id", "2")
	s.publish()
	h := (*handle.Table)(s.Table)
	pattern := filepath.Join(h.ID().Dir(h.Engine().Dir), "metadata", "snap-*.avro")
	lists, err := filepath.Glob(pattern)
	ok(t, err)
	for _, list := range lists {
		ok(t, os.Remove(list))
	}

	job := publish.NewJob(h.Engine())
	for want := range 2 { // during the rest, and after it
		head, err := h.Engine().Log.Head(t.Context(), h.ID())
		ok(t, err)
		_, err = job.Run(t.Context(), head)
		ok(t, err)
		if lists, _ := filepath.Glob(pattern); len(lists) != want {
			t.Errorf("run %d leaves the manifest lists %v", want, lists)
		}
		clock.Add(int64(time.Minute))
	}
}

func TestAFileGroupOfAFewRowsIsPublishedAsOneFile(t *testing.T) {
	t.Parallel()
	s := create(t, quietLake(t), "t", "part int64, id int64, n int64", byPart)
	s.write("part,id,n", series("#,1,0", 0, 3, 1), series("#,2,0", 0, 3, 1))
	for i := range 6 {
		s.write("part,id,n", series(fmt.Sprint("#,1,", i), 0, 3, 1))
		m := hinted(t, s.publish().Metadata)
		same(t, "the snapshot", m.rows(t, 0), s.rows(""))
		if files := len(m.entries(t, 0)); files != 3 {
			t.Fatalf("three partitions have %d files", files)
		}
	}
}

func TestDescribeAndTheMetricsCountWhatPublishingKeeps(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lake := openLake(t, dir, engine.Options{NoMaintenance: true})
	s := create(t, lake, "t", "id int64, n int64", byID)
	s.write("id,n", series("#,0", 0, 100, 1))
	s.compact()
	s.clean()
	onDisk := func() (files int, bytes int64) {
		ok(t, filepath.Walk(filepath.Join(dir, "data"), func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				files, bytes = files+1, bytes+info.Size()
			}
			return err
		}))
		return files, bytes
	}
	ownFiles, ownBytes := onDisk()
	if p := s.published(); p != (table.Publication{}) {
		t.Errorf("before publishing: %+v", p)
	}
	for i := range 3 {
		s.write("id,n", fmt.Sprint(i, ",1"))
		s.publish()
	}
	files, bytes := onDisk()
	want := table.Publication{Commit: 4, Snapshots: 3, Files: files - ownFiles, Bytes: bytes - ownBytes}
	if got := s.published(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	var metrics strings.Builder
	ok(t, lake.WriteMetrics(t.Context(), &metrics))
	if line := fmt.Sprintf("tarn_published_bytes{table=\"t\"} %d\n", want.Bytes); !strings.Contains(metrics.String(), line) {
		t.Errorf("the metrics lack %q", line)
	}
}
