// Package textfile reads CSV and JSON into batches, and describes their columns.
//
// A file is cut into chunks of whole records. The CSV or JSON syntax splits a chunk into blocks of cells, which are
// converted, or profiled for type inference, a column at a time.
//
// Chunks are converted in parallel, each under the assumptions (columns, decimal marks, date orders) that held when
// it was started. The results are accepted in order. One that contradicts an earlier one, or that needed more than
// was known, is converted again, so no answer depends on where chunks were cut or on the number of threads.
package textfile
