// Package wire is the timeline's interface as plain values, and the Unix socket that carries them between
// processes. A connection has one request at a time, each a checksummed frame answered by another.
package wire
