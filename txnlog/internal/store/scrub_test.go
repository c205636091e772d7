package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/tarnlake/tarn/internal/disk"
)

func TestAStoreOpensAfterLosingATableFileThatPebbleFailedToRemove(t *testing.T) {
	s := filled(t, disk.OS{})
	ok(t, s.CompactAll(t.Context()))
	orphan := filepath.Join(s.dir, "999999.sst")
	ok(t, os.WriteFile(orphan, []byte("erased"), 0o666))
	ok(t, s.RemoveLogs())
	if _, err := os.Stat(orphan); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is still there: %v", err)
	}
	s.Close()

	s, err := Open(s.fs, filepath.Dir(s.dir), s.logger)
	ok(t, err)
	defer s.Close()
	if value, err := s.Get([]byte("key7")); err != nil || len(value) != 70_000 || !s.Sealed() {
		t.Errorf("got %d bytes, %v; sealed: %v", len(value), err, s.Sealed())
	}
}
