package syntax

import "strconv"

// CreateView is CREATE MATERIALIZED VIEW. Its parts are in the syntax that package view reads.
type CreateView struct {
	View        string
	IfNotExists bool
	Source      string
	GroupBy     []string
	Aggregates  []Span // such as sum(x) AS total
	Where       Span
}

func (*CreateView) body() {}

const viewShape = "a view is SELECT columns, aggregates FROM one table [WHERE filter] GROUP BY columns"

func (p *parser) createView() *CreateView {
	s := &CreateView{IfNotExists: p.accept("if", "not", "exists")}
	s.View = p.tableName()
	p.expect("as", "select")
	for more := true; more; more = p.accept(",") {
		switch item := p.until("a column or an aggregate", ",", "from"); {
		case item.token(1).is("("):
			s.Aggregates = append(s.Aggregates, item)
		case len(item) == 1 && item[0].isName() && s.Aggregates == nil:
			s.GroupBy = append(s.GroupBy, item[0].value())
		default:
			p.refuse(item.token(0), "this item of a view", viewShape)
		}
	}
	p.expect("from")
	if s.Source = p.tableName(); p.accept("where") {
		s.Where = p.until("a filter", "group", "having", "order", "limit")
	}
	if s.GroupBy != nil {
		p.groupBy(s.GroupBy)
	}
	if !p.done() {
		p.refuse(p.peek(0), p.peek(0).source+" in a view", viewShape)
	}
	return s
}

// groupBy takes a GROUP BY clause, which must name just the selected columns.
func (p *parser) groupBy(selected []string) {
	first := p.peek(0)
	if !p.accept("group", "by") {
		p.refuse(first, "a view with other than GROUP BY here", viewShape)
	}
	if p.accept("all") {
		return
	}
	grouped := map[int]bool{}
	for more := true; more; more = p.accept(",") {
		grouped[placeOf(p.take(1).token(0), selected)] = true
	}
	if grouped[-1] || len(grouped) != len(selected) {
		p.failAt(first, "a view is grouped by just the columns that it selects")
	}
}

// placeOf finds a column by name or by number, or returns -1.
func placeOf(t token, names []string) int {
	for i, name := range names {
		if t.isName() && Fold(t.value()) == Fold(name) || t.kind == number && t.source == strconv.Itoa(i+1) {
			return i
		}
	}
	return -1
}
