// Package pushdown finds, in DuckDB's syntax tree of a query, filters that tarn may apply as it scans.
//
// DuckDB still applies the query's own conditions. So a filter here may keep too many rows, but never too few, and
// whatever cannot be proved to mean the same to tarn as to DuckDB is left out. The query is not rewritten: a table
// that it reads several times is filtered, each time, by the OR of what each reference allows.
package pushdown
