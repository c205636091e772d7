// Package infer finds the types of the columns of files, and the wider types that a table needs to take them.
//
// It picks a type only if every value fits it with nothing lost, and otherwise falls back on string.
package infer
