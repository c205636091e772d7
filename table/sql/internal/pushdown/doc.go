// Package pushdown finds, in DuckDB's syntax tree of a query, filters that tarn may apply as it scans.
//
// DuckDB still applies the query's own conditions. So a filter here may keep too many rows, but never too few, and
// whatever cannot be proved to mean the same to tarn as to DuckDB is left out. The query is not rewritten: a table
// that it reads several times is filtered, each time, by the OR of what each read allows.
//
// It also finds which fields of a nested column the query uses, so that the others need not be read.
//
// Each column of each FROM item is traced to the tables' columns that it comes from, and a condition on it becomes a
// filter on those. Constant expressions are worked out by DuckDB. Its optimiser cannot do the rest: the Go bindings
// tell a table function of no filter, and EXPLAIN shows neither the values of a long IN nor whether a range has its ends.
package pushdown
