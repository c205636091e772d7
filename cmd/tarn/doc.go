// Tarn is the command line of the tarn lakehouse engine. Run tarn help for its commands.
//
// It has only flags and printing, and does all its work through package table and its subpackages. A command is in
// the file of its name, except that history.go has log and restore, maintain.go has compact, grow and clean, and
// tables.go also has drop. Results go to stdout; progress, summaries and errors go to stderr. A command that fails
// before its first row prints nothing to stdout.
package main
