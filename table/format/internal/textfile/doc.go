// Package textfile reads CSV and JSON into batches, and describes their columns.
//
// Chunks are converted side by side, each under a plan: what was known of the file's conventions when it began. The
// results are accepted in order. One that contradicts an earlier one, or that needed more than its plan knew, is
// converted again, so no answer depends on where chunks were cut or on the number of threads.
package textfile
