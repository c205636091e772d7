package main

import (
	"path/filepath"

	"github.com/tarnlake/tarn/table"
)

// textSuite loads a quarter of the rows of videos. DuckDB's table has no key.
func textSuite(s *session) {
	for _, kind := range []struct{ name, extension string }{{"CSV", "csv"}, {"JSON Lines", "jsonl"}} {
		rows := s.rows / 4
		c, path := newDataset(rows), filepath.Join(s.folder(), "videos."+kind.extension)
		writeFile(path, c.stream(rows, 100_000))
		peer := baseline{name: "DuckDB"}
		if _, installed := s.python("duckdb"); installed {
			result := s.runPeer("duckdb", "duckdbtext", path)
			expect("DuckDB's count", result.Figures["rows"], float64(rows))
			peer.quantity = result.get(peerLoad)
		}
		load := func(phase string, spec table.Spec) quantity {
			t := s.create(spec)
			defer func() {
				t.verify(table.Query{Columns: twoColumns}, c.totals())
				check(t.lake.Close())
			}()
			return took(s.time(phase, func() {
				t.load(path)
				t.maintain()
			}))
		}
		s.compare("loading "+kind.name, load(kind.extension, keylessSpec()), peer, atMost(1.5))
		s.compare("loading "+kind.name+" with a key", load(kind.extension+"-keyed", videosSpec()), peer, target{})
		check(s.cleanUp())
	}
}
