package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

// An ALTER TABLE is followed from its text alone, since the server's catalog may be far ahead of the log. Only clauses that are known
// to keep every value are followed, and any other has the table copied anew. The result is compared with the table's next map in the
// log, and with each listing. The order of the columns is not followed, since rows are matched by the columns' names.

// alteration is a table on its way through the clauses of one statement. They all name its columns as they were before.
type alteration struct {
	old     *catalog.Table
	columns []catalog.Column // as old's, and then the new ones
	dropped []int
	strict  bool // the statement would have failed, had a value not fitted
}

func (s statement) alter(ctx context.Context, to *mirror.Sink) error {
	name := s.table()
	newName := name
	var clauses []*tokens
	for _, c := range s.split() {
		rest := s.part(&tokens{c.rest})
		if rest.accept("RENAME") && !rest.startsWith("COLUMN", "INDEX", "KEY") {
			_ = rest.accept("TO") || rest.accept("AS") || rest.accept("=")
			newName = rest.table()
			continue
		}
		if rest.skipPast("WITH", "TABLE") {
			if err := doubt(ctx, to, "it was exchanged with a partition", rest.table().id()); err != nil {
				return err
			}
		}
		clauses = append(clauses, c)
	}
	t, err := to.Target(name.id())
	if t != nil && len(clauses) > 0 {
		a := alteration{old: t.Table, columns: slices.Clone(t.Table.Columns), strict: s.mode&strict != 0}
		if next, why := a.follow(clauses); why != "" {
			err = t.Doubt(ctx, why)
		} else {
			err = t.Alter(ctx, next)
		}
	}
	if err != nil {
		return err
	}
	return rename(ctx, to, [2]tableName{name, newName})
}

// follow returns the table after some clauses, or why it has to be copied.
func (a *alteration) follow(clauses []*tokens) (_ *catalog.Table, why string) {
	for _, c := range clauses {
		if why := a.clause(c); why != "" {
			return nil, why
		}
	}
	next := *a.old
	next.Columns, next.Key = nil, nil
	for i, c := range a.columns {
		if !slices.Contains(a.dropped, i) {
			next.Columns = append(next.Columns, c)
		}
	}
	for _, i := range a.old.Key {
		if next.Key = append(next.Key, next.Find(a.columns[i].ID)); slices.Contains(a.dropped, i) {
			return nil, keyChanged
		}
	}
	return &next, ""
}

const (
	keyChanged    = "its key has changed"
	unknownClause = "it was altered in a way that may have changed its rows"
)

var indexWords = []string{"INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CONSTRAINT", "FOREIGN", "CHECK"}

func (a *alteration) clause(c *tokens) (why string) {
	if rest := *c; rest.skipPast("PRIMARY", "KEY") {
		return keyChanged
	}
	if rest := *c; rest.skipPast("ENGINE") && (rest.accept("=") || rest.startsWith("InnoDB", "MyISAM", "BLACKHOLE", "MEMORY")) && !rest.accept("InnoDB") {
		return unknownClause
	}
	switch verb := c.next(); {
	case verb.is("ADD") && c.startsWith("PARTITION"), (verb.is("ADD") || verb.is("DROP") || verb.is("RENAME")) && c.startsWith(indexWords...):
	case verb.is("ADD"):
		c.accept("COLUMN")
		if !c.accept("(") {
			return a.add(c)
		}
		c.rest = c.rest[:max(len(c.rest)-1, 0)]
		for _, definition := range c.split() {
			if why := a.add(definition); why != "" {
				return why
			}
		}
	case verb.is("DROP") && !c.startsWith("PARTITION"), verb.is("RENAME"), verb.is("CHANGE"), verb.is("MODIFY"):
		c.accept("COLUMN")
		name := c.next().text
		i := findColumn(a.old, name)
		switch {
		case i < 0:
			return unknownClause
		case verb.is("DROP"):
			a.dropped = append(a.dropped, i)
		case verb.is("RENAME"):
			c.accept("TO")
			a.columns[i].Name = c.next().text
		case verb.is("CHANGE"):
			return a.redefine(i, c.next().text, c)
		default:
			return a.redefine(i, name, c)
		}
	case slices.ContainsFunc(harmlessVerbs, verb.is):
	default:
		return unknownClause
	}
	return ""
}

// harmlessVerbs begin the clauses that change no value. ALTER is that of an index, or of a column's default or visibility.
var harmlessVerbs = []string{
	"ALTER", "ALGORITHM", "LOCK", "FORCE", "ENABLE", "DISABLE", "ENGINE", "COMMENT", "AUTO_INCREMENT", "ROW_FORMAT", "KEY_BLOCK_SIZE",
	"STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES", "DEFAULT", "CHARACTER", "CHARSET", "COLLATE", "PARTITION", "COALESCE",
}

func (a *alteration) add(c *tokens) (why string) {
	name := c.next().text
	d, ok := readDefinition(c)
	column := catalog.Column{Name: name, Type: d.tarnType(), SourceType: d.String()}
	if ok {
		column.Default, ok = d.initialValue()
	}
	if !ok {
		return fmt.Sprintf("the log lacks the values of the new column %q", name)
	}
	for _, other := range a.columns {
		column.ID = max(column.ID, other.ID+1)
	}
	a.columns = append(a.columns, column)
	return ""
}

func (a *alteration) redefine(i int, name string, c *tokens) (why string) {
	column := &a.columns[i]
	d, ok := readDefinition(c)
	if !ok || !a.strict || !d.keepsValuesOf(parseType(column.SourceType)) {
		return fmt.Sprintf("column %q was given a definition that may have changed its values", name)
	}
	column.Name, column.Type, column.SourceType = name, d.tarnType(), d.String()
	return ""
}
