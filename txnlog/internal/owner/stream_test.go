package owner

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newOwner(t *testing.T) *Owner {
	fsys := disktest.New()
	ok(t, disk.MkdirAll(fsys, store.Dir("/lake")))
	records, err := store.Create(fsys, "/lake", slog.New(slog.DiscardHandler))
	ok(t, err)
	o, err := New(Options{FS: fsys, Lake: "/lake", Store: records, Session: session.New(fsys, "/lake"), Now: time.Now})
	ok(t, err)
	t.Cleanup(func() { o.Close() })
	return o
}

func TestEpochsAreForgottenOnlyBeyondBothTheHistoryAndAStreamsLastOnes(t *testing.T) {
	o := newOwner(t)
	state := &manifest.Table{ID: 1, Streams: map[string]manifest.Stream{"s": {}}}
	ok(t, o.decide(t.Context(), func(s *step) error {
		for commit := range int64(6) {
			set(s, record.EpochOf(1, "s", 10*commit), &record.Epoch{Epoch: 10 * commit, Commit: commit})
		}
		return nil
	}))
	for _, c := range []struct {
		oldest int64
		keep   int
		want   []int64
	}{{5, 6, []int64{0, 10, 20, 30, 40, 50}}, {1, 3, []int64{10, 20, 30, 40, 50}}, {5, 3, []int64{30, 40, 50}}} {
		ok(t, o.decide(t.Context(), func(s *step) error { return s.forgetEpochs(state, c.oldest, c.keep) }))
		var left []int64
		ok(t, scan(o.Store, record.Epochs(1, "s"), record.Epochs(1, "s").End(), func(_ record.Key, e *record.Epoch) (bool, error) {
			left = append(left, e.Epoch)
			return true, nil
		}))
		if !slices.Equal(left, c.want) {
			t.Errorf("with the history from commit %d and the last %d epochs, %v are left, want %v", c.oldest, c.keep, left, c.want)
		}
	}
}
