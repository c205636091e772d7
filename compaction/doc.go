// Package compaction decides and runs a lake's maintenance: merging log blocks, folding them into base files,
// growing buckets, clustering, building bloom filters and cleaning. Programs use package table instead.
//
// Nothing here changes an answer, apart from the expiry of tombstones, and nothing conflicts with a writer. A plan
// reads a pinned snapshot, writes new files, and installs them only if its inputs are still in place. So a plan may
// be given up at any point, and plans need no record: package policy derives them from the table.
//
// Each background job (merge_job.go, fold_job.go, clean_job.go) asks policy for plans and gives them to an
// executor, which writes their files (write_log.go, write_base.go, write_partitioned.go, write_keyless.go).
//
// Each table has two locks, which work across processes and only avoid wasted work. Folds, which are long, take one.
// Merges, which must keep up with small commits, take the other, and while a fold runs they leave its inputs alone.
package compaction
