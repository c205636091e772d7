package syntax

// Insert is INSERT. It has either Values or Query.
type Insert struct {
	Table, Alias      string
	With              Span
	Columns           []string
	ByName, Overwrite bool
	Values            [][]Span // a cell that is nil was DEFAULT
	Query             Span
	OnConflict        *OnConflict

	// An overwrite is of the whole table, unless one of these chooses partitions.
	Partition Assignments // a column whose value is nil takes it from the rows
	Where     Span
}

// OnConflict says what an INSERT does with a row whose key the table has.
type OnConflict struct {
	Key         []string // nil if it is not named
	Assignments          // none for DO NOTHING
	Where       Span
}

// Assignments are what SET gives some columns.
type Assignments struct {
	Columns []string
	Values  []Span // one for each column; nil was DEFAULT
}

// Target is the rows that an UPDATE or a DELETE is for.
type Target struct {
	Table, Alias string
	With         Span
	From         Span // the other tables
	Where        Span
}

// Update is UPDATE.
type Update struct {
	Target
	Assignments
}

// Delete is DELETE or TRUNCATE.
type Delete struct{ Target }

func (*Insert) body() {}
func (*Update) body() {}
func (*Delete) body() {}

func (p *parser) insert(with Span) *Insert {
	s := &Insert{With: with, Overwrite: p.Accept("overwrite")}
	or := p.Peek(0)
	if !s.Overwrite {
		if !p.Accept("or", "replace") && p.Accept("or", "ignore") {
			s.OnConflict = new(OnConflict)
		}
		p.Expect("into")
	} else if !p.Accept("into") {
		p.Accept("table")
	}
	s.Table = p.tableName()
	if p.At("as") {
		s.Alias = p.alias()
	}
	p.partitions(s)
	if s.ByName = p.Accept("by", "name"); !s.ByName {
		p.Accept("by", "position")
		if p.At("(") && (!p.Peek(1).Is(queryStarts...) || p.Peek(2).Is(",", ")")) {
			s.Columns = p.columnNames()
		}
	}
	p.partitions(s)
	p.refuseAny(refusedClauses)
	n := p.find(func(i int) bool {
		return p.Peek(i).Is("returning") || p.Peek(i).Is("on") && p.Peek(i+1).Is("conflict", "duplicate") && !p.Peek(i+2).Is(".", "=")
	})
	if !p.At(queryStarts...) {
		p.Expected("VALUES or a query")
	}
	source := p.Take(n)
	if s.Values = p.values(source); s.Values == nil || s.ByName {
		s.Values, s.Query = nil, source
	}
	if on := p.Peek(0); p.Accept("on", "conflict") {
		if s.Overwrite || or.Is("or") {
			p.failAt(on, "ON CONFLICT goes with a plain INSERT INTO, and not with OVERWRITE, OR IGNORE or OR REPLACE")
		}
		s.OnConflict = p.onConflict()
	}
	return s
}

// partitions takes the clause that chooses the partitions of an overwrite, if that comes next.
func (p *parser) partitions(s *Insert) {
	switch first := p.Peek(0); {
	case s.Where != nil || s.Partition.Columns != nil || !first.Is("partition", "where"):
	case !s.Overwrite:
		p.failAt(first, "only INSERT OVERWRITE chooses partitions; other rows go where their values say")
	case p.Accept("where"):
		s.Where = p.until("a condition", "by", "select", "from", "values", "table", "with")
	default:
		p.Expect("partition")
		p.list(func() {
			var value Span
			s.Partition.Columns = append(s.Partition.Columns, p.name("a partition column"))
			if p.Accept("=") {
				value = p.until("a value", ",")
			}
			s.Partition.Values = append(s.Partition.Values, value)
		})
	}
}

func (p *parser) onConflict() *OnConflict {
	c := new(OnConflict)
	if p.At("(") {
		c.Key = p.columnNames()
	}
	if p.At("on", "where") {
		p.refuse(p.Peek(0), "ON CONFLICT with a constraint's name or a partial index", "rows conflict by the table's key; name its columns, or none")
	}
	p.Expect("do")
	if p.Accept("nothing") {
		return c
	}
	if !p.Accept("update", "set") {
		p.Expected("NOTHING or UPDATE SET")
	}
	c.Assignments = p.assignments()
	if p.Accept("where") {
		c.Where = p.until("a condition", "returning")
	}
	return c
}

// values returns the rows of a source that is VALUES and nothing more, or else nil.
func (p *parser) values(source Span) (rows [][]Span) {
	v := *p // its errors only mean that the source is a query
	v.Rest = source
	for more := v.Accept("values"); more && !v.Done(); more = v.Accept(",") {
		var row []Span
		first := v.Peek(0)
		v.list(func() { row = append(row, v.value(",")) })
		if v.Err == nil && len(rows) > 0 && len(row) != len(rows[0]) {
			p.failAt(first, "this row has %d values, and the first has %d", len(row), len(rows[0]))
		}
		rows = append(rows, row)
	}
	if v.Err != nil || !v.Done() {
		return nil
	}
	return rows
}

// value takes an expression, and gives nil for DEFAULT.
func (p *parser) value(stops ...string) Span {
	s := p.until("a value", stops...)
	if len(s) == 1 && s[0].Is("default") {
		return nil
	}
	return s
}

func (p *parser) update(with Span) *Update {
	s := &Update{Target: p.target(with)}
	p.Expect("set")
	s.Assignments = p.assignments()
	p.selection(&s.Target, "from")
	return s
}

// assignments takes what follows SET.
func (p *parser) assignments() (s Assignments) {
	for more := true; more; more = p.Accept(",") {
		first := p.Peek(0)
		s.Columns = append(s.Columns, p.columnNames()...)
		if p.At(".") {
			p.failAt(first, "SET takes a column's name alone, with no table before it and no field after it")
		}
		p.Expect("=")
		if !first.Is("(") {
			s.Values = append(s.Values, p.value(",", "from", "where", "when", "returning", "limit", "order"))
			continue
		}
		p.Accept("row")
		if p.Peek(1).Is("select", "from", "with") {
			p.refuse(p.Peek(1), "SET of a list of columns to a query", "use UPDATE ... FROM")
		}
		p.list(func() { s.Values = append(s.Values, p.value(",")) })
		if len(s.Values) != len(s.Columns) {
			p.failAt(first, "these columns and their values differ in number")
		}
	}
	return s
}

func (p *parser) delete(with Span) *Delete {
	s := &Delete{p.target(with)}
	p.selection(&s.Target, "using")
	return s
}

func (p *parser) target(with Span) Target {
	return Target{With: with, Table: p.tableName(), Alias: p.alias("set", "using", "where", "returning", "limit", "order")}
}

func (p *parser) selection(t *Target, join string) {
	if p.Accept(join) {
		t.From = p.until("a table", "where", "returning", "limit", "order", "union", "except", "intersect")
	}
	if p.Accept("where") {
		t.Where = p.until("a condition", "returning", "limit", "order")
	}
}
