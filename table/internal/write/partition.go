package write

import (
	"bytes"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
)

// partitions numbers the partitions of one commit in the order they are first seen.
type partitions struct {
	names   []string // only ever appended to, so a spill may read a prefix
	numbers map[string]int32
	within  *filter.Filter // those that an overwrite names; nil for all
	table   *manifest.Table
	added   int // how many of them the table does not have
}

// assign sets c.partitionOf.
func (p *partitions) assign(c *changes, s *schema.Schema) error {
	if len(s.Partition) == 0 {
		if len(p.names) == 0 {
			_, err := p.add("")
			return err
		}
		return nil
	}
	c.partitionOf = make([]int32, c.rows)
	columns := partition.Values(s.Routing(), c.pick(s, s.Partition))
	var name, last []byte
	var number int32
	for row := range c.partitionOf {
		name = index.AppendPartition(name[:0], columns, row)
		if !bytes.Equal(name, last) {
			var known bool
			if number, known = p.numbers[string(name)]; !known {
				var err error
				if number, err = p.add(string(name)); err != nil {
					return &fault.Row{Row: row, Err: err}
				}
			}
			name, last = last, name
		}
		c.partitionOf[row] = number
	}
	return nil
}

// number returns the number of a partition, which it adds if need be.
func (p *partitions) number(name string) (int32, error) {
	if number, known := p.numbers[name]; known || name == "" && len(p.names) > 0 {
		return number, nil
	}
	return p.add(name)
}

func (p *partitions) add(name string) (int32, error) {
	switch {
	case len(name) > limit.KeyBytes:
		return 0, fault.Invalidf("its partition columns take %d bytes, and the limit is %d", len(name), limit.KeyBytes)
	case len(p.names) == limit.PartitionsPerCommit:
		return 0, tooManyPartitions("a commit may write to %d partitions at most; commit more often, or partition more coarsely",
			limit.PartitionsPerCommit)
	case p.within != nil && !p.within.PossibleIn(name):
		return 0, fault.Invalidf("the row is outside the overwritten partitions (%s)", p.within)
	}
	if t := p.table; t.Groups(name) == nil {
		p.added++
		if t.PartitionCount()+p.added > limit.TableBuckets/t.Buckets {
			return 0, tooManyPartitions("with %d buckets in each, table %q may have %d partitions at most; delete some, or use a table "+
				"with fewer buckets or coarser partitions", t.Buckets, t.Name, limit.TableBuckets/t.Buckets)
		}
	}
	number := int32(len(p.names))
	p.names = append(p.names, name)
	if name != "" {
		if p.numbers == nil {
			p.numbers = map[string]int32{}
		}
		p.numbers[name] = number
	}
	return number, nil
}
