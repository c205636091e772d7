package syntax

import (
	"slices"
	"strconv"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

// CreateView is CREATE MATERIALIZED VIEW. Its parts are in the syntax that package view reads.
type CreateView struct {
	NewName
	Source     string
	GroupBy    []ViewKey
	Aggregates []Span // such as sum(x) AS total
	Where      Span
}

// ViewKey is what a materialized view is grouped by.
type ViewKey struct {
	Term
	Alias string
}

// PlainView is CREATE VIEW.
type PlainView struct {
	NewName
	Columns []string // for the first of the query's
	Query   Span
}

func (*CreateView) body() {}
func (*PlainView) body()  {}

func (p *parser) plainView(replace bool) *PlainView {
	s := &PlainView{NewName: p.newName(replace)}
	if p.At("(") {
		s.Columns = p.columnNames()
	}
	p.Expect("as")
	p.with()
	if !p.At(queryStarts...) {
		p.Expected("a query")
	}
	if s.Query = p.Rest; s.Query.HasParameters() {
		p.failAt(p.Peek(0), "a view's query is stored, so it takes no parameters")
	}
	p.query()
	return s
}

const viewForm = "a materialized view is SELECT columns, aggregates FROM one table [WHERE filter] GROUP BY columns"

func (p *parser) createView() *CreateView {
	s := &CreateView{NewName: p.newName(false)}
	p.Expect("as", "select")
	for more := true; more; more = p.Accept(",") {
		if key, ok := p.viewKey(); ok && s.Aggregates == nil {
			s.GroupBy = append(s.GroupBy, key)
			continue
		} else if ok {
			p.refuse(p.Previous, "a column after an aggregate of a view", viewForm)
		}
		item := p.until("a column or an aggregate", ",", "from")
		if first := item.Token(0); !item.Token(1).Is("(") {
			p.refuse(first, "this item of a view", viewForm)
		} else if t, err := schema.ParseTransform(first.Source); err == nil {
			p.failAt(first, "in a query %s() is a number, and not a period; group by date_trunc('%[1]s', column)", t)
		}
		s.Aggregates = append(s.Aggregates, item)
	}
	p.Expect("from")
	s.Source = p.tableName()
	if p.Accept("where") {
		s.Where = p.until("a filter", "group", "having", "order", "limit")
	}
	if s.GroupBy != nil {
		p.groupBy(s.GroupBy)
	}
	if !p.Done() {
		p.refuse(p.Peek(0), p.Peek(0).Source+" in a view", viewForm)
	}
	return s
}

// viewKey takes an item of a select list, if it is a column or the date_trunc of one, which may have an alias.
func (p *parser) viewKey() (key ViewKey, ok bool) {
	if p.atDateTrunc() {
		return ViewKey{p.term(), p.alias("from")}, true
	}
	if ok = p.Peek(0).IsName() && p.Peek(1).Is(",", "from"); ok {
		key.Term = p.term()
	}
	return key, ok
}

// groupBy takes a GROUP BY clause, which must name just the selected columns.
func (p *parser) groupBy(selected []ViewKey) {
	first := p.Peek(0)
	if !p.Accept("group", "by") {
		p.refuse(first, "a view with other than GROUP BY here", viewForm)
	}
	if p.Accept("all") {
		return
	}
	grouped := map[int]bool{}
	for more := true; more; more = p.Accept(",") {
		grouped[p.grouped(selected)] = true
	}
	if grouped[-1] || len(grouped) != len(selected) {
		p.failAt(first, "a view is grouped by just the columns that it selects")
	}
}

// grouped takes an item of GROUP BY, and returns which of the selected it is, by itself, its alias or its number; or -1.
func (p *parser) grouped(selected []ViewKey) int {
	if p.Peek(0).Kind == lex.Number {
		n, _ := strconv.Atoi(p.Next().Source)
		if n > len(selected) {
			return -1
		}
		return n - 1
	}
	if !p.atDateTrunc() && (!p.Peek(0).IsName() || p.Peek(1).Is("(")) {
		return -1
	}
	t := p.term()
	return slices.IndexFunc(selected, func(key ViewKey) bool {
		same := key.Transform == t.Transform && Fold(key.Column) == Fold(t.Column)
		return same || t.Transform == schema.Identity && Fold(key.Alias) == Fold(t.Column) && Fold(key.Alias) != Fold(key.Column)
	})
}
