package remote_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/internal/ship"
)

// syncSite returns the line that has asked for the running sync, if that is in one of the files that write a remote or a
// recovered lake.
func syncSite() string {
	stack := make([]uintptr, 16)
	frames := runtime.CallersFrames(stack[:runtime.Callers(1, stack)])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if name := filepath.Base(frame.File); slices.Contains([]string{"folder.go", "rebuild.go", "recover.go"}, name) {
			return fmt.Sprint(name, ":", frame.Line)
		} else if !strings.HasSuffix(name, "_test.go") && !strings.Contains(frame.File, "disktest") {
			break
		}
	}
	return ""
}

// cutPower runs some work on an empty disk, and checks what power cuts leave before each of its operations and at its end.
// It then leaves out each of the work's own syncs in turn, and expects the check to fail.
func cutPower(t *testing.T, syncs int, work func(*disktest.FS) (check func(left *disktest.FS, ended bool) error)) {
	r, sites := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	harm := func(without string) error {
		var mu sync.Mutex
		var moments []*disktest.FS
		d, skipped := disktest.New(), -1
		d.Intercept(func(op disktest.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Changes() && (without == "" || skipped >= 0 && len(moments) < 4) {
				moments = append(moments, d.AfterKill())
			}
			if site := syncSite(); site != "" && (op.Kind == disktest.Sync || op.Kind == disktest.SyncDir) {
				if sites[site] = true; site == without {
					skipped = len(moments)
					return disktest.ErrSkip
				}
			}
			return nil
		})
		check := work(d)
		d.Intercept(nil)
		err := check(d.AfterPowerCut(nil), true)
		for i := 0; err == nil && (i < len(moments) || without != "" && i < 50*len(moments)); i++ {
			err = check(moments[i%len(moments)].AfterPowerCut(r), false)
		}
		return err
	}
	if err := harm(""); err != nil || len(sites) != syncs {
		t.Fatalf("with the syncs at %v: %v", sites, err)
	}
	for site := range sites {
		if harm(site) == nil {
			t.Errorf("nothing fails without the sync at %s", site)
		}
	}
}

// commitIn returns the newest commit of the lake in "/lake", once that is verified.
func commitIn(t *testing.T, fsys disk.FS) (int64, error) {
	opened, err := handle.Open("/lake", engine.Options{FS: fsys, ReadOnly: true})
	if err != nil {
		return 0, err
	}
	lake := (*table.Lake)(opened)
	defer lake.Close()
	if _, err := lake.Verify(t.Context()); err != nil {
		return 0, err
	}
	head, err := opened.Engine().Log.Table(t.Context(), "t")
	if err != nil {
		return 0, err
	}
	return head.Commit, nil
}

func recoverOnto(t *testing.T, fsys disk.FS, from store.Store) error {
	_, err := (&ship.Recovery{From: from, FS: fsys, Dir: "/lake"}).Run(t.Context())
	return err
}

func TestAPowerCutLeavesARecoveryWholeOrFitToGoOn(t *testing.T) {
	s := newShipping(t)
	s.putFile(1)
	s.ship()
	cutPower(t, 3, func(d *disktest.FS) func(*disktest.FS, bool) error {
		s.OK(recoverOnto(t, d, s.memory))
		return func(left *disktest.FS, ended bool) error {
			if _, err := left.Stat("/lake/timeline/format"); err != nil && !ended {
				if _, err := commitIn(t, left); err == nil {
					return errors.New("half a lake was opened")
				} else if err := recoverOnto(t, left, s.memory); err != nil {
					return err
				}
			}
			if commit, err := commitIn(t, left); err != nil || commit != 1 {
				return fmt.Errorf("the lake is at commit %d: %w", commit, err)
			}
			return nil
		}
	})
}

func TestAPowerCutLeavesARemoteInAFolderAtAWholeMoment(t *testing.T) {
	s := newShipping(t)
	folderOn := func(d *disktest.FS) store.Store {
		folder, err := store.NewFolder(d, "file:///remote")
		s.OK(err)
		return folder
	}
	cutPower(t, 3, func(d *disktest.FS) func(*disktest.FS, bool) error {
		var last int64
		for n := range int64(2) {
			s.putFile(n)
			s.ForgetHistory()
			_, err := remote.Ship(t.Context(), s.Lake, folderOn(d), remote.ShipOptions{Keep: time.Nanosecond})
			s.OK(err)
			last = s.Described().Commit
		}
		return func(left *disktest.FS, ended bool) error {
			if ended && !slices.Equal(s.objectsIn(folderOn(left), ""), s.objectsIn(folderOn(d), "")) {
				return errors.New("what was written or removed did not last")
			}
			onto := disktest.New()
			if err := recoverOnto(t, onto, folderOn(left)); !ended && errors.Is(err, table.ErrNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			if commit, err := commitIn(t, onto); err != nil || commit != last && (ended || commit != last-1) {
				return fmt.Errorf("the lake is at commit %d of %d: %w", commit, last, err)
			}
			return nil
		}
	})
}
