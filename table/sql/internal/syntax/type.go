package syntax

import (
	"slices"
	"strconv"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// typeNames are SQL's names for the types, beyond those that package schema knows.
var typeNames = map[string]schema.Kind{
	"tinyint": schema.Int32, "smallint": schema.Int32, "int": schema.Int32, "int2": schema.Int32, "int4": schema.Int32,
	"int8": schema.Int64, "long": schema.Int64, "float": schema.Float32, "float4": schema.Float32, "float8": schema.Float64,
	"char": schema.String, "character": schema.String, "nvarchar": schema.String, "bytea": schema.Binary,
	"varbinary": schema.Binary, "datetime": schema.Timestamp, "jsonb": schema.JSON,
}

func (p *parser) columnType() schema.Type { return p.typeWithin(0) }

// typeWithin takes a type that is inside so many others, as tarn or as DuckDB spells it.
func (p *parser) typeWithin(depth int) (t schema.Type) {
	first := p.Peek(0)
	if depth > limit.TypeDepth {
		p.failAt(first, "lists, structs and maps can nest at most %d levels deep; use json for what is deeper", limit.TypeDepth)
		return t
	}
	if p.At("list", "array", "struct", "row", "map") && p.Peek(1).Is("(", "<") {
		t = p.nestedType(depth)
	} else {
		t = p.flatType()
	}
	for p.At("[", "array") { // as with VARCHAR(10), a length is not enforced
		if p.Accept("array"); p.Accept("[") {
			if p.Peek(0).Kind == lex.Number {
				p.Next()
			}
			p.Expect("]")
		}
		t = p.nestedOf(first, schema.List, []schema.Field{{Name: schema.ElementName, Type: t}})
	}
	return t
}

func (p *parser) nestedType(depth int) schema.Type {
	first, closer := p.Next(), ")"
	if p.Next().Is("<") {
		closer = ">"
	}
	kind, names := schema.Struct, []string(nil)
	if first.Is("map") {
		kind, names = schema.Map, []string{schema.KeyName, schema.ValueName}
	} else if first.Is("list", "array") {
		kind, names = schema.List, []string{schema.ElementName}
	}
	var fields []schema.Field
	for more := true; more; more = p.Accept(",") && !p.At(closer) {
		var f schema.Field
		if len(fields) < len(names) {
			f.Name = names[len(fields)]
		} else if kind == schema.Struct {
			f.Name = p.name("a field")
			p.Accept(":")
		} else {
			p.Expected(closer)
		}
		if slices.ContainsFunc(fields, func(other schema.Field) bool { return Fold(other.Name) == Fold(f.Name) }) {
			p.failAt(first, "there are two fields named %q; give each its own name", f.Name)
		}
		f.Type = p.typeWithin(depth + 1)
		fields = append(fields, f)
	}
	p.Expect(closer)
	return p.nestedOf(first, kind, fields)
}

func (p *parser) nestedOf(first lex.Token, kind schema.Kind, fields []schema.Field) schema.Type {
	t, err := schema.NestedOf(kind, fields)
	if err != nil {
		p.failAt(first, "%w", err)
	}
	return t
}

func (p *parser) flatType() (t schema.Type) {
	first := p.Peek(0)
	name := Fold(p.name("a type"))
	_ = name == "double" && p.Accept("precision") || name == "character" && p.Accept("varying")
	var err error
	if kind, ok := typeNames[name]; ok {
		t = schema.Of(kind)
	} else if name == "decimal" || name == "numeric" {
		t.Kind = schema.Decimal
	} else if t, err = schema.ParseType(name); err != nil {
		p.failAt(first, "%w", err)
	}
	switch sizes := p.sizes(); {
	case t.Kind == schema.Decimal && len(sizes) == 0:
		t, err = schema.DecimalOf(18, 3) // as in DuckDB
	case t.Kind == schema.Decimal && len(sizes) <= 2:
		t, err = schema.DecimalOf(sizes[0], append(sizes, 0)[1])
	case len(sizes) == 0, len(sizes) == 1 && t.Kind == schema.String:
	case t.Kind != schema.Timestamp && t.Kind != schema.TimestampTZ && t.Kind != schema.Time || !slices.Equal(sizes, []int{6}):
		p.failAt(first, "the type %s takes no such size", name)
	}
	if err != nil {
		p.failAt(first, "%w", err)
	}
	if t.Kind == schema.Timestamp && !p.Accept("without", "time", "zone") && p.Accept("with", "time", "zone") {
		t.Kind = schema.TimestampTZ
	}
	if t.Kind == schema.Time && !p.Accept("without", "time", "zone") && p.Accept("with", "time", "zone") {
		p.refuse(first, "TIME WITH TIME ZONE", "use TIME, TIMESTAMPTZ or VARCHAR")
	}
	return t
}

func (p *parser) sizes() (sizes []int) {
	if p.At("(") {
		p.list(func() {
			n, err := strconv.Atoi(p.Peek(0).Source)
			if err != nil {
				p.Expected("a whole number")
			}
			p.Next()
			sizes = append(sizes, n)
		})
	}
	return sizes
}
