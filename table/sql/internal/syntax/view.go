package syntax

import (
	"strconv"

	"github.com/tarnlake/tarn/internal/lex"
)

// CreateView is CREATE MATERIALIZED VIEW. Its parts are in the syntax that package view reads.
type CreateView struct {
	NewName
	Source     string
	GroupBy    []string
	Aggregates []Span // such as sum(x) AS total
	Where      Span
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
		switch item := p.until("a column or an aggregate", ",", "from"); {
		case item.token(1).Is("("):
			s.Aggregates = append(s.Aggregates, item)
		case len(item) == 1 && item[0].IsName() && s.Aggregates == nil:
			s.GroupBy = append(s.GroupBy, item[0].Value())
		default:
			p.refuse(item.token(0), "this item of a view", viewForm)
		}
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

// groupBy takes a GROUP BY clause, which must name just the selected columns.
func (p *parser) groupBy(selected []string) {
	first := p.Peek(0)
	if !p.Accept("group", "by") {
		p.refuse(first, "a view with other than GROUP BY here", viewForm)
	}
	if p.Accept("all") {
		return
	}
	grouped := map[int]bool{}
	for more := true; more; more = p.Accept(",") {
		grouped[indexOf(p.Next(), selected)] = true
	}
	if grouped[-1] || len(grouped) != len(selected) {
		p.failAt(first, "a view is grouped by just the columns that it selects")
	}
}

// indexOf finds a column by name or by number, or returns -1.
func indexOf(t lex.Token, names []string) int {
	for i, name := range names {
		if t.IsName() && Fold(t.Value()) == Fold(name) || t.Kind == lex.Number && t.Source == strconv.Itoa(i+1) {
			return i
		}
	}
	return -1
}
