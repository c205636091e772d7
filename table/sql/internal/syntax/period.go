package syntax

import (
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

// Term is a column, or a transform of one.
type Term struct {
	Column    string
	Transform schema.Transform
}

func (t Term) String() string { return t.Transform.Of(lex.QuoteName(t.Column)) }

func (p *parser) atDateTrunc() bool { return p.At("date_trunc", "datetrunc") && p.Peek(1).Is("(") }

// term takes a column, day(ts) or date_trunc('day', ts). As in Spark, a period may be in the plural.
func (p *parser) term() (t Term) {
	if !p.Peek(1).Is("(") {
		return Term{Column: p.name("a column")}
	}
	truncates, period := p.atDateTrunc(), p.Next()
	p.Expect("(")
	if truncates {
		if period = p.Peek(0); period.Kind != lex.String {
			p.Expected("a period in single quotes, such as 'day'")
		}
		p.Next()
		p.Expect(",")
	}
	var err error
	if t.Transform, err = schema.ParseTransform(strings.TrimSuffix(Fold(period.Value()), "s")); err != nil {
		p.failAt(period, "%.40q is not a period; use hour, day, month or year", period.Value())
	}
	t.Column = p.name("a column")
	p.Expect(")")
	return t
}

// partitionBy takes one term, or several in parentheses, and returns them with commas between them.
func (p *parser) partitionBy() string {
	var terms []string
	one := func() { terms = append(terms, p.term().String()) }
	if p.At("(") {
		p.list(one)
	} else {
		one()
	}
	return strings.Join(terms, ",")
}
