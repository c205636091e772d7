// Package sql runs SQL on a lake, with an embedded DuckDB. It needs cgo, and no server or download.
//
// DuckDB evaluates every query and expression, in its own dialect, and stores nothing. A table's name is the lake's
// table, and a statement sees them all at one moment. Statements that write are carried out by tarn, each as one commit
// or as part of a transaction, which a [Conn] holds. Any that it cannot honour is refused with [table.ErrInvalid].
//
// Results have only the types of tarn's columns, so they can be written to any table or file. Lists, structs and
// maps come as json, a sum of integers as a decimal, and other types as strings. [Options.ExactTypes] keeps nested
// types, times of day and UUIDs.
//
// docs/sql.md describes the statements and the table functions table_at, table_changes and table_log.
package sql
