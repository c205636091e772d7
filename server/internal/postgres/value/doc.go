// Package value gives tarn's values the types of PostgreSQL, and writes and reads them as its protocol does: as text, in
// binary, and in the rows of COPY.
//
// A list of values that are not nested is an array. Every other nested value is json.
package value
