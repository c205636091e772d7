// Package manifest says, as plain values, what a table consists of: which rows of which files make up each
// file group, at each commit. Whatever is reachable from a published Table is immutable.
//
// A file group is an ordered list of blocks, and its content is the fold of their rows. A block serves reads
// at commit n if First <= n < Until. At any one commit, the buckets of the blocks that serve a partition are
// equal or disjoint.
package manifest
