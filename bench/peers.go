package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed peer.py
var peerScript string

// engine is a way to run a peer, named as peer.py knows it.
type engine struct {
	name, environment string
	floor             bool // it has no table, and gives a lower bound by only reading the clean Parquet file
}

var engines = []engine{
	{"duckdb", "duckdb", false}, {"duckdbmerge", "duckdb", false}, {"duckdbreplace", "duckdb", false},
	{"iceberg", "duckdb", false}, {"delta", "delta", false}, {"lance", "lance", false}, {"lanceindexed", "lance", false},
	{"parquetfloor", "duckdb", true}, {"arrowfloor", "duckdb", true},
}

// metric is a figure that peer.py prints.
type metric struct {
	key, title string
	unit       unit
}

var (
	peerLoad    = metric{"load_s", "load", inSeconds}
	peerUpserts = metric{"upsert_rows_s", "upserts", perSecond}
	peerCommits = metric{"small_commits_s", "small commits", perSecond}
	peerScan20  = metric{"scan20_s", "scan 20", inSeconds}
	peerScan2   = metric{"scan2_s", "scan 2", inSeconds}
	peerGroupBy = metric{"group_by_s", "GROUP BY", inSeconds} // country, count(*), sum(views)
	peerGets    = metric{"get_s", "lookups", perSecond}
	peerHotGets = metric{"hot_get_s", "hot lookups", perSecond}
	peerDisk    = metric{"bytes_per_row", "disk per row", inBytes}
)

type peerResult struct {
	Version string             `json:"version"`
	Figures map[string]float64 `json:"figures"`
}

func (r peerResult) get(m metric) quantity {
	if value, ok := r.Figures[m.key]; ok {
		return quantity{value, m.unit}
	}
	return quantity{}
}

func (s *session) python(environment string) (path string, ok bool) {
	path = filepath.Join(s.peers, environment, "bin", "python")
	_, err := os.Stat(path)
	return path, s.peers != "" && err == nil
}

// checkPeers refuses flags that would otherwise only show as missing ratios, much later.
func (s *session) checkPeers() {
	for name := range strings.SplitSeq(s.engines, ",") {
		if name != "" && !slices.ContainsFunc(engines, func(e engine) bool { return e.name == name }) {
			check(fmt.Errorf("-engines: there is no engine %q; bench/peer.py lists them", name))
		}
	}
	if s.peers != "" && !slices.ContainsFunc(engines, s.runs) {
		check(fmt.Errorf("-peers: %s has no environment for the chosen engines, such as duckdb/bin/python", s.peers))
	}
}

func (s *session) runs(e engine) bool {
	_, installed := s.python(e.environment)
	return installed && (s.engines == "" || slices.Contains(strings.Split(s.engines, ","), e.name))
}

func (s *session) runPeer(environment string, args ...string) (result peerResult) {
	python, _ := s.python(environment)
	s.note("running the peer %s", args[0])
	peer := exec.CommandContext(s.ctx, python, append([]string{"-"}, args...)...)
	peer.Env = append(os.Environ(), "TMPDIR="+s.scratch) // the same disk as tarn's
	peer.Stdin, peer.Stderr = strings.NewReader(peerScript), s.progress
	output, err := peer.Output()
	if err != nil {
		check(fmt.Errorf("the peer %s: %w", args[0], err))
	}
	check(json.Unmarshal(output, &result))
	return result
}

// runPeers runs the workload on the peers that have not run it. No lake should be open, to take their cores.
func (s *session) runPeers() {
	for _, e := range engines {
		if _, done := s.results[e.name]; !done && s.runs(e) {
			s.results[e.name] = s.runPeer(e.environment, e.name, s.videos().dir, fmt.Sprint(s.duration.Seconds()/2))
		}
	}
}

// bestPeer returns the best figure of any table format.
func (s *session) bestPeer(m metric) baseline { return s.bestOf(m, false, "best peer") }

// floor returns the best figure of any reader of the clean Parquet file.
func (s *session) floor(m metric) baseline { return s.bestOf(m, true, "floor") }

func (s *session) bestOf(m metric, floor bool, role string) baseline {
	best := baseline{name: role}
	for _, e := range engines {
		if e.floor == floor {
			best = better(best, baseline{fmt.Sprintf("%s (%s)", role, e.name), s.results[e.name].get(m)})
		}
	}
	return best
}

// better returns the higher of two rates, or the lower of two costs. One that was not measured loses.
func better(a, b baseline) baseline {
	if b.unit != 0 && (a.unit == 0 || b.value > a.value == (b.unit == perSecond)) {
		return b
	}
	return a
}

// peerTable returns all that the peers measured.
func (s *session) peerTable() [][]string {
	metrics := []metric{peerLoad, peerUpserts, peerCommits, peerScan20, peerScan2, peerGroupBy, peerGets, peerHotGets, peerDisk}
	rows := [][]string{{"peer", "version"}}
	for _, m := range metrics {
		rows[0] = append(rows[0], m.title)
	}
	for _, e := range engines {
		if result, ok := s.results[e.name]; ok {
			row := []string{e.name, result.Version}
			for _, m := range metrics {
				row = append(row, result.get(m).String())
			}
			rows = append(rows, row)
		}
	}
	return rows
}
