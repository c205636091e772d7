package compaction_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

func TestBucketsGrowByThemselvesUnderAnOpenWriter(t *testing.T) {
	const bucketSize = 256 << 10
	r := newFixture(t, inBackground, keyed("bucket-size=256KiB"))
	first, early := r.put(0, 100), maps.Clone(r.rows)
	w, err := r.NewWriter(t.Context(), table.WriterOptions{})
	r.ok(err)
	defer w.Close()
	r.ok(w.Write(t.Context(), r.next(span(50_000, 52_000))))
	for i := range 30 {
		r.put(i*1000, i*1000+1000)
	}
	if !eventually(func() bool { return r.describe().Buckets > 1 }) {
		t.Fatal("the table did not grow")
	}
	_, err = w.Commit(t.Context())
	r.ok(err)
	r.await("buckets of the right size", func(d table.Description) bool {
		return d.Buckets >= 4 && d.Buckets <= 32 && !slices.ContainsFunc(d.FileGroups, func(g table.FileGroup) bool { return g.BaseBytes > bucketSize })
	})
	r.gives(r.Scan(t.Context(), table.Query{At: table.AtCommit(first)}), early)
}

func TestOneVeryHotKeyGrowsNothing(t *testing.T) {
	r := newFixture(t, onRequest, keyed("bucket-size=16KiB"))
	for range 60 {
		r.write(r.next(append(slices.Repeat([]int64{7}, 100), span(0, 50)...)))
	}
	r.pass(5 * time.Second)
	r.maintain()
	r.expect("one small bucket", func(d table.Description) bool { return d.Buckets == 1 && noLogs(d) })

	r.write(r.next(slices.Repeat([]int64{7}, 50_000)))
	r.compact()
	r.expect("one small bucket", func(d table.Description) bool { return d.Buckets == 1 && noLogs(d) })
}

func TestALoadOfOneKeyIntoAnEmptyTablePicksFewBuckets(t *testing.T) {
	r := newFixture(t, onRequest, keyed("bucket-size=16KiB"))
	r.write(r.next(slices.Repeat([]int64{7}, 50_000)))
	r.compact()
	r.expect("few buckets", func(d table.Description) bool { return d.Buckets <= 2 })
}

func TestGrowthEndsThoughEveryRowIsOverTheBucketSize(t *testing.T) {
	r := newFixture(t, onRequest, keyed("bucket-size=1KiB"))
	for i := range 4 {
		r.put(i*10, i*10+10)
	}
	for range 3 {
		r.compact()
	}
	r.expect("fewer buckets than rows", func(d table.Description) bool { return d.Buckets < 40 && noLogs(d) })
}

func TestGrowDoublesOnlyAnExtensibleTable(t *testing.T) {
	r := newFixture(t, onRequest, byDay(keyed()))
	r.put(dayRows-100, dayRows+100)
	r.ok(r.service.Grow(t.Context(), r.id))
	r.put(2*dayRows, 2*dayRows+100)
	r.expect("two buckets in each of three partitions", func(d table.Description) bool { return d.Buckets == 6 })

	spec := keyed()
	spec.Index = table.IndexBucket
	fixed, err := r.lake.Create(t.Context(), "fixed", spec)
	r.ok(err)
	if err := fixed.Grow(t.Context()); !errors.Is(err, table.ErrInvalid) {
		t.Fatalf("growing fixed buckets gave %v", err)
	}
}

func TestSmallAppendsEndInWellSizedFiles(t *testing.T) {
	const target = 512 << 10
	r := newFixture(t, inBackground, keyless("bucket-size=512KiB", "retain=0s"))
	for i := range 300 {
		r.put(i*100, i*100+100)
	}
	r.pass(5 * time.Second)
	r.maintain()
	r.await("a few files", func(d table.Description) bool {
		return r.onlyLive(d) && int64(d.BaseFiles) <= d.LiveBytes/(target/2)+3
	})
}

