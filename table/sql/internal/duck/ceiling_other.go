//go:build cgo && !(linux && amd64 && !duckdb_use_lib && !duckdb_use_static_lib)

package duck

import api "github.com/duckdb/duckdb-go-bindings"

// hasCeiling is false for a build of DuckDB that ceiling.c does not know. Only DuckDB's own limit then holds.
const hasCeiling = false

func addBudget(int64)                                {}
func purge()                                         {}
func strictly(call func())                           { call() }
func leniently() (restore func())                    { return func() {} }
func startWorkers(api.Database, int) (func(), error) { return func() {}, nil }
