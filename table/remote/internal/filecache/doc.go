// Package filecache keeps on disk the parts of a remote's data files that were read, within a limit on their size.
//
// A data file is cut into pieces of 4 MiB, and each is a sparse file that has some of its chunks. Nothing records which: a
// chunk is there if it has the checksum that the remote gave for it. A process checks that once for each piece that it has
// open. So any number of processes share a folder with no locks, nothing is synced, and what a crash or a bad disk leaves is
// simply fetched again. Pieces are removed whole, those first that were changed longest ago, and reading one counts as a change.
package filecache
