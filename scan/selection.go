package scan

import (
	"sync"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// selection is a list of rows whose columns are yet to be fetched.
type selection interface {
	len() int
	// read appends one column to dst. It is safe for concurrent use.
	read(dst *column.Vector, id schema.ColumnID) error
	// keep returns a selection of some of the rows, given in ascending order.
	keep(rows []int32) selection
}

// readInto appends the given columns of s to a batch.
func readInto(batch *column.Batch, s selection, columns []schema.ColumnID) error {
	for i, id := range columns {
		if err := s.read(batch.Columns[i], id); err != nil {
			return err
		}
	}
	batch.Rows += s.len()
	return nil
}

// merged selects rows that are each made of one or more changes.
type merged struct {
	group   *group
	outcome *merge.Outcome

	mu      sync.Mutex
	sources map[string]source // by merge.Outcome.Class, or "" for the key
}

type source struct {
	merge.Source
	plan *plan
}

func (g *group) merged(outcome *merge.Outcome) *merged { return &merged{group: g, outcome: outcome} }

func (m *merged) len() int { return m.outcome.Len() }

func (m *merged) keep(rows []int32) selection { return m.group.merged(m.outcome.Select(rows)) }

func (m *merged) read(dst *column.Vector, id schema.ColumnID) error {
	var c *schema.Column // nil if any of a row's changes will do
	if !change.Hidden(id) && !m.group.schema.IsKey(id) {
		c = m.group.schema.ByID(id)
	}
	s, err := m.source(c)
	if err != nil {
		return err
	}
	if c == nil || c.Aggregate == schema.Overwrite {
		return s.plan.read(dst, id)
	}
	values := column.Get(dst.Type)
	defer values.Free()
	if err := s.plan.read(values, id); err != nil {
		return err
	}
	s.Aggregate(dst, values, c.Aggregate)
	return nil
}

func (m *merged) source(c *schema.Column) (s source, err error) {
	class := ""
	if c != nil {
		class = m.outcome.Class(c)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s, ok := m.sources[class]
	if ok {
		return s, nil
	}
	if c == nil {
		s.Source = m.outcome.KeySource()
	} else {
		s.Source = m.outcome.Source(c)
	}
	if s.plan, err = m.group.plan(s.Positions); err != nil {
		return s, err
	}
	if m.sources == nil {
		m.sources = map[string]source{}
	}
	m.sources[class] = s
	return s, nil
}
