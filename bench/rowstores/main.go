// Rowstores takes tarn, or a store that a Go programmer would embed in its place to serve rows by key, through the videos
// workload. It checks every answer, and prints a JSON line as peer.py does. It is a module apart, so that tarn does not depend on
// SQLite.
//
//	go run -C bench/rowstores . tarn|sqlite|pebble WORKLOAD_DIR [LIMIT]
//
// No step of lookups or small commits goes on beyond LIMIT, which is 10s by default.
package main

import (
	"encoding/json"
	"iter"
	"log"
	"math"
	"os"
	"runtime"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	cacheSize    = 1 << 30 // of each store
	firstLookups = 5000
	manyKeys     = 1000
)

// store keeps videos by their id, and has each write on disk before it returns. Its lookups return the column views.
type store interface {
	version() string
	load(iter.Seq[arrow.RecordBatch])
	commit(arrow.RecordBatch)
	get(id int64) int64        // a whole row
	getTwo(id int64) int64     // views and country
	getMany(ids []int64) int64 // whole rows, whose views it sums
	Close() error
}

var stores = map[string]func(dir string, schema *arrow.Schema) store{"tarn": openTarn, "sqlite": openSQLite, "pebble": openPebble}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 || len(os.Args) > 4 || stores[os.Args[1]] == nil {
		log.Fatal("usage: rowstores tarn|sqlite|pebble WORKLOAD_DIR [LIMIT]")
	}
	w, limit := openWorkload(os.Args[2]), 10*time.Second
	if len(os.Args) == 4 {
		limit = must(time.ParseDuration(os.Args[3]))
	}
	dir := must(os.MkdirTemp("", "rowstores-"))
	defer os.RemoveAll(dir)
	s := stores[os.Args[1]](dir, w.schema)
	result := struct {
		Version string             `json:"version"`
		Figures map[string]float64 `json:"figures"`
	}{s.version(), measure(s, w, limit)}
	check(s.Close())
	check(json.NewEncoder(os.Stdout).Encode(result))
}

func measure(s store, w *workload, limit time.Duration) map[string]float64 {
	const noLimit = time.Duration(math.MaxInt64)
	figures, warmLookups := map[string]float64{}, len(w.videos)/4
	figures["load_s"] = 1 / rate(1, noLimit, func(int) { s.load(w.batches("base")) })
	figures["upsert_rows_s"] = float64(w.big[0].NumRows()) * rate(len(w.big), noLimit, func(i int) { s.commit(w.big[i]) })
	figures["first_get_s"] = rate(firstLookups, limit, w.getting(s.get))
	rate(math.MaxInt, limit, w.getting(s.get))
	figures["get_s"] = rate(warmLookups, limit, w.getting(s.get))
	figures["get_two_s"] = rate(warmLookups, limit, w.getting(s.getTwo))
	figures["get_many_s"] = manyKeys * rate(warmLookups/manyKeys+1, limit, w.gettingMany(s.getMany))
	figures["small_commits_s"] = rate(math.MaxInt, limit, func(i int) { s.commit(w.small[i%len(w.small)]) })
	return figures
}

// rate calls step(0), step(1) and so on, so many times or until limit, and returns the calls per second.
func rate(times int, limit time.Duration, step func(int)) float64 {
	const callsPerClock = 16 // reading the clock would show in the fastest lookups
	runtime.GC()
	start, done := time.Now(), 0
	for ; done < times && (done%callsPerClock != 1 || time.Since(start) < limit); done++ {
		step(done)
	}
	return float64(done) / time.Since(start).Seconds()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
