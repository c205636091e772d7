//go:build cgo

package sql

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
)

// partitionColumns returns the transform of each column that partitions a table.
func partitionColumns(spec table.Spec) map[string]schema.Transform {
	return schema.PartitionColumns(spec.PartitionBy, spec.Schema.HasField)
}

// droppableBy returns the columns whose values name whole partitions, which a delete can drop unread.
func droppableBy(spec table.Spec) (names []string) {
	for name, t := range partitionColumns(spec) {
		if len(spec.Key) > 0 && !slices.Contains(spec.Key, name) {
			return nil
		}
		if t == schema.Identity {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// partitionBy reads columns and transforms with commas between them, and returns them as the table spells them.
func (all columns) partitionBy(text string) (terms []string, _ error) {
	if names, err := all.list(text); err == nil {
		return names, nil
	}
	for _, part := range cutUnquoted(text, ',') {
		name, t := strings.TrimSpace(part), schema.Identity
		var err error
		if !strings.HasPrefix(name, `"`) {
			name, t, err = schema.CutTransform(name, all.has)
		} else if names, _ := schema.ParseNames(name); len(names) == 1 {
			name = names[0]
		}
		if err != nil {
			return nil, fault.Invalidf("%s: %w", strings.TrimSpace(part), err)
		}
		c, err := all.find(name)
		if err != nil {
			return nil, err
		}
		terms = append(terms, t.Spell(c.Name, all.has))
	}
	return terms, nil
}

func (all columns) has(name string) bool { return slices.Contains(all.names(), name) }
