// Package compaction decides and runs a lake's maintenance: merging log blocks, folding them into base files,
// growing buckets, clustering, building bloom filters and cleaning. Programs use package table instead.
//
// Nothing here changes an answer, apart from the expiry of tombstones, and nothing conflicts with a writer. A
// plan reads a pinned snapshot, writes new files, and installs them only if its inputs are still in place. So
// a plan may be given up at any point, and plans need no record: package policy derives them from the table.
//
// Each table has two locks, which hold across processes and only avoid wasted work. Folds, which are long,
// hold one. Merges, which must keep up with small commits, hold the other, and while a fold runs they leave
// its inputs alone.
package compaction
