// Package text turns one value into text and back.
//
// Append writes the one canonical spelling of a value, and Parse reads that back to the same value. Parse also
// reads the other spellings that people and spreadsheets use, but never one that could mean two things, and it
// rounds nothing but a float and the digits of a time that are finer than a microsecond.
package text
