//go:build cgo

package main

import (
	"github.com/tarnlake/tarn/table/sql"
)

// sqlSuite needs no peer: the DuckDB that tarn embeds also reads the clean Parquet file.
func sqlSuite(s *session) {
	w := s.videos()
	t := s.uncompacted(videosSpec())
	db := must(sql.Open(t.lake, sql.Options{}))
	defer db.Close()
	groupBy := func(phase, from string, want totals, params ...any) quantity {
		query := "select country, count(*) as n, sum(views)::bigint as total from " + from + " group by country"
		return took(s.best(phase, func() {
			var seen totals
			for batch, err := range db.Query(s.ctx, query, params...) {
				check(err)
				for row, n := range integers(batch, "n") {
					seen = totals{seen.Count + n, seen.Views + integers(batch, "total")[row]}
				}
			}
			expect("the groups' totals", seen, want)
		}))
	}
	against := baseline{"DuckDB on clean Parquet", groupBy("parquet", "read_parquet(?)", datasetOf(w, s.rows).totals(), w.base())}
	if peer := s.floor(peerGroupBy); peer.unit != 0 && peer.value < against.value { // if an earlier suite ran it
		against = peer
	}
	s.compare("GROUP BY, uncompacted", groupBy("group-by", "videos", w.totals), against, atMost(1.25))
}
