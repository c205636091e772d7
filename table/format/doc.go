// Package format turns files into batches for a table, and batches into files.
//
// An [Input] reads files as they come: it tells the format, the compression and the encoding from the content, finds
// the delimiter and the header, and takes the usual spellings of numbers, dates and booleans. An ambiguous
// value is resolved from the rest of its column, or refused with the option that resolves it. What a [Writer] writes,
// an Input reads back to the same values.
//
// Messages that are in no file have two ways in. A [Decoder] turns those of change capture into batches, for the
// caller to write. A [Feed] writes those of a partitioned log, such as a Kafka topic, and commits when it is told to.
package format
