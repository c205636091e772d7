// Package duck runs queries in an embedded DuckDB, over table functions that are written in Go.
//
// It uses DuckDB's C API and not the database/sql driver, because rows cross in both directions a column at a time:
// tarn's vectors are copied into DuckDB's, and results out of them. All that crosses has one of tarn's types.
// No Go memory is lent to DuckDB beyond the length of a call.
package duck
