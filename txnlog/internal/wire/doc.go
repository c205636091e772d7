// Package wire is the Unix socket that carries the timeline's requests between processes. A connection has one
// request at a time, each a checksummed frame answered by another. What a request means is package owner's business.
package wire
