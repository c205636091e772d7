// Package fromparquet reads Parquet files that other programs wrote, decoding their pages straight into vectors.
//
// Nothing in a file is trusted. Statistics and page indexes are ignored, a size is checked against the bytes
// that back it before memory is taken for it, and checksums are verified where there are any. Memory follows
// one page per column and one batch, however large the row groups are. A large page of long strings stays in a file.
package fromparquet
