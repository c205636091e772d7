// Package merge is the fold that gives a table its meaning: from the changes to a key, in order, it works
// out the key's row. Scans, lookups, change reads, compaction and publishing all use it. It does no I/O.
//
// The fold looks only at shapes and ordering values. Its Outcome says which changes supply which columns,
// and so holds for every projection; the values themselves are fetched afterwards, one column at a time.
// A key with more changes than fit in memory goes through a KeyState, which alone also works out aggregates as it goes.
//
// The package is part of tarn's engine. Programs use package table.
package merge
