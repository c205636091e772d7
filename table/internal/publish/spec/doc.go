// Package spec encodes the metadata of an Apache Iceberg table, in format version 2: schemas, manifests,
// manifest lists and the table's metadata file. It does no I/O.
//
// A column's field id is its tarn id, which is also what its Parquet files carry.
package spec
