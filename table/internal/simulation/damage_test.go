package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
)

// closedLake returns a disk whose lake has every kind of file and was closed, and its picture.
func closedLake(t *testing.T) (*disktest.FS, picture) {
	s := stageNamed(t, "back up")
	m := boot(s.start.AfterKill())
	check(t, closed(m))
	return m.disk, s.before
}

// harms returns damaged forms of a file's content, by name; nil stands for no file.
func harms(r *rand.Rand, data []byte) (names []string, damaged [][]byte) {
	add := func(data []byte, format string, args ...any) {
		names, damaged = append(names, fmt.Sprintf(format, args...)), append(damaged, data)
	}
	add(nil, "removed")
	for i := 0; i < effort(2) && len(data) > 0; i++ {
		// An index, which has the most structure, is at the end.
		for _, at := range []int{r.IntN(len(data)), len(data) - 1 - r.IntN(min(len(data), 600))} {
			flipped := slices.Clone(data)
			flipped[at] ^= 1 << r.IntN(8)
			add(flipped, "with a bit of byte %d flipped", at)
		}
		if i%2 == 0 {
			size := []int{r.IntN(len(data)), len(data) - 1, 0}[r.IntN(3)]
			add(data[:size], "cut to %d bytes", size)
		}
	}
	return names, damaged
}

func TestDamageIsNamedOrHarmless(t *testing.T) {
	sound, want := closedLake(t)
	random, survived := seeded(t), 0
	byKind := map[string][]string{}
	for _, path := range sound.Files() {
		kind := filepath.Ext(path)
		if !strings.Contains(path, "/data/") {
			kind = digits.ReplaceAllString(filepath.Base(path), "")
		}
		byKind[kind] = append(byKind[kind], path)
	}
	for _, kind := range []string{".parquet", ".log", ".bloom", ".avro", ".json", ".sst", "MANIFEST-", "seal", "format"} {
		if len(byKind[kind]) == 0 {
			t.Errorf("the lake has no %s file", kind)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		for _, i := range sample(random, len(byKind[kind]), 5) {
			path := byKind[kind][i]
			data, err := disk.ReadFile(sound, path)
			check(t, err)
			names, damaged := harms(random, data)
			for i, data := range damaged {
				m := boot(sound.AfterKill())
				check(t, m.disk.Remove(path))
				if data != nil {
					check(t, disk.WriteFile(m.disk, path, data))
				}
				if err := errors.Join(checkDamaged(t.Context(), m, path, want), m.shutDown()); err != nil {
					t.Errorf("%s %s: %v", path, names[i], err)
				}
				survived++
			}
		}
	}
	t.Logf("survived %d damaged files", survived)
}

func checkDamaged(ctx context.Context, m *machine, path string, want picture) error {
	unless := func(excused bool, err error) error {
		if excused && errors.Is(err, table.ErrCorrupt) && strings.Contains(err.Error(), filepath.Base(path)) {
			return nil
		}
		return err
	}
	inTimeline := strings.Contains(path, "/timeline/")
	if err := m.open(); err != nil {
		return unless(inTimeline, err)
	}
	v, verdict := m.lake.Verify(ctx)
	if err := unless(true, verdict); err != nil {
		return during(err, "verifying")
	}
	if slices.Contains([]string{".parquet", ".log", ".bloom"}, filepath.Ext(path)) && (len(v.Damage) != 1 || v.Damage[0].File != path) {
		return fmt.Errorf("verifying finds %v", v.Damage)
	}
	for _, name := range []string{"k", "t", "v"} {
		// Only what verifying has reported may fail.
		affected := verdict != nil && (inTimeline || v.Damage[0].Table == name)
		// Compaction must not pass damage on under new checksums.
		for _, before := range []func(context.Context, *machine) error{func(context.Context, *machine) error { return nil }, on(name, compact)} {
			if err := unless(affected, before(ctx, m)); err != nil {
				return during(err, "compacting %s", name)
			}
			got, err := pictureTable(ctx, m.lake, name)
			if err == nil && got != want["table "+name] {
				return fmt.Errorf("%w: table %s is %s", errWrong, name, got)
			} else if err := unless(affected, err); err != nil {
				return during(err, "reading %s", name)
			}
			if !affected {
				break
			}
		}
	}
	return nil
}

func TestALakeOfANewerFormatIsRefusedByName(t *testing.T) {
	d, _ := closedLake(t)
	const text = "tarn lake, format 3\n"
	check(t, disk.WriteFile(d, filepath.Join(lakeDir, "timeline", "format"), fmt.Appendf(nil, "%s%016x\n", text, xxhash.Sum64String(text))))
	moments, err := record(d, nil, boot(d).open)
	if !errors.Is(err, table.ErrInvalid) || !strings.Contains(err.Error(), "has format 3, and this tarn reads up to format 2") {
		t.Errorf("got %v", err)
	}
	if moments[0].next != theEnd {
		t.Errorf("the refusal came after %s", moments[0].next)
	}
}

func TestARestoredFileIsReadWithoutReopening(t *testing.T) {
	ctx, m := t.Context(), boot(disktest.New())
	check(t, errors.Join(create("t", table.Spec{})(ctx, m), write("t", plain, small(0, 1))(ctx, m), on("t", compact)(ctx, m), clean(ctx, m)))
	want, err := m.look(ctx)
	check(t, errors.Join(err, m.close()))
	files := m.disk.Files()
	path := files[slices.IndexFunc(files, func(path string) bool { return filepath.Ext(path) == ".parquet" })]
	sound, err := disk.ReadFile(m.disk, path)
	check(t, errors.Join(err, disk.WriteFile(m.disk, path, slices.Concat(sound[:40], []byte("damage"), sound[46:]))))
	scan := call(func(ctx context.Context, t *table.Table) (string, error) { return digest(t.Scan(ctx, table.Query{})) })
	if err := scan(ctx, m); !errors.Is(err, table.ErrCorrupt) {
		t.Fatalf("the damaged file gives %v", err)
	}
	check(t, disk.WriteFile(m.disk, path, sound))
	_, err = m.expect(ctx, want)
	check(t, errors.Join(err, m.shutDown()))
}
