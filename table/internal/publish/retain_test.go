package publish_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
)

func TestSnapshotsKeepTheirFilesUntilRetainEnds(t *testing.T) {
	t.Parallel()
	var skipped atomic.Int64
	lake := openLake(t, t.TempDir(), engine.Options{NoMaintenance: true, Now: func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }})
	s := create(t, lake, "t", "id int64, n int64", byID)
	after := func(d time.Duration) {
		skipped.Add(int64(d))
		ok(t, s.Maintain(t.Context()))
	}
	s.write("id,n", series("#,0", 0, 100, 1))
	s.compact()
	s.write("id,n", "5,1")
	first, then := s.publish(), s.rows("")
	s.write("id,n", "6,2")
	s.compact()
	after(3 * time.Hour) // its commit expires
	same(t, "the only snapshot", hinted(t, first.Metadata).rows(t, 0), then)

	s.publish()
	after(59 * time.Minute)
	same(t, "the superseded snapshot", hinted(t, first.Metadata).rows(t, 1), then)

	after(2 * time.Minute)
	m := hinted(t, first.Metadata)
	same(t, "the newest snapshot", m.rows(t, 0), s.rows(""))
	avro, err := filepath.Glob(filepath.Dir(first.Metadata) + "/*.avro")
	ok(t, err)
	if files := dataFiles(t, first); len(m.Snapshots) != 1 || len(files) != 1 || len(avro) != 2 {
		t.Errorf("%d snapshots are left, with %v and %v", len(m.Snapshots), files, avro)
	}

	ok(t, lake.Drop(t.Context(), "t"))
	ok(t, lake.Maintain(t.Context()))
	if _, err := os.Stat(filepath.Dir(first.Metadata)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the metadata of a dropped table is still there: %v", err)
	}
}

func TestCleaningExpiresSnapshotsAndLeavesTheTablesOwnFiles(t *testing.T) {
	t.Parallel()
	s := create(t, quietLake(t), "t", "id int64, n int64", byID)
	s.write("id,n", series("#,0", 0, 100, 1))
	s.compact()
	s.publish()
	s.write("id,n", series("#,1", 0, 100, 1))
	s.alter(table.Set("auto-compact", "false"))
	p := s.publish() // has no use for the base file, which the table still has
	s.clean()
	m := hinted(t, p.Metadata)
	same(t, "the snapshot", m.rows(t, 0), s.rows(""))
	if len(m.Snapshots) != 1 {
		t.Errorf("%d snapshots are left", len(m.Snapshots))
	}
	s.compact()
}

func TestMaintainPublishesEveryTimeItIsCalled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := create(t, openLake(t, dir, engine.Options{NoMaintenance: true}), "t", "id int64, n int64", byID)
	first := s.publish()
	s.alter(table.Set("auto-publish", "true"))
	for i := range 14 {
		s.write("id,n", series("#,1", i, i+2, 1))
		ok(t, s.Maintain(t.Context()))
		same(t, "after maintenance", hinted(t, first.Metadata).rows(t, 0), s.rows(""))
	}
	versions, err := filepath.Glob(filepath.Dir(first.Metadata) + "/*.json")
	ok(t, err)
	if _, err := os.Stat(first.Metadata); err != nil || len(versions) != 11 {
		t.Errorf("ten metadata files should be left, and the one whose path was given out (%v); there are %v", err, versions)
	}
}

func TestDamagedMetadataIsFoundAndRepairedByPublishing(t *testing.T) {
	t.Parallel()
	lake := quietLake(t)
	s := create(t, lake, "t", "id int64, n int64", byID)
	s.write("id,n", "1,1")
	for _, pattern := range []string{"*-m0.avro", "snap-*.avro", "*.json", "version-hint.text"} {
		paths, err := filepath.Glob(filepath.Join(filepath.Dir(s.publish().Metadata), pattern))
		ok(t, err)
		for _, path := range paths {
			data := content(t, path)
			data[len(data)/2] ^= 0x40
			ok(t, os.WriteFile(path, data, 0o666))
		}
		if _, err := lake.Verify(t.Context()); !errors.Is(err, table.ErrCorrupt) {
			t.Errorf("damage to %s gave %v", pattern, err)
		}
		same(t, "after damage to "+pattern, hinted(t, s.publish().Metadata).rows(t, 0), s.rows(""))
		_, err = lake.Verify(t.Context())
		ok(t, err)
	}
}
