// Package limit states tarn's limits in one place. Input past one is refused with ErrInvalid.
package limit

// The limits.
const (
	ValueBytes          = 64 << 20  // one string, binary, json or nested value
	LineBytes           = 256 << 20 // one record of a text file
	KeyBytes            = 64 << 10  // all of a key's columns, or all partition columns, encoded
	NameBytes           = 255       // the name of a table, column, group, stream, consumer or tag
	Columns             = 10_000
	Groups              = 64
	Buckets             = 1 << 16 // in one partition
	TableBuckets        = 1 << 22 // a table's partitions times the buckets that each starts with; even empty ones take memory
	PartitionsPerCommit = 100_000
	StateBytes          = 64 << 10 // a stream's state
	DefaultBytes        = 64 << 10 // the text of a column's default
	TypeDepth           = 30       // of lists, structs and maps; Arrow's readers stop at 64, and count a map as two
	MapDepth            = 8        // of maps alone; Arrow takes twice as long to make an array for each level of them
	FilterDepth         = 200
	JSONDepth           = 1000
	SQLDepth            = 1000 // of brackets
	ViewDepth           = 100  // of plain views that read views
)

// Inflated is the most memory that decoding may take at one time for a Parquet or Arrow file of so many bytes.
func Inflated(stored int64) int64 { return 256<<20 + 32*stored }
