// Tarn is the command line of the tarn lakehouse engine. Run tarn help for its commands.
//
// It holds flags and printing only, and does all its work through package table and its subpackages. Each command
// has a file of its name. Results go to stdout; progress, summaries and errors go to stderr. A command that fails
// before its first row prints nothing to stdout.
package main
