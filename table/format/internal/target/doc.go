// Package target fits input to the table that it is read for. It matches a file's names to columns, parses cells of
// text into their types, and builds the batches for the table, which remember where their rows came from.
//
// A cell gives the same value whether it is parsed alone or with the rest of its column.
package target
