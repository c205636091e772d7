// Package disktest is a file system in memory that fails on demand: it can lose power, fail any operation, and
// fill up.
//
// It promises as little as POSIX does. Until a file is synced, any of its changed sectors may be lost, in any
// order. Until a folder is synced, so may any change to its names; only a rename within it is all or nothing. What a failed
// sync was to save stays readable, but no later sync saves it, as on Linux.
package disktest
