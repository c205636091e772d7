// Package columnar reads the formats that state their columns' types, Parquet and Arrow, and converts their columns
// to a table's.
//
// Package parquetfile decodes Parquet, and arrow-go decodes Arrow IPC streams and files. arrow-go allocates whatever
// a message claims, and takes a stream that stops between two messages for a whole one, so this package frames the
// messages and checks their metadata first.
package columnar
