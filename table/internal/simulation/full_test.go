package simulation

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tarnlake/tarn/table"
)

func TestCleaningMakesRoomOnAFullDisk(t *testing.T) {
	for name, prepare := range map[string]func(*machine) error{"open": (*machine).open, "closed": closed, "killed": killed} {
		t.Run(name, func(t *testing.T) {
			ctx, s := t.Context(), stageNamed(t, "clean")
			m := boot(s.start.AfterKill())
			defer func() { check(t, m.shutDown()) }()
			check(t, prepare(m))
			m.disk.SetRoom(0)
			for range 3 {
				if err := write("t", plain, large(0, 50))(ctx, m); !errors.Is(err, syscall.ENOSPC) || errors.Is(err, table.ErrUncertain) {
					t.Fatalf("a write gives %v", err)
				}
				m.disk.SetRoom(0) // others take what is freed
			}
			_, err := m.expect(ctx, s.before)
			check(t, err)
			files := len(m.disk.Files())
			check(t, clean(ctx, m))
			if left := len(m.disk.Files()); left >= files {
				t.Fatalf("cleaning left %d of %d files", left, files)
			}
			_, err = m.expect(ctx, s.after)
			check(t, err)
			m.disk.SetRoom(1 << 20)
			check(t, write("t", plain, large(0, 50))(ctx, m))
		})
	}
}

// The timeline's log is many times the least room that is kept in reserve, and recovery has to rewrite it.
func TestAWriterThatFilledTheDiskAndDiedLeavesRoomToClean(t *testing.T) {
	ctx, random := t.Context(), seeded(t)
	for range effort(1) {
		m := boot(stageNamed(t, "clean").start.AfterKill())
		m.memory = 64 << 20
		check(t, m.open())
		m.disk.SetRoom(4<<20 + random.Int64N(int64(effort(2))<<20))
		var err error
		for version := uint64(100); err == nil; version++ {
			err = write("t", plain, rows{to: 14, width: 3000, version: version})(ctx, m)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the last write gives %v", err)
		}
		if info, err := m.disk.Stat(filepath.Join(lakeDir, "timeline", "ballast")); err == nil && info.Size() < 1<<20 {
			t.Fatalf("the ballast has only %d bytes", info.Size())
		}
		next := boot(m.disk.AfterKill())
		check(t, m.shutDown())
		next.disk.SetRoom(0)
		check(t, clean(ctx, next))
		_, err = next.lake.Verify(ctx)
		check(t, errors.Join(err, next.shutDown()))
	}
}
