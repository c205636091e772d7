package syntax

// Alter is ALTER TABLE.
type Alter struct {
	Table    string
	IfExists bool
	Steps    []Step
}

// Action is what a step of an ALTER TABLE does.
type Action uint8

// The actions.
const (
	AddColumn Action = iota
	DropColumn
	RenameColumn
	ConvertColumn
	SetOptions
)

// Step is one alteration.
type Step struct {
	Action   Action
	Column   Column // all but its name only to add or convert
	Optional bool   // IF EXISTS or IF NOT EXISTS
	NewName  string
	Options  []Option
}

// Rename is ALTER TABLE or ALTER VIEW with RENAME TO.
type Rename struct {
	Table, To      string
	View, IfExists bool
}

func (*Alter) body()  {}
func (*Rename) body() {}

func (p *parser) alterView() *Rename {
	s := &Rename{View: true, IfExists: p.Accept("if", "exists")}
	s.Table = p.tableName()
	p.Expect("rename", "to")
	s.To = p.tableName()
	return s
}

func (p *parser) alter() Body {
	s := &Alter{IfExists: p.Accept("if", "exists")}
	s.Table = p.tableName()
	if p.Accept("rename", "to") {
		return &Rename{Table: s.Table, To: p.tableName(), IfExists: s.IfExists}
	}
	for more := true; more; more = p.Accept(",") {
		s.Steps = append(s.Steps, p.step())
	}
	return s
}

func (p *parser) step() (s Step) {
	p.refuseAny(refusedAlterations)
	first := p.Peek(0)
	if !first.Is("add", "drop", "rename", "alter", "set") {
		p.Expected("ADD, DROP, RENAME, ALTER or SET")
	}
	p.Next()
	p.Accept("column")
	switch {
	case first.Is("add"):
		var key bool
		s.Action, s.Optional = AddColumn, p.Accept("if", "not", "exists")
		switch s.Column, key = p.column(); {
		case key:
			p.refuse(first, "ADD of a PRIMARY KEY", noChecks)
		case s.Column.NotNull:
			p.refuse(first, "NOT NULL", "every column outside the key is nullable")
		case s.Column.Aggregate != "":
			p.refuse(first, "ADD of an AGGREGATE column", "those are declared when the table is created")
		}
	case first.Is("drop"):
		s.Action, s.Optional = DropColumn, p.Accept("if", "exists")
		s.Column.Name, s.Column.Fields = p.name("a column"), p.fields()
	case first.Is("rename"):
		s.Action, s.Column.Name, s.Column.Fields = RenameColumn, p.name("a column"), p.fields()
		p.Expect("to")
		s.NewName = p.name("a column")
	case first.Is("alter"):
		s.Action, s.Column.Name, s.Column.Fields = ConvertColumn, p.name("a column"), p.fields()
		p.refuseAny(refusedAlterations)
		p.Accept("set", "data")
		p.Expect("type")
		s.Column.Type = p.columnType()
		if p.At("using") {
			p.refuse(p.Peek(0), "USING", "a conversion changes no value; UPDATE the column first, or add another")
		}
	default:
		s.Action, s.Options = SetOptions, p.options()
	}
	return s
}

// fields takes the names that follow a column's, each after a dot.
func (p *parser) fields() (names []string) {
	for p.Accept(".") {
		names = append(names, p.name("a field"))
	}
	return names
}
