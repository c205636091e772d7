package compaction

import (
	"maps"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/partition"
)

const (
	// longestName is how much of a partition's name tells it from others. A longer one is not kept in the timeline.
	longestName = 256
	// mostCounted is how many partitions are counted. Of more, a sample is.
	mostCounted = 16 << 10
)

// partitionRanges cuts the partitions of a file group whose rows move into ranges, each of which gets a base file.
type partitionRanges struct {
	starts     []string // the least name of each range but the first
	partitions int      // an estimate, beyond mostCounted
}

func (r partitionRanges) len() int { return len(r.starts) + 1 }

// find returns the range that holds a partition.
func (r partitionRanges) find(name []byte) int {
	return sort.Search(len(r.starts), func(i int) bool { return r.starts[i] > string(name) })
}

// partitionRanges counts the live rows of each partition, which reads only keys and partition columns. Each gets a range of its
// own if that makes no more than most. Otherwise neighbours share one, so that about as many ranges have equal rows.
func (f fold) partitionRanges(most int) (partitionRanges, error) {
	counts := map[string]*int{}
	var mask uint64 // a partition is counted if its hash has none of these bits
	for folded, err := range f.state() {
		if err != nil {
			return partitionRanges{}, err
		}
		err = partition.Names(f.schema, folded.Live.Len, folded.Live.Read, func(_ int, name []byte) {
			name = name[:min(len(name), longestName)]
			if rows := counts[string(name)]; rows != nil {
				*rows++
			} else if xxhash.Sum64(name)&mask == 0 {
				counts[string(name)] = new(1)
			}
			for len(counts) > mostCounted {
				mask = mask<<1 | 1
				maps.DeleteFunc(counts, func(name string, _ *int) bool { return xxhash.Sum64String(name)&mask != 0 })
			}
		})
		if err != nil {
			return partitionRanges{}, err
		}
	}
	share := 0
	if len(counts) > most {
		for _, rows := range counts {
			share += *rows
		}
		share = share/most + 1
	}
	r, taken := partitionRanges{partitions: len(counts) * int(mask+1)}, 0
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		rows := *counts[name]
		if taken > 0 && max(taken, rows) >= share {
			r.starts, taken = append(r.starts, name), 0
		}
		taken += rows
	}
	return r, nil
}
