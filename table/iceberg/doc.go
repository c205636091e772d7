// Package iceberg publishes tables as Apache Iceberg tables, for Trino, Spark, Flink and other engines to read.
//
// [Publish] turns a table's newest commit into a snapshot of an Iceberg table in format version 2, which lies in
// the table's own folder. It refers to the base files where they are. Rows that later changes replaced become
// position deletes, and only the changed rows are written anew. [NewCatalog] serves the published tables over
// Iceberg's REST protocol. tarn stays the only writer.
//
// A lake that is shipped has its published tables in the remote too, and the catalog of a replica serves those.
//
// A table with the setting auto-publish is kept fresh by the maintenance of any program that has the lake open,
// whether or not it imports this package. A snapshot stays readable for the table's retain after the next one.
package iceberg
