package schema

import "time"

// Settings tune a table. Changing them takes no commit number.
type Settings struct {
	Retain       time.Duration // how long a superseded commit stays readable
	BucketSize   int64         // the bytes past which a bucket grows, and the size aimed at for keyless files
	TombstoneTTL time.Duration // 0 keeps tombstones for ever
	ClusterBy    []ColumnID
	Bloom        []ColumnID
	AutoPublish  bool
	AutoCompact  bool
}

// DefaultSettings returns the settings of a table that sets none.
func DefaultSettings() Settings {
	return Settings{Retain: time.Hour, BucketSize: 128 << 20, AutoCompact: true}
}
