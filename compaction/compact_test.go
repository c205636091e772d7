package compaction_test

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
)

func noLogs(d table.Description) bool { return d.LogBlocks == 0 && d.PendingPlans == 0 }

func TestSmallBlocksAreMergedAndTheBaseIsLeftAlone(t *testing.T) {
	r := newFixture(t, inBackground, keyed())
	r.put(0, 50_000)
	r.compact()
	base, past := r.describe().LiveBytes, map[int64]map[int64]int64{}
	for i := range 300 {
		if commit := r.put(i*3, i*3+5); i%100 == 7 {
			past[commit] = maps.Clone(r.rows)
		}
	}
	r.await("few blocks on the same base", func(d table.Description) bool {
		return d.LogBlocks > 0 && d.LogBlocks < 40 && d.LiveBytes-d.LogBytes == base && d.PendingPlans == 0
	})
	for commit, rows := range past {
		r.gives(r.Scan(t.Context(), table.Query{At: table.AtCommit(commit)}), rows)
	}
}

func TestTheQuieterATableTheSmallerTheGainItIsFoldedFor(t *testing.T) {
	r := newFixture(t, onRequest, keyed())
	r.put(0, 60_000)
	r.compact()
	unfolded := func(d table.Description) bool { return d.LogBlocks > 0 && d.PendingPlans == 0 }
	for _, step := range []struct {
		tooFew, enough int
		idle           time.Duration
	}{{5000, 40_000, 0}, {3000, 12_000, 5 * time.Second}, {100, 3000, 11 * time.Minute}} {
		r.put(0, step.tooFew)
		r.pass(step.idle)
		r.maintain()
		r.expect("logs that are not worth a fold", unfolded)
		r.put(0, step.enough)
		r.pass(step.idle)
		r.expect("a plan", func(d table.Description) bool { return d.PendingPlans == 1 })
		r.maintain()
		r.expect("no logs", noLogs)
	}
}

func TestDeletesGiveTheirSpaceBack(t *testing.T) {
	r := newFixture(t, onRequest, keyed("retain=0s"))
	r.put(0, 20_000)
	r.compact()
	full := r.describe().LiveBytes
	_, err := r.Delete(t.Context(), "id >= 5000")
	r.ok(err)
	maps.DeleteFunc(r.rows, func(id, _ int64) bool { return id >= 5000 })
	r.maintain()
	r.expect("a smaller table", func(d table.Description) bool { return r.onlyLive(d) && d.LiveBytes < full/3 })
}

func byDay(spec table.Spec) table.Spec {
	spec.PartitionBy = []string{"day"}
	if spec.Key != nil {
		spec.Key = []string{"day", "id"}
	}
	return spec
}

// logsOf returns the log blocks of each file group, in the order of their partitions.
func logsOf(d table.Description) (blocks []int) {
	for _, g := range d.FileGroups {
		blocks = append(blocks, g.LogBlocks)
	}
	return blocks
}

func TestAColdPartitionIsFoldedWhileAnotherIsWritten(t *testing.T) {
	r := newFixture(t, inBackground, byDay(keyed()))
	for i := range 16 {
		r.put(i, i+10)
	}
	r.await("one merged block", func(d table.Description) bool { return d.LogBlocks == 1 })
	r.pass(11 * time.Minute)
	r.put(dayRows, dayRows+10)
	r.await("only the busy partition in logs", func(d table.Description) bool { return slices.Equal(logsOf(d), []int{0, 1}) })
}

func TestCompactTakesOnlyTheNamedPartitions(t *testing.T) {
	r := newFixture(t, onRequest, byDay(keyed()))
	r.put(dayRows-10, dayRows+10)
	r.ok(r.Compact(t.Context(), table.CompactOptions{Where: "day = ?", Params: []any{1}}))
	r.expect("logs in the first partition", func(d table.Description) bool { return slices.Equal(logsOf(d), []int{1, 0}) })
	if err := r.Compact(t.Context(), table.CompactOptions{Where: "id = 1"}); !errors.Is(err, table.ErrInvalid) {
		t.Fatalf("a filter on a key column gave %v", err)
	}
}

func TestAutoCompactOffLeavesEveryCommitInTheLogs(t *testing.T) {
	r := newFixture(t, inBackground, keyed("auto-compact=false"))
	for i := range 40 {
		r.put(i*500, i*500+400)
	}
	r.pass(time.Hour)
	r.ok(r.service.Once(t.Context()))
	r.expect("all the blocks", func(d table.Description) bool { return d.LogBlocks == 40 && d.PendingPlans > 0 })
	r.alter(table.Set("auto-compact", "true"))
	r.await("no logs", noLogs)
}

func TestCommitsThatLandDuringAFoldStayOnTop(t *testing.T) {
	r := newFixture(t, inBackground, keyed())
	held, resume := r.stall()
	for i := range 6 {
		r.put(i*5000, i*5000+5000)
	}
	<-held
	for i := range 100 {
		r.put(i*7, i*7+10)
	}
	r.remove(50, 60)
	r.await("merging beside the fold", func(d table.Description) bool { return d.LogBlocks < 40 && d.BaseFiles == 0 })
	resume()
	r.await("a base", func(d table.Description) bool { return d.BaseFiles == 1 })
}

func TestAFoldThatAnOverwriteOvertookIsDropped(t *testing.T) {
	r := newFixture(t, onRequest, keyed())
	r.put(0, 100)
	held, resume := r.stall()
	done := make(chan error, 1)
	go func() { done <- r.service.Compact(t.Context(), r.id, nil) }()
	<-held
	w, err := r.NewWriter(t.Context(), table.WriterOptions{Overwrite: true})
	r.ok(err)
	defer w.Close()
	clear(r.rows)
	r.ok(w.Write(t.Context(), r.next(span(500, 510))))
	_, err = w.Commit(t.Context())
	r.ok(err)
	resume()
	r.ok(<-done)
	r.verify()
	r.compact()
	r.clean()
	r.expect("no other file", r.onlyLive)
}

func TestShortLivedWritersLeaveAHealthyTable(t *testing.T) {
	for name, spec := range map[string]table.Spec{"keyed": keyed("retain=1m"), "keyless": keyless("retain=1m", "bucket-size=256KiB")} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, onRequest, spec)
			for i := range 80 {
				r.reopen(onRequest)
				r.put(i*1000, i*1000+1+i%4*200)
				r.maintain()
				r.pass(time.Hour)
			}
			r.expect("few blocks and little history", func(d table.Description) bool {
				_, bytes := r.files()
				return d.BaseFiles > 0 && d.LogBlocks < 40 && d.Oldest >= d.Commit-1 && bytes < 2*d.LiveBytes
			})
		})
	}
}
