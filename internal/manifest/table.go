package manifest

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Table is a table's state at one moment.
type Table struct {
	ID      TableID `cbor:"ID"`
	Name    string  `cbor:"Name"`
	Version int64   `cbor:"Version"` // rises with every edit, maintenance too
	Commit  int64   `cbor:"Commit"`  // the newest commit
	Oldest  int64   `cbor:"Oldest"`  // every commit from this one on can be read

	Index    IndexKind        `cbor:"Index"`
	Buckets  int              `cbor:"Buckets"` // how many a new partition starts with
	Schemas  []*schema.Schema `cbor:"Schemas"` // every version, oldest first
	Settings schema.Settings  `cbor:"Settings"`
	Features []Feature        `cbor:"Features,omitzero"` // in the order of their first use

	Created int64 `cbor:"Created"` // the time of commit 0, in Unix microseconds
	Time    int64 `cbor:"Time"`    // the time of the newest commit

	Streams     map[string]Stream   `cbor:"Streams"`
	Consumers   map[string]Consumer `cbor:"Consumers"`
	Tags        map[string]Tag      `cbor:"Tags"`
	View        *View               `cbor:"View"`        // nil unless the table is a view
	Publication *Publication        `cbor:"Publication"` // nil unless it was published
	Failure     *Failure            `cbor:"Failure"`     // nil unless its last maintenance failed

	// Query is the SQL of a plain view, which is a table that has no rows and takes no edit but a new name.
	Query string `cbor:"Query,omitzero"`

	// Captures is what the decoders of change capture remember of their sources, by names of their choosing. It describes
	// the rows, so an overwrite of the whole table, and a restore, clear it.
	Captures map[string][]byte `cbor:"Captures,omitzero"`

	Blocks       int   `cbor:"Blocks"`       // in all file groups
	LiveBytes    int64 `cbor:"LiveBytes"`    // of those blocks
	InlineBytes  int64 `cbor:"InlineBytes"`  // of those that are in Inline files
	HistoryBytes int64 `cbor:"HistoryBytes"` // of the retired blocks that are not yet cleaned
	// LastRetired is the highest Until of any retired block, so a read from that commit on needs none.
	LastRetired int64 `cbor:"LastRetired"`
	// LastRemoval is the newest commit that has a Removal, and LastErase the newest EraseCommit whose own run did not finish.
	LastRemoval int64 `cbor:"LastRemoval,omitzero"`
	LastErase   int64 `cbor:"LastErase,omitzero"`

	claimed schema.GroupSet // by any of the Streams

	// partitions maps a partition to its file groups, whose buckets cover all keys and ascend by Mod and then Rem.
	// A partition is named by its columns' values, each as column.AppendOrderedOrNull gives it; "" in an
	// unpartitioned table.
	partitions *btree.Map[string, []FileGroup]
}

// Schema returns the newest schema.
func (t *Table) Schema() *schema.Schema { return t.Schemas[len(t.Schemas)-1] }

// SchemaAt returns the schema of a commit.
func (t *Table) SchemaAt(commit int64) *schema.Schema {
	at := len(t.Schemas) - 1
	for at > 0 && t.Schemas[at].Since > commit {
		at--
	}
	return t.Schemas[at]
}

// EveryColumn returns every column that the table ever had, as at a commit or else at the nearest one that has it. Only its
// Columns are set.
func (t *Table) EveryColumn(commit int64) *schema.Schema {
	all := new(schema.Schema)
	for _, s := range t.Schemas {
		for _, c := range s.Columns {
			if known := all.ByID(c.ID); known == nil {
				all.Columns = append(all.Columns, c)
			} else if s.Since <= commit {
				*known = c
			}
		}
	}
	return all
}

// Claimed returns the groups that some stream claims.
func (t *Table) Claimed() schema.GroupSet { return t.claimed }

// CheckHoldsRows refuses a plain view.
func (t *Table) CheckHoldsRows() error {
	if t.Query == "" {
		return nil
	}
	return fault.Invalidf("%q is a plain view, which is a stored query and holds no rows; read it with SQL, and change it with CREATE OR REPLACE VIEW", t.Name)
}

// CheckInHistory refuses a commit that has expired or is yet to come.
func (t *Table) CheckInHistory(commit int64) error {
	switch {
	case commit < 0 || commit > t.Commit:
		return fault.NotFoundf("table %q has no commit %d; its newest is %d", t.Name, commit, t.Commit)
	case commit < t.Oldest:
		return fault.Errorf(fault.ErrExpired, "commit %d of table %q has expired; the oldest there is commit %d. A tag, a consumer or a longer retain keeps history",
			commit, t.Name, t.Oldest)
	}
	return nil
}

// Groups returns a partition's file groups, or none if it does not exist.
func (t *Table) Groups(partition string) []FileGroup {
	if t.partitions == nil {
		return nil
	}
	groups, _ := t.partitions.Get(partition)
	return groups
}

// Partitions yields each partition with its file groups, in order.
func (t *Table) Partitions() iter.Seq2[string, []FileGroup] {
	return func(yield func(string, []FileGroup) bool) {
		if t.partitions != nil {
			t.partitions.Scan(yield)
		}
	}
}

// PartitionCount returns how many partitions the table has.
func (t *Table) PartitionCount() int {
	if t.partitions == nil {
		return 0
	}
	return t.partitions.Len()
}

// Files yields the files that the table's blocks, prepared epochs and publication name, some more than once.
func (t *Table) Files() iter.Seq[File] {
	return func(yield func(File) bool) {
		each := func(blocks []Block) bool {
			for i := range blocks {
				if b := &blocks[i]; !yield(b.File) || b.Bloom.Kind != 0 && !yield(b.Bloom) {
					return false
				}
			}
			return true
		}
		for _, groups := range t.Partitions() {
			for _, g := range groups {
				if !each(g.Blocks) {
					return
				}
			}
		}
		for _, s := range t.Streams {
			for _, p := range s.Prepared {
				for _, part := range p.Parts {
					if !each(part.Blocks) {
						return
					}
				}
			}
		}
		if t.Publication != nil {
			slices.Values(t.Publication.Files)(yield)
		}
	}
}

// Next returns the following version of t, for the caller to edit and then publish. It shares t's
// partitions, and copies only those that are set. One goroutine at a time may call it.
func (t *Table) Next() *Table {
	next := *t
	next.Version++
	if t.partitions != nil {
		next.partitions = t.partitions.Copy()
	}
	return &next
}

// SetGroups replaces a partition's file groups in a table that is not yet published. With none, it removes
// the partition.
func (t *Table) SetGroups(partition string, groups []FileGroup) {
	if t.partitions == nil {
		t.partitions = new(btree.Map[string, []FileGroup])
	}
	if len(groups) == 0 {
		t.partitions.Delete(partition)
	} else {
		t.partitions.Set(partition, groups)
	}
}
