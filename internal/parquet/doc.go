// Package parquet writes plain Parquet: the page headers, page index and footer around the pages of package
// page. It reads nothing.
//
// Types are annotated as Apache Iceberg expects, and only encodings and codecs that Trino reads are used.
package parquet
