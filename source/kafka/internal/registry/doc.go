// Package registry turns messages that a schema registry describes into JSON, each by the schema that it was written with.
//
// Avro and Protobuf come out with a schema in Kafka Connect's notation, which package format reads for Debezium already.
// Their own logical types come out as text that needs no schema: dates and times in ISO 8601, and decimals as numbers.
// A type that Kafka Connect or Debezium has named keeps its name and its value.
//
// No message makes a decoder panic, or take more than a bounded amount of memory.
package registry
