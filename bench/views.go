package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/view"
)

// viewsSuite runs without background maintenance, which would refresh the view before the clock starts.
func viewsSuite(s *session) {
	w := s.videos()
	t := s.uncompacted(videosSpec())
	t.options.NoMaintenance = true
	t.reopen()
	spec := view.Spec{From: "videos", GroupBy: []string{"country"}, Select: "count(*) as n, sum(views) as total, max(views) as top"}
	var v *table.Table
	var made int
	anew := baseline{"computing it anew", took(s.best("create", func() {
		made++
		v = must(view.Create(s.ctx, t.lake, fmt.Sprint("countries", made), spec))
	}))}
	refresh := func(phase string, change arrow.RecordBatch) samples {
		t.commit(change)
		return samples{s.time(phase, func() { must(view.Refresh(s.ctx, v)) })}
	}
	var refreshes samples
	for _, batch := range w.small()[:15] {
		refreshes = append(refreshes, refresh("refresh", batch)...)
	}
	s.compare("a view's refresh after 100 changed rows", took(refreshes.median()), anew, atMost(0.1))

	top := t.mostViewed(smallRows + 1)
	deletes := frame{}.with("id", numbers(smallRows, func(row int) int64 { return top[row].id })).
		with("_op", texts(smallRows, func(dst []byte, _ int) []byte { return append(dst, "-D"...) }))
	s.compare("after deleting the 100 greatest", took(refresh("extremes", deletes.batch())[0]), anew, target{})

	var seen totals
	var greatest int64
	for batch, err := range v.Scan(s.ctx, table.Query{Columns: []string{"total", "n", "top"}}) {
		check(err)
		for row, n := range integers(batch, "n") {
			seen = totals{seen.Count + n, seen.Views + must(strconv.ParseInt(batch.Column(0).ValueStr(row), 10, 64))}
		}
		greatest = max(greatest, slices.Max(integers(batch, "top")))
	}
	expect("the view's totals", seen, t.totals(table.Query{Columns: twoColumns}))
	expect("the view's greatest value", greatest, top[smallRows].views)
}

type video struct{ id, views int64 }

func (t *benchTable) mostViewed(n int) (top []video) {
	for batch, err := range t.Scan(t.s.ctx, table.Query{Columns: []string{"id", "views"}}) {
		check(err)
		ids := integers(batch, "id")
		for row, views := range integers(batch, "views") {
			if len(top) < n || views > top[n-1].views {
				at, _ := slices.BinarySearchFunc(top, views, func(v video, views int64) int { return cmp.Compare(views, v.views) })
				top = slices.Insert(top, at, video{ids[row], views})[:min(len(top)+1, n)]
			}
		}
	}
	return top
}
