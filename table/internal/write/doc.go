// Package write turns batches into commits. It works by column, and never looks up an existing row.
//
// A batch is bound to the table's columns (layout.go), cast and checked (decode.go), and each row is given its
// shape (shape.go). Rows collect in a run (changes.go), which is grouped by partition and bucket and sorted by
// key (arrange.go), and encoded (output.go). A run that outgrows the memory budget is spilled while the next one
// fills. A load into an empty partition folds its runs to base files (load.go, fold.go). Only the commit (commit.go)
// makes any of it visible.
//
// Within a commit, the changes to one key keep their order: sorts are stable, and blocks are listed in the order
// of their runs.
package write
