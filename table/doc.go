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
// # Writing
//
// [Table.Write] commits one batch, a [Writer] any amount, and a [Loader] an endless input, every so often.
// [Table.Transact] reads, modifies and writes. A [Stream] stores a job's progress in the same commit as its rows,
// so that they are written exactly once. [Table.Alter] changes columns and settings. [Lake.Transact] does all of
// that to any number of tables at once.
//
// # Reading
//
// [Table.Scan] and [Table.Count] take a [Query]; [Table.Get] and [Table.Lookup] take keys. A [Snapshot] offers the
// same at one pinned commit, which an [At] names, and a [LakeSnapshot] has all tables at one moment.
// [Table.Changes] reads and follows what each commit changed.
//
// # Upkeep
//
// An open lake compacts, grows and cleans its tables by itself, and [Table.Describe] says how they fare.
// [Table.AddTag] and [Table.Restore] keep and bring back a commit; [Lake.Verify] and [Lake.Backup] guard the lake.
// The settings expire-by and expire-after (see [Set]) delete old rows, and [Table.Erase] leaves no byte of some.
//
// # Beyond one process
//
// Any number of processes may open one lake. Package remote ships it to object storage, [Lake.Remotes] says how far
// that has come, and [Lake.WaitShipped] waits for it. Package server serves it to the users that [Lake.AddUser] adds.
//
// # Conventions
//
// Every type is safe for concurrent use unless its comment says otherwise, and every zero option is a good
// default. An iterator yields an error once, last, and breaking out of it releases everything. Errors are told
// apart with [errors.Is]: see [ErrInvalid] and its neighbours.
package table
