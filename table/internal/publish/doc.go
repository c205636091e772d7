// Package publish keeps an Apache Iceberg table beside a tarn table, in the same folder and over the same files.
//
// A file group is published as a series of increments, each for a range of commits. An increment refers to the
// Parquet files that those commits left, has a file of its own for each partition of the rows that no such file has, and
// has position deletes for its own files and those of earlier increments. So the last increment can be dropped without
// touching the others, and publishing adds one, or replaces the last few by one. A fold or an overwrite starts the series anew.
//
// The timeline stores all that is published, as a manifest.Publication, and the metadata file is derived from that. A
// publish takes these steps in order, so that readers find a whole snapshot wherever it is cut off:
//
//  1. Data files and manifests are written under new names, and synced.
//  2. The timeline takes the new state. It still keeps the files of the snapshot that readers see.
//  3. The metadata file appears, and then the version hint is switched.
//  4. The manifests and metadata files that the state does not name are removed.
//
// Whoever next takes the table's publishing lock repeats the last two steps if the hint is behind.
//
// A remote gets the newest snapshot under its own paths, as a [Shipped]. Its shipper says when, and cleans up.
package publish
