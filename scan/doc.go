// Package scan reads a snapshot: scans, lookups, changes, and the key-ordered passes that compaction needs.
//
// Reading has two steps. Resolving folds only keys, shapes and ordering values, a window of keys at a time, and says which
// stored rows make up each live row. Its result holds for every projection and filter, so it is cached, and saved for other
// processes. Reading then fetches just the columns asked for. Only what a filter says of the key's columns skips data before
// resolving, so an old row never shows through a newer one.
//
// Within a file group, a stored row is known by its position: its index when the blocks are laid end to end.
// The changes to one key are in order of position, and each block's keys ascend with it.
//
// A live row is intact if it is one stored change, just as it is stored. Any other is merged from several.
//
// The package is part of tarn's engine. Programs use package table.
package scan
