// Package chunk cuts a stream of text into pieces of whole records, in UTF-8, that can be parsed side by side.
package chunk
