// Package publish keeps an Apache Iceberg table beside a tarn table, in the same folder and over the same files.
//
// A file group is published as a stack of layers, each for a range of commits. A layer refers to the Parquet
// files that those commits left, has one file of its own for the rows that no such file holds, and has position
// deletes for its own files and those of the layers below. So the top layer can be taken off again, and
// publishing adds a layer, or replaces the top few by one. A compaction or an overwrite starts the stack anew.
//
// The timeline holds all that is published, as a manifest.Publication, and the metadata file follows from that.
// The order of a publish is what keeps the snapshot that readers see whole, wherever it is cut off:
//
//  1. Data files and manifests are written under new names, and synced.
//  2. The timeline takes the new state. It still keeps the files of the snapshot that readers see.
//  3. The metadata file appears, and then the version hint is switched.
//  4. The manifests and metadata files that the state does not name are removed.
//
// Whoever next takes the table's publishing lock repeats the last two steps if the hint is behind.
package publish
