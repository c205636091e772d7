// Package source turns paths and pipes into streams of bytes: it lists folders, undoes compression, converts
// UTF-16 and named encodings to UTF-8, and lets a reader stop waiting for a pipe.
//
// Every error names its file.
package source
