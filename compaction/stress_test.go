package compaction_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
)

// Two services and a caller who compacts and cleans all work on one table, while it is written and read.
func TestAllMaintenanceAtOnceFailsNoWriterOrReader(t *testing.T) {
	const commits = 150
	for name, spec := range map[string]table.Spec{
		"keyed":   keyed("retain=0s", "bucket-size=64KiB", "bloom=text"),
		"keyless": keyless("retain=0s", "bucket-size=64KiB", "bloom=id", "cluster-by=text"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, inBackground, spec)
			other := r.beside(inBackground)
			rowsOf := func(version int64) []int64 { return span(int(version)*1000, int(version)*1000+10+int(version)%5/4*700) }
			writing, stop := context.WithCancel(t.Context())
			var others errgroup.Group
			repeat := func(pause time.Duration, work func(context.Context) error) {
				others.Go(func() error {
					for ; writing.Err() == nil; time.Sleep(pause) {
						if err := work(t.Context()); err != nil {
							return err
						}
					}
					return nil
				})
			}
			repeat(300*time.Millisecond, func(ctx context.Context) error { return other.service.Compact(ctx, other.id, nil) })
			repeat(50*time.Millisecond, func(ctx context.Context) error {
				_, err := r.service.Clean(ctx, r.id, nil)
				return err
			})
			repeat(10*time.Millisecond, func(ctx context.Context) error {
				seen := map[int64]int{}
				for batch, err := range other.Scan(ctx, table.Query{Columns: []string{"version"}}) {
					if err != nil {
						return err
					}
					for _, version := range batch.Column(0).(*array.Int64).Int64Values() {
						seen[version]++
					}
				}
				for version := int64(1); version <= int64(len(seen)); version++ {
					if seen[version] != len(rowsOf(version)) {
						return fmt.Errorf("a scan has %d rows of commit %d", seen[version], version)
					}
				}
				return nil
			})
			for version := int64(1); version <= commits; version++ {
				[]*fixture{r, other}[version%2].write(r.next(rowsOf(version)))
			}
			stop()
			r.ok(others.Wait())
			r.await("all settled", func(d table.Description) bool {
				return d.PendingPlans == 0 && d.HistoryBytes == 0 && d.LastError == "" && d.BaseFiles > 1
			})
		})
	}
}
