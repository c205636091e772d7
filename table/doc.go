// Package table stores tables that take streams of upserts and deletes, and serves them to scans, lookups and
// readers of changes. It is tarn's public API.
//
// [Open] a [Lake], which is a folder; [Lake.Create] a [Table]; [Table.Write] batches to it; then [Table.Scan] or
// [Table.Get]. Batches are Arrow record batches. Package typed offers Go structs in their place, and package
// format reads and writes files.
//
// A table's content is the fold of its changes in commit order. Compaction, cleaning, restarts and the number of
// threads never show in an answer. A commit is atomic, durable once acknowledged, and visible to every read that
// starts after that, in any process.
//
// Every type is safe for concurrent use unless its comment says otherwise, and every zero option is a good
// default. An iterator yields an error once, last, and breaking out of it releases everything. Errors are told
// apart with [errors.Is]: see [ErrInvalid] and its neighbours.
package table
