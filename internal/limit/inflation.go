package limit

// Inflated is the most memory that decoding may take at one time for a Parquet or Arrow file of so many bytes.
func Inflated(stored int64) int64 { return 256<<20 + 32*stored }