func TestAQuietKeylessTableIsNotRewrittenForEachAppend(t *testing.T) {
	r := newFixture(t, onRequest, keyless())
	for i := range 32 {
		r.put(i*500, i*500+500)
		r.pass(time.Hour)
		r.maintain()
	}
	r.expect("each row written about log2(32) times", func(d table.Description) bool {
		return d.LogBlocks == 0 && d.BaseFiles <= 6 && d.MaintenanceBytes < 7*d.LiveBytes
	})
}

func TestClusterByLetsAFilterSkipMostOfATable(t *testing.T) {
	for name, memory := range map[string]int64{"sorted in memory": 0, "sorted in runs": 8 << 20} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, table.Options{NoMaintenance: true, Memory: memory}, keyless())
			for i := range 8 {
				r.put(i*10_000, i*10_000+10_000)
			}
			r.compact()
			before := r.bytesToFind(4321)
			r.alter(table.Set("cluster-by", "text"))
			r.ok(r.service.Once(t.Context()))
			if after := r.bytesToFind(4321); after > before/10 {
				t.Fatalf("the filter read %d bytes before and %d after", before, after)
			}
			r.clean()
			r.expect("no scratch file and no more to do", func(d table.Description) bool { return r.onlyLive(d) && d.PendingPlans == 0 })
		})
	}
}

func TestBloomIsBuiltForFilesThatExist(t *testing.T) {
	spec := keyed()
	spec.Buckets = 32
	r := newFixture(t, inBackground, spec)
	r.put(0, 80_000)
	r.compact()
	before, was := r.bytesToFind(4321), r.describe()
	r.alter(table.Set("bloom", "text"))
	r.await("filters, and no rewrite", func(d table.Description) bool {
		written := d.MaintenanceBytes - was.MaintenanceBytes
		return d.PendingPlans == 0 && written > 0 && written < was.LiveBytes/10
	})
	if after := r.bytesToFind(4321); after > before/10 {
		t.Fatalf("the filter read %d bytes before and %d after", before, after)
	}

	// The filter on the base must hide neither a newer row nor the fact that an older one is gone.
	old := textOf(4321, r.rows[4321])
	r.put(4321, 4322)
	r.bytesToFind(4321)
	r.gives(r.Scan(t.Context(), table.Query{Where: "text = ?", Params: []any{old}}), nil)

	r.alter(table.Set("bloom", ""))
	r.put(0, 80_000)
	r.compact()
	r.clean()
	r.await("no filters left", r.onlyLive)
}

func TestCompactGivesBackADroppedColumnsSpace(t *testing.T) {
	for name, spec := range map[string]table.Spec{"keyed": keyed(), "keyless": keyless()} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, onRequest, spec)
			r.put(0, 5000)
			r.compact()
			full := r.describe().LiveBytes
			r.alter(table.DropColumn("text"))
			r.compact()
			r.clean()
			if _, bytes := r.files(); bytes > full/4 {
				t.Fatalf("%d of %d bytes are left", bytes, full)
			}
		})
	}
}

// Row groups that were cut by the memory that whole rows take would each hold a few of these.
func TestEmptyColumnsTakeLittleRoom(t *testing.T) {
	const rows, empty = 20_000, 1000
	for name, spec := range map[string]table.Spec{"keyed": keyed(), "keyless": keyless()} {
		t.Run(name, func(t *testing.T) {
			fields := columns.Fields()
			for i := range empty {
				fields = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: arrow.PrimitiveTypes.Int64, Nullable: true})
			}
			spec.Schema = arrow.NewSchema(fields, nil)
			r := newFixture(t, table.Options{NoMaintenance: true, Memory: 16 << 20}, spec)
			for from := 0; from < rows; from += 1000 {
				r.put(from, from+1000)
			}
			small := func(d table.Description) bool { return noLogs(d) && d.LiveBytes < 120*rows+2000*empty }
			r.compact()
			r.expect("a small base", small)
			if spec.Key != nil {
				r.ok(r.service.Grow(t.Context(), r.id))
				r.expect("small bases", small)
			}
		})
	}
}
