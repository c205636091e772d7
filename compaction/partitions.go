package compaction

import (
	"iter"
	"reflect"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// editTracker finds the partitions of a table that were edited. An edit replaces a partition's list of file groups
// and leaves all others shared, so comparing addresses is enough. The zero value has seen nothing.
type editTracker struct {
	seen     map[string]*manifest.FileGroup
	settings schema.Settings
}

// edited yields the partitions that differ from the last call's, the removed ones with no file groups. After a change
// of settings it yields all. The caller must take them all.
func (k *editTracker) edited(t *manifest.Table) iter.Seq2[string, []manifest.FileGroup] {
	return func(yield func(string, []manifest.FileGroup) bool) {
		if k.seen == nil {
			k.seen = map[string]*manifest.FileGroup{}
		}
		all := !reflect.DeepEqual(k.settings, t.Settings)
		k.settings = t.Settings
		for partition, fileGroups := range t.Partitions() {
			if all || k.seen[partition] != &fileGroups[0] {
				k.seen[partition] = &fileGroups[0]
				yield(partition, fileGroups)
			}
		}
		if len(k.seen) == t.PartitionCount() {
			return
		}
		for partition := range k.seen {
			if t.Groups(partition) == nil {
				delete(k.seen, partition)
				yield(partition, nil)
			}
		}
	}
}

// selection picks partitions from a table's state.
type selection func(*manifest.Table) iter.Seq2[string, []manifest.FileGroup]

var everyPartition selection = (*manifest.Table).Partitions

// named selects the given partitions.
func named(partitions iter.Seq[string]) selection {
	return func(t *manifest.Table) iter.Seq2[string, []manifest.FileGroup] {
		return func(yield func(string, []manifest.FileGroup) bool) {
			for partition := range partitions {
				if !yield(partition, t.Groups(partition)) {
					return
				}
			}
		}
	}
}

func where(keep func(partition string) bool) selection {
	if keep == nil {
		return everyPartition
	}
	return func(t *manifest.Table) iter.Seq2[string, []manifest.FileGroup] {
		return func(yield func(string, []manifest.FileGroup) bool) {
			for partition, fileGroups := range t.Partitions() {
				if keep(partition) && !yield(partition, fileGroups) {
					return
				}
			}
		}
	}
}
