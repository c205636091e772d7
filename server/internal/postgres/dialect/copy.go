package dialect

import (
	"cmp"
	"strings"

	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// Copy is COPY from or to the client.
type Copy struct {
	From    bool
	Table   string // with Columns, if it is From
	Columns []string
	Query   Tokens // if it is not
	CopyOptions
}

// CopyOptions are those of a COPY, with the defaults of their format filled in.
type CopyOptions struct {
	Format                   string // text, csv or binary
	Delimiter, Quote, Escape byte
	Null                     string
	Header, MatchHeader      bool

	ForceQuote, ForceNull, ForceNotNull []string // columns, or only "*"
}

func (p *parser) copy() (c Copy) {
	if p.accept("binary") {
		c.Format = "binary"
	}
	if p.peek().Is("(") {
		if c.Query = p.enclosed(); len(c.Query) == 0 {
			p.expected("a query")
		}
	} else {
		p.copyTable(&c)
	}
	if c.From = c.Query == nil && p.accept("from"); !c.From {
		p.expect("to")
	}
	if !p.acceptAny("stdin", "stdout") && p.err == nil {
		p.fail(sqlstate.Denied.Errorf(`a client can read and write no file of the server; use STDIN or STDOUT, or psql's \copy`))
	}
	if !c.From && c.Query == nil {
		c.Query = selectAll(c.Table, c.Columns)
	}
	p.copyOptions(&c.CopyOptions)
	if p.accept("where") {
		p.refuse("COPY with WHERE", "leave the rows out before they are sent")
	}
	return c
}

func (p *parser) copyTable(c *Copy) {
	if p.peek().Names("public") && p.rest.At(1).Is(".") {
		p.take(2)
	}
	if c.Table = p.writtenName(); p.accept(".") {
		p.fail(sqlstate.UnknownTable.Errorf("there is no schema %q; tables are in public", c.Table))
	}
	if p.peek().Is("(") {
		c.Columns = p.columns()
	}
}

func selectAll(table string, columns []string) Tokens {
	items := make([]string, len(columns))
	for i, name := range columns {
		items[i] = QuoteName(name)
	}
	return Tokens{{Word, "SELECT", ""}, RawToken(cmp.Or(strings.Join(items, ", "), "*") + " FROM " + QuoteName(table))}
}

// copyOptions takes them in parentheses, or in the older syntax, which has none.
func (p *parser) copyOptions(o *CopyOptions) {
	var null *string
	p.acceptAny("with", "using")
	enclosed := p.accept("(")
	for !p.done() && !p.peek().Is(")", "where") {
		switch {
		case p.accept("format"):
			o.Format = p.next().Value()
		case p.peek().Is("csv", "binary"):
			o.Format = p.next().Value()
		case p.acceptAny("delimiter", "delimiters"):
			o.Delimiter = p.character()
		case p.accept("quote"):
			o.Quote = p.character()
		case p.accept("escape"):
			o.Escape = p.character()
		case p.accept("null"):
			null = new(p.text())
		case p.accept("header"):
			o.MatchHeader = p.accept("match")
			o.Header = o.MatchHeader || !enclosed || p.flag()
		case p.accept("freeze"):
			_ = !enclosed || p.flag()
		case p.accept("force_quote"), p.accept("force", "quote"):
			o.ForceQuote = p.columnsOrAll()
		case p.accept("force_null"), p.accept("force", "null"):
			o.ForceNull = p.columnsOrAll()
		case p.accept("force_not_null"), p.accept("force", "not", "null"):
			o.ForceNotNull = p.columnsOrAll()
		case p.accept("encoding"):
			if !IsUTF8(p.text()) {
				p.refuse("COPY in an encoding other than UTF8", "convert the file, or load it with tarn write --encoding")
			}
		default:
			p.expected("an option of COPY, such as FORMAT, HEADER, DELIMITER, NULL or QUOTE")
		}
		p.accept(",")
	}
	if enclosed {
		p.expect(")")
	}
	if err := o.fillDefaults(null); err != nil {
		p.fail(err)
	}
}

// IsUTF8 reports whether a name is one of that encoding's.
func IsUTF8(encoding string) bool {
	name := Fold(strings.Trim(encoding, "'"))
	return name == "utf8" || name == "utf-8" || name == "unicode"
}

func (o *CopyOptions) fillDefaults(null *string) error {
	csvOnly := o.Quote != 0 || o.Escape != 0 || o.ForceQuote != nil || o.ForceNull != nil || o.ForceNotNull != nil
	switch o.Format = cmp.Or(o.Format, "text"); {
	case o.Format == "csv":
		o.Delimiter, o.Quote = cmp.Or(o.Delimiter, ','), cmp.Or(o.Quote, '"')
		o.Escape, o.Null = cmp.Or(o.Escape, o.Quote), *cmp.Or(null, new(""))
	case o.Format != "text" && o.Format != "binary":
		return sqlstate.BadParameterValue.Errorf("COPY has no format %q; there are text, csv and binary", o.Format)
	case csvOnly, o.Format == "binary" && (o.Delimiter != 0 || null != nil || o.Header):
		return sqlstate.NotSupported.Errorf("COPY has an option that does not go with the format %s", o.Format)
	default:
		o.Delimiter, o.Null = cmp.Or(o.Delimiter, '\t'), *cmp.Or(null, new(`\N`))
	}
	switch d := o.Delimiter; {
	case d == '\n' || d == '\r' || d == o.Quote, o.Format == "text" && (d == '\\' || d == '.' || isDigit(d) || 'a' <= d && d <= 'z'):
		return sqlstate.BadParameterValue.Errorf("COPY's delimiter cannot be %q", d)
	case strings.ContainsAny(o.Null, "\r\n"+string(rune(d))):
		return sqlstate.BadParameterValue.Errorf("COPY's NULL cannot hold the delimiter or a line break")
	}
	return nil
}

func (p *parser) text() string {
	if p.accept("as"); p.peek().Kind != String {
		p.expected("a string")
	}
	return p.next().Value()
}

func (p *parser) character() byte {
	text := p.text()
	if len(text) != 1 || text[0] == 0 || text[0] >= 0x80 {
		p.refuse("a delimiter, quote or escape that is not one ASCII character", "choose another")
		return 0
	}
	return text[0]
}

// flag takes the value of an option that is true if it has none.
func (p *parser) flag() bool {
	if p.peek().Is(",", ")") {
		return true
	}
	value, ok := ParseBool(p.peek().Value())
	if !ok {
		p.expected("true or false")
	}
	p.next()
	return value
}

// ParseBool reads a boolean in any of PostgreSQL's spellings.
func ParseBool(text string) (value, ok bool) {
	switch Fold(strings.TrimSpace(text)) {
	case "t", "true", "y", "yes", "on", "1":
		return true, true
	case "f", "false", "n", "no", "off", "0":
		return false, true
	}
	return false, false
}

func (p *parser) columnsOrAll() []string {
	if p.accept("*") {
		return []string{"*"}
	}
	return p.columns()
}
