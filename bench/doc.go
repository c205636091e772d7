// Bench measures tarn through its public API, checks every answer that it times, and prints each figure beside
// its target.
//
//	go run ./bench                          the videos suite, on a workload that it generates
//	go run ./bench -list                    the suites
//	go run ./bench -suites all -rows 200000 all of them, small
//	go run ./bench -peers DIR -data DIR     beside the peers, on the same files
//	go run ./bench -markdown -plot FILE.svg the tables and the plot of docs/performance.md
//	go run ./bench -cpuprofile DIR          then: go tool pprof -tagfocus phase=scan20 DIR/videos.pprof
//
// The peers' folder holds Python environments named duckdb, delta and lance; peer.py lists their packages. SQLite and
// Pebble are run by the module in rowstores. A missed target is reported, and is no error. A wrong answer is.
package main
