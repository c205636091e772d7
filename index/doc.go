// Package index turns keys into bytes, sorts them, and routes them to buckets. It does no I/O.
//
// A key's canonical encoding is its columns' ordered encodings, one after the other. It sorts as the key
// does, no key's encoding is a prefix of another's, and widening a column changes neither it nor its hash.
// Both are stored in lakes, so neither may ever change.
//
// The package is part of tarn's engine. Programs use package table.
package index
