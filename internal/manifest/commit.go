package manifest

// Commit is the record of one commit.
type Commit struct {
	Number int64
	Time   int64 // Unix microseconds; never below the previous commit's
	Rows   int64 // the changes it was given

	Partitions []string // those it wrote blocks to
	Cleared    []string // those that it emptied first, as an overwrite
}
