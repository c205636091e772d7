// Package mor writes and reads the files of a file group, by column: base files, log files, inline files and
// bloom filters. docs/formats/files.md has their layout.
//
// All kinds hold the same pages and the same index, so there is one reader; a base file is also plain Parquet,
// whose own metadata that reader ignores. Files are immutable. A file's reference holds the checksum of its table
// of contents, that holds those of its sections, and they hold those of the pages, so no byte is used unchecked.
// Damage is reported as fault.ErrCorrupt, with the file's path.
//
// The package is part of tarn's engine. Programs use package table.
package mor
