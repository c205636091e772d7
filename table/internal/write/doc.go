// Package write turns batches into commits. It works by column, and never looks up an existing row.
//
// A batch's fields are matched with the table's columns (bind.go), cast and checked (decode.go), and each row is
// given its shape (shape.go). Rows collect in a run (changes.go), which is split by partition and bucket and sorted
// by key (arrange.go), rid of the changes that others hide (combine.go), and encoded (output.go). A run that outgrows
// the memory budget is spilled while the next one fills (spill.go). A write into an empty partition folds its runs to
// base files (empty_partition.go). Only the commit (commit.go) makes any of it visible.
//
// In a transaction over several tables (tx.go), a writer ends in its table's stage (stage.go) instead, and the
// transaction commits all its stages in one step (tx_commit.go). A loader's rejects need less: a second writer, whose
// request goes with the first's (rejects.go).
//
// A delete from a table without a key is always staged (stage_delete.go). It rewrites the blocks that have its rows (removal.go).
//
// Within a commit, the changes to one key keep their order: sorts are stable, and blocks are listed in the order
// of their runs.
package write
