// Package source turns paths and pipes into streams of bytes: it lists folders, undoes compression, converts text to
// UTF-8, and lets a reader stop waiting for a pipe.
//
// Bytes that cannot be decoded are refused, never replaced. An error from opening or reading a file names it.
package source
