// Package target describes the table that a file is read for: how the file's names find its columns, and the
// batches that go to it, which remember where their rows came from.
package target
