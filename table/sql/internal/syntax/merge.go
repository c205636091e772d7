package syntax

import (
	"path"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
)

// Merge is MERGE. Its Target has the source as From, and the condition of ON as Where.
type Merge struct {
	Target
	// SourceName is what expressions call the source. It is empty if that is a join, whose tables each have a name.
	SourceName string
	Using      []string // the columns to join by, in place of ON
	Clauses    []When
}

// Match is the kind of row that a WHEN clause is for.
type Match uint8

// The kinds of row.
const (
	Matched    Match = iota
	SourceOnly       // NOT MATCHED [BY TARGET]
	TargetOnly       // NOT MATCHED BY SOURCE
)

// Effect is what a WHEN clause does.
type Effect uint8

// The effects.
const (
	DoNothing Effect = iota
	DoUpdate
	DoInsert
	DoDelete
	DoError
)

// SourceRow says how an UPDATE or an INSERT without values takes the columns of the source's row.
type SourceRow uint8

// The ways. Star is by name if the source has every column of the target, as in Spark, and else by position, as in DuckDB.
const (
	ByPosition SourceRow = iota + 1
	ByName
	Star
)

// When is one clause of a MERGE.
type When struct {
	Match       Match
	Condition   Span
	Effect      Effect
	Assignments // an INSERT that names no columns has only Values
	SourceRow   SourceRow
	Message     Span // of an ERROR, if it has one
}

func (*Merge) body() {}

func (p *parser) merge(with Span) *Merge {
	p.Expect("into")
	s := &Merge{Target: p.target(with)}
	p.Expect("using")
	// A source that is a join has conditions of its own, so the last is that of the MERGE.
	head, last := *p, 0
	head.Rest = head.until("a source", "when")
	head.find(func(i int) bool {
		if head.Peek(i).Is("on", "using") {
			last = i
		}
		return false
	})
	if last == 0 {
		p.until("a source", "when")
		p.Expected("ON or USING")
	}
	s.From = p.Take(last)
	s.SourceName = p.sourceName(s.From)
	if p.Accept("using") {
		s.Using = p.columnNames()
	} else if p.Accept("on") {
		s.Where = p.until("a condition", "when")
	}
	for more := true; more; more = p.At("when") {
		first, w := p.Peek(0), p.when()
		if slices.ContainsFunc(s.Clauses, func(earlier When) bool { return earlier.Match == w.Match && earlier.Condition == nil }) {
			p.failAt(first, "this clause can never apply, since an earlier one of its kind has no condition")
		}
		s.Clauses = append(s.Clauses, w)
	}
	return s
}

// sourceName returns the name that DuckDB gives a FROM item, or "" for a join.
func (p *parser) sourceName(source Span) (name string) {
	item := *p
	item.Rest = source
	brackets := func() {
		if item.Accept("(") {
			item.Take(item.find(func(int) bool { return false }) + 1)
		}
	}
	switch first := item.Peek(0); {
	case first.Is("(") && !item.Peek(1).Is(queryStarts...):
		return ""
	case first.Is("("):
		name = "unnamed_subquery"
	default:
		for more := true; more; more = item.Accept(".") {
			name = item.Next().Value()
		}
		if first.Kind == lex.String {
			name, _, _ = strings.Cut(strings.TrimLeft(path.Base(name), "."), ".")
		}
	}
	brackets()
	item.Accept("with", "ordinality")
	if alias := item.alias(); alias != "" {
		name = alias
		brackets()
	}
	if !item.Done() {
		return ""
	}
	return name
}

func (p *parser) when() (w When) {
	p.Expect("when")
	switch {
	case p.Accept("matched"):
	case p.Accept("not", "matched", "by", "source"):
		w.Match = TargetOnly
	case p.Accept("not", "matched"):
		w.Match = SourceOnly
		p.Accept("by", "target")
	default:
		p.Expected("MATCHED or NOT MATCHED")
	}
	if p.Accept("and") {
		w.Condition = p.until("a condition", "then")
	}
	p.Expect("then")
	switch first := p.Peek(0); {
	case p.Accept("do", "nothing"):
	case p.Accept("error"):
		if w.Effect = DoError; !p.Done() && !p.At("when") {
			w.Message = p.until("a message", "when", "returning")
		}
	case w.Match == SourceOnly && p.Accept("insert"):
		w.Effect = DoInsert
		p.inserted(&w)
	case w.Match == SourceOnly:
		p.Expected("INSERT, DO NOTHING or ERROR")
	case p.Accept("delete"):
		w.Effect = DoDelete
	case p.Accept("update"):
		if w.Effect = DoUpdate; p.Accept("set") && !p.At("*") {
			w.Assignments = p.assignments()
		} else if w.SourceRow = p.sourceRow(); w.Match == TargetOnly {
			p.failAt(first, "NOT MATCHED BY SOURCE has no source row to take values from; name the columns with SET")
		}
	default:
		p.Expected("UPDATE, DELETE, DO NOTHING or ERROR")
	}
	return w
}

// inserted takes what follows INSERT in a WHEN clause.
func (p *parser) inserted(w *When) {
	p.refuseAny(refusedClauses)
	first := p.Peek(0)
	if !first.Is("(", "values") {
		w.SourceRow = p.sourceRow()
		return
	}
	if first.Is("(") {
		w.Columns = p.columnNames()
	}
	p.Expect("values")
	p.list(func() { w.Values = append(w.Values, p.value(",")) })
	if w.Columns != nil && len(w.Columns) != len(w.Values) {
		p.failAt(first, "these columns and their values differ in number")
	}
}

func (p *parser) sourceRow() SourceRow {
	if p.Accept("*") {
		return Star
	}
	how := ByName
	if !p.Accept("by", "name") {
		how = ByPosition
		p.Accept("by", "position")
	}
	p.Accept("*")
	return how
}
