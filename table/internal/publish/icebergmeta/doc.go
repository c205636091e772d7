// Package icebergmeta encodes the metadata of an Apache Iceberg table, in format version 2: schemas, manifests,
// manifest lists and the table's metadata file. It does no I/O.
//
// A column's field id is its tarn id, which is also what its Parquet files carry.
//
// The types with cbor tags are also stored in the timeline, as part of package publish's state. The names in those
// tags, and the order of the fields of a struct that is stored as an array, must never change.
package icebergmeta
