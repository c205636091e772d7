//go:build cgo

package duck_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheFolderOfAKilledProcessIsRemovedAndNoOther(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	f := newFixture(t)
	kept, _ := filepath.Glob(filepath.Join(temp, "tarn-sql-*"))
	if len(kept) != 1 {
		t.Fatalf("an open engine has the folders %v", kept)
	}
	put := func(folder, name string) string {
		path := filepath.Join(temp, folder, name)
		f.must(os.MkdirAll(filepath.Dir(path), 0o700))
		f.must(os.WriteFile(path, nil, 0o600))
		return path
	}
	const spilled = "duckdb_temp_storage_DEFAULT-0.tmp"
	put("tarn-sql-1", spilled)
	files := []string{put(filepath.Base(kept[0]), spilled), put("tarn-sql-2", "notes.txt"), put("tarn-sql-mine", spilled)}
	f.must(os.Symlink("tarn-sql-mine", filepath.Join(temp, "tarn-sql-3")))
	want, _ := filepath.Glob(filepath.Join(temp, "tarn-sql-*"))
	want = slices.DeleteFunc(want, func(path string) bool { return filepath.Base(path) == "tarn-sql-1" })

	f.must(newFixture(t).db.Close())
	if got, _ := filepath.Glob(filepath.Join(temp, "tarn-sql-*")); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, path := range files {
		_, err := os.Stat(path)
		f.must(err)
	}
}
