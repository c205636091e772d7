package main

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tarnlake/tarn/table"
)

// rowStoresSuite builds bench/rowstores from the module that it is run in, which takes a C compiler, and so only beside
// other peers.
func rowStoresSuite(s *session) {
	if s.peers == "" {
		s.note("skipped: SQLite and Pebble run only with -peers")
		return
	}
	module := strings.TrimSpace(string(must(exec.CommandContext(s.ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output())))
	data := must(filepath.Abs(s.videos().dir))
	measure := func(name string) (result peerResult) {
		s.note("running %s", name)
		program := exec.CommandContext(s.ctx, "go", "run", "-C", filepath.Join(module, "bench", "rowstores"), ".", name, data, (s.duration / 3).String())
		program.Env, program.Stderr = append(os.Environ(), "TMPDIR="+s.scratch), s.progress
		check(json.Unmarshal(must(program.Output()), &result))
		return result
	}
	tarn, sqlite, pebble := measure("tarn"), measure("sqlite"), measure("pebble")
	s.details = [][]string{{"", "tarn", sqlite.Version, pebble.Version}}
	for _, row := range []struct {
		metric
		target
	}{
		{peerLoad, target{}},
		{peerUpserts, atLeast(9)},
		{metric{"first_get_s", "the first 5,000 lookups after the writes", perSecond}, atLeast(0.5)},
		{metric{"get_s", "whole-row lookups of random keys, warm", perSecond}, atLeast(1.25)},
		{metric{"get_two_s", "lookups of 2 columns", perSecond}, atLeast(3)},
		{metric{"get_many_s", "lookups of 1,000 keys at a call", perSecond}, atLeast(3)},
		{metric{"small_commits_s", "durable commits of 100 rows", perSecond}, atLeast(1.5)},
	} {
		s.detail(row.title, tarn.get(row.metric), sqlite.get(row.metric), pebble.get(row.metric))
		s.compare(row.title, tarn.get(row.metric), better(baseline{"SQLite", sqlite.get(row.metric)}, baseline{"Pebble", pebble.get(row.metric)}), row.target)
	}
}

// ownerSuite runs the same lookups in a new process twice: beside the owner, and as the owner.
func ownerSuite(s *session) {
	t := s.loaded(videosSpec())
	t.ingest("upserts", s.videos().big())
	task := task{Lookups: &warmLookups{t.dir, s.duration / 6}}
	beside := inChild[lookupTimes](s, task)
	check(t.lake.Close())
	owner := inChild[lookupTimes](s, task)
	s.compare("a lookup of a random key, in another process", took(beside.Random), baseline{"in the owner", took(owner.Random)}, atMost(1.5))
	s.compare("a lookup in a hot set, in another process", took(beside.Hot), baseline{"in the owner", took(owner.Hot)}, atMost(1.5))
}

// warmLookups gets whole rows for some time to fill the caches, and then takes the best of three shorter runs.
type warmLookups struct {
	Lake     string
	Duration time.Duration
}

type lookupTimes struct{ Random, Hot time.Duration }

func (l *warmLookups) run(s *session) lookupTimes {
	t := s.openReadOnly(l.Lake)
	var videos []video
	for batch, err := range t.Scan(s.ctx, table.Query{Columns: []string{"id", "views"}}) {
		check(err)
		views := integers(batch, "views")
		for row, id := range integers(batch, "id") {
			videos = append(videos, video{id, views[row]})
		}
	}
	shuffle(rand.New(rand.NewPCG(9, 9)), videos)
	each := func(videos []video, duration time.Duration) time.Duration {
		start, done := time.Now(), 0
		for ; done%100 != 1 || time.Since(start) < duration; done++ {
			v := videos[rand.IntN(len(videos))]
			expect("a lookup's views", t.views(v.id), v.views)
		}
		return time.Since(start) / time.Duration(done)
	}
	best := func(videos []video, duration time.Duration) time.Duration {
		return min(each(videos, duration/3), each(videos, duration/3), each(videos, duration/3))
	}
	each(videos, l.Duration)
	return lookupTimes{best(videos, l.Duration), best(videos[:100], l.Duration/2)}
}
