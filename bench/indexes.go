package main

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// growthSuite loads in many commits, since one large commit would pick its bucket count at once.
func growthSuite(s *session) {
	w := s.videos()
	big := w.big()
	measure := func(name string, spec table.Spec) (buckets int, upserts, scan quantity) {
		defer func() { check(s.cleanUp()) }()
		t := s.create(spec)
		for batch := range batchesOf(w.base()) {
			for from, step := int64(0), int64(s.rows/40); from < batch.NumRows(); from += step {
				part := batch.NewSlice(from, min(from+step, batch.NumRows()))
				t.commit(part)
				part.Release()
			}
		}
		t.maintain()
		buckets = t.describe().Buckets
		t.compact() // so that both tables start with empty logs
		upserts = t.ingest(name+"-upserts", big)
		t.stopCompaction()
		return buckets, upserts, t.scan(name+"-scan", table.Query{}, w.totals)
	}
	spec := videosSpec()
	spec.Settings = map[string]string{"bucket-size": fmt.Sprint(s.scaled(64<<20, 32<<10))}
	buckets, upserts, scan := measure("grown", spec)
	if buckets == 1 {
		check(fmt.Errorf("the table did not grow past bucket-size %s", spec.Settings["bucket-size"]))
	}
	spec.Index, spec.Buckets = table.IndexBucket, buckets
	_, fixedUpserts, fixedScan := measure("fixed", spec)
	fixed := fmt.Sprintf("%d fixed buckets", buckets)
	s.compare("upserts into a grown table", upserts, baseline{fixed, fixedUpserts}, atLeast(0.8))
	s.compare("scan of a grown table", scan, baseline{fixed, fixedScan}, atMost(1.2))
}

func keylessSpec() table.Spec { return table.Spec{Schema: videosSchema()} }

func appendSuite(s *session) {
	measure := func(name string, batches []arrow.RecordBatch, want target) {
		defer func() { check(s.cleanUp()) }()
		t, file := s.create(table.Spec{Schema: batches[0].Schema()}), s.bareFile()
		appended := t.ingest(name, batches)
		expect("the count", must(t.Count(s.ctx, table.Query{})), int64(rowsOf(batches)))
		bare := rate(rowsOf(batches), s.time("bare", func() {
			for _, batch := range batches {
				file.append(batch)
			}
		}))
		s.compare("appends of "+name, appended, baseline{"a bare file, synced", bare}, want)
	}
	wide := s.videos().big()
	var narrow []arrow.RecordBatch
	for _, batch := range wide {
		narrow = append(narrow, frameOf(batch).only("id", "ts", "views", "country").batch())
	}
	measure("20 columns", wide, atLeast(0.5))
	measure("4 columns", narrow, target{})
}

// skippingSuite sets cluster-by and bloom on tables that are already loaded.
func skippingSuite(s *session) {
	w := s.videos()
	measure := func(setting, column string, spec table.Spec) {
		defer func() { check(s.cleanUp()) }()
		t := s.loaded(spec)
		t.compact()
		q := table.Query{Where: column + " = ?"}
		var want totals
		for batch := range batchesOf(w.base()) {
			values, views := frameOf(batch).column(column), integers(batch, "views")
			if q.Params == nil {
				q.Params = []any{strings.Clone(values.ValueStr(0))}
			}
			for row := range views {
				if values.ValueStr(row) == q.Params[0] {
					want = totals{want.Count + 1, want.Views + views[row]}
				}
			}
		}
		before := t.bytesRead(q, want)
		t.set(setting, column)
		s.report("applying "+setting, took(s.time(setting, func() { check(t.lake.Maintain(s.ctx)) })))
		s.compare("bytes read for one "+column+", with "+setting, t.bytesRead(q, want), baseline{"without", before}, atMost(0.1))
	}
	measure("cluster-by", "author", keylessSpec())
	measure("bloom", "title", videosSpec())
}
