package simulation

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
)

func tallyPath() string { return filepath.Join(lakeDir, "timeline", "tally") }

// killedLake returns a disk whose timeline has no seal, and commits in its table files and its log. Table "early" was
// last written before the last flush, so that no later record depends on it.
func killedLake(t *testing.T) (*disktest.FS, picture) {
	ctx, m := t.Context(), withHistory(t)
	check(t, errors.Join(create("early", table.Spec{})(ctx, m), m.close()))
	check(t, write("early", plain, small(0, 1))(ctx, m))
	next := boot(m.disk.AfterKill())
	check(t, m.shutDown())
	next.disk.SetRoom(400 << 10) // so that no compaction is under way at the kill
	for version := range uint64(5) {
		check(t, write("t", plain, small(0, version))(ctx, next))
	}
	want, err := next.look(ctx)
	killed := next.disk.AfterKill()
	check(t, errors.Join(err, next.shutDown()))
	return killed, want
}

func TestDamageToTheTimelineOfAKilledLakeIsNamedOrHarmless(t *testing.T) {
	killed, want := killedLake(t)
	random, survived := seeded(t), 0
	for _, path := range killed.Files() {
		if !strings.Contains(path, "/timeline/") {
			continue
		}
		data, err := disk.ReadFile(killed, path)
		check(t, err)
		names, damaged := harms(random, data)
		for i, data := range damaged {
			m, name := boot(killed.AfterKill()), filepath.Base(path)
			check(t, m.disk.Remove(path))
			if data != nil {
				check(t, disk.WriteFile(m.disk, path, data))
			} else if strings.HasPrefix(name, "marker.") || strings.HasSuffix(name, ".log") {
				name = digits.Split(strings.TrimLeft(name, "0123456789"), 2)[0] // only its kind can be known
			}
			if _, err := m.expect(t.Context(), want); err != nil && (!errors.Is(err, table.ErrCorrupt) || !strings.Contains(err.Error(), name)) {
				t.Errorf("%s %s: %v", path, names[i], err)
			}
			check(t, m.shutDown())
			survived++
		}
	}
	t.Logf("survived %d damaged files", survived)
}

func TestALakeThatHasLostItsLastCommitsGoesOnOnlyWhenToldTo(t *testing.T) {
	killed, _ := killedLake(t)
	m := boot(killed)
	for _, path := range killed.Files() {
		if strings.Contains(path, "/timeline/") && strings.HasSuffix(path, ".log") {
			check(t, killed.Remove(path))
		}
	}
	advice := fmt.Sprintf("remove %s to go on without the last changes (5)", tallyPath())
	for range 2 {
		if err := m.open(); !errors.Is(err, table.ErrCorrupt) || !strings.Contains(err.Error(), advice) {
			t.Fatalf("opening gives %v", err)
		}
	}
	check(t, killed.Remove(tallyPath()))
	check(t, write("t", plain, small(0, 9))(t.Context(), m))
	check(t, errors.Join(hasCommits(3)(t.Context(), m), m.shutDown()))
}

// A power cut may take the tally. Even so, only the last few records of a log can pass for torn ones.
func TestDamageToTheLogOfACrashedLakeIsNamed(t *testing.T) {
	ctx, random, m := t.Context(), seeded(t), boot(disktest.New())
	check(t, create("t", table.Spec{Key: []string{"id"}})(ctx, m))
	var path string
	for _, p := range m.disk.Files() {
		if filepath.Ext(p) == ".log" {
			path = p
		}
	}
	var settled int64
	for i := range 20 {
		if info, err := m.disk.Stat(path); err == nil && i == 17 {
			settled = info.Size()
		}
		check(t, write("t", plain, rows{to: 1 + random.IntN(10), width: 500})(ctx, m))
	}
	killed := m.disk.AfterKill()
	check(t, errors.Join(killed.Remove(tallyPath()), m.shutDown()))
	for range effort(30) {
		m := boot(killed.AfterKill())
		data, err := disk.ReadFile(m.disk, path)
		check(t, err)
		at := random.Int64N(settled)
		data[at] ^= 1 << random.IntN(8)
		check(t, disk.WriteFile(m.disk, path, data))
		if err := hasCommits(20)(ctx, m); err != nil && (!errors.Is(err, table.ErrCorrupt) || !strings.Contains(err.Error(), path)) {
			t.Errorf("with byte %d of %d flipped: %v", at, len(data), err)
		}
		check(t, m.shutDown())
	}
}

// As in the log, only the last few records of a manifest that has no seal can pass for torn ones.
func TestDamageToTheManifestOfACrashedLakeIsNamed(t *testing.T) {
	ctx, random, m := t.Context(), seeded(t), boot(disktest.New())
	m.memory = 64 << 20
	check(t, create("t", table.Spec{Key: []string{"id"}})(ctx, m))
	var path string
	var sizes []int64 // that the manifest has had; it grows when the timeline is flushed
	var commits int64
	for len(sizes) < 4 {
		n, err := busy(ctx, m, 100)
		check(t, err)
		commits += n
		for _, p := range m.disk.Files() {
			if strings.HasPrefix(filepath.Base(p), "MANIFEST-") {
				path = p
			}
		}
		info, err := m.disk.Stat(path)
		check(t, err)
		sizes = slices.Compact(append(sizes, info.Size()))
	}
	killed := m.disk.AfterKill()
	check(t, errors.Join(killed.Remove(tallyPath()), m.shutDown()))
	for _, at := range sample(random, int(sizes[1]), 40) {
		m := boot(killed.AfterKill())
		data, err := disk.ReadFile(m.disk, path)
		check(t, err)
		data[at] ^= 1 << random.IntN(8)
		check(t, disk.WriteFile(m.disk, path, data))
		if err := m.open(); !errors.Is(err, table.ErrCorrupt) || !strings.Contains(err.Error(), path) {
			t.Errorf("with byte %d of %d flipped: %v", at, len(data), err)
		}
		check(t, m.shutDown())
	}
	m = boot(killed)
	check(t, errors.Join(hasCommits(commits)(ctx, m), m.shutDown()))
}
