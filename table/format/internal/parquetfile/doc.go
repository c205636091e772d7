// Package parquetfile reads Parquet files that other programs wrote, into vectors.
//
// Nothing in a file is trusted. Statistics and page indexes are ignored, checksums are verified where there are any,
// and the pages being read stay within limit.Inflated together. Memory follows one page per column and one batch,
// however large the row groups are.
//
// parquet-go decodes the Thrift of footers and page headers, and the plain strings, deltas and split byte streams of
// values. Its OpenFile and Pages are not used, and have no hook for a check between decompressing and decoding:
//
//   - They refuse files that others read: Hadoop's LZ4, an empty compressed page, a chunk whose stated size is too
//     small, a metadata key with no value, and nesting over 255 deep.
//   - They allocate whatever a page, a run or a Thrift list claims. On a damaged LZ4 page they double a buffer until
//     the process dies.
//   - They fill a page that has too few values with zeros or stale bytes.
//   - They expand a whole page at once. Runs of levels and indexes, shared prefixes and long strings would each take
//     far more memory than they do here, where they are expanded a few rows at a time.
package parquetfile
