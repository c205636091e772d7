package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/internal/store/storetest"
)

func folder(t *testing.T, dir string) store.Store {
	s, err := store.NewFolder(disk.OS{}, "file://"+dir)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFolder(t *testing.T) { storetest.Check(t, folder(t, t.TempDir()+"/new/remote/"), 9<<20) }

func TestMemory(t *testing.T) { storetest.Check(t, storetest.Wrap(storetest.NewMemory()), 1000) }

func TestAFolderNeedsAnAbsolutePath(t *testing.T) {
	for _, url := range []string{"file://remote", "file:remote", "/remote", "file:///", "file:///100%"} {
		if _, err := store.NewFolder(disk.OS{}, url); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestDeleteRemovesOnlyAbandonedUploads(t *testing.T) {
	dir := t.TempDir()
	dead, live := filepath.Join(dir, ".uploads/dead"), filepath.Join(dir, ".uploads/live")
	if err := errors.Join(os.Mkdir(filepath.Dir(dead), 0o777), os.WriteFile(dead, nil, 0o666), os.WriteFile(live, nil, 0o666),
		os.Chtimes(dead, time.Time{}, time.Now().Add(-2*time.Hour)), folder(t, dir).Delete(t.Context(), "any")); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, ".uploads/*")); len(left) != 1 || left[0] != live {
		t.Errorf("left are %v", left)
	}
}

func TestRetryStopsAtAnErrorThatLasts(t *testing.T) {
	s := storetest.Wrap(storetest.NewMemory())
	s.SetRule(func(c storetest.Call) storetest.Fault { return storetest.Fault{Fail: c.N == 1, Cut: c.N == 2} })
	err := store.Retry(t.Context(), time.Minute, func() error { return s.Create(t.Context(), "a", nil) })
	if !errors.Is(err, fault.ErrExists) || s.Counts().Writes != 3 {
		t.Errorf("got %v after %+v", err, s.Counts())
	}
}
