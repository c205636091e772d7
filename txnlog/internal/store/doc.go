// Package store keeps the timeline's records in Pebble, and shields its callers from how Pebble fails.
//
// Pebble never sees a write fail, since it would panic, spin or carry on. From the first failure on, nothing
// more reaches the disk, as after a power cut, and the store reports Failed until it is reopened.
//
// A store that was closed cleanly has no write-ahead log, and a seal vouches for its files. It is opened for
// reading only, which writes nothing, until the first change. In any other, a tally shows whether batches are missing.
package store
