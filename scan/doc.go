// Package scan reads a snapshot: scans, lookups, changes, and the key-ordered passes that compaction needs.
//
// Reading has two steps. Resolving folds only keys, shapes and ordering values, and says which stored rows
// make up each live row; its result holds for every projection and filter, and is cached. Reading then fetches
// just the columns asked for. A filter skips data only after resolving, so that an old row never shows
// through a newer one.
//
// Within a file group, a stored row is known by its position: its index when the blocks are laid end to end.
// The changes to one key are in order of position, and each block's keys ascend with it.
//
// A live row is intact if it is one stored change, just as it is stored. Any other is merged from several.
//
// The package is part of tarn's engine. Programs use package table.
package scan
