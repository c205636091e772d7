package infer

import (
	"bytes"
	"cmp"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// mostFields is the most names that objects can have between them and still be taken for a struct. With more, the names
// are data, and the objects are a map.
const mostFields = 256

// contents summarises the JSON values at one place within a column, or of the column itself.
type contents struct {
	known   schema.Type // of that place, if the table has it
	options text.Options
	depth   int

	arrays, objects bool
	scalars         *Profile // nil if there were none
	unquoted        bool     // some of those are numbers or booleans
	elements        *contents
	names           []string // of the objects' fields, as they were met
	fields          map[string]*contents
	values          *contents // in place of fields, if the objects are a map
}

func newContents(known schema.Type, o text.Options, depth int) *contents {
	c := &contents{known: known, options: o, depth: depth}
	if known.Kind == schema.Map {
		c.values = c.part(known.Fields()[1].Type)
	}
	return c
}

func (c *contents) part(known schema.Type) *contents { return newContents(known, c.options, c.depth+1) }

// addNested records a cell that is nested, or that holds JSON text for a nested column.
func (p *Profile) addNested(src []byte, c target.Cell) {
	p.kinds |= nested
	if p.contents == nil {
		return
	}
	if json, err := c.Text(src, &p.scratch); err == nil {
		if v, err := text.ScanNested(json); err == nil { // whoever loads the value reports a bad one
			p.contents.add(v)
		}
	}
}

func (c *contents) add(v jsonscan.Value) {
	switch {
	case v.Kind <= jsonscan.Null, c.known.Kind == schema.JSON, c.known.Kind == schema.String:
	case v.Kind < jsonscan.Object || c.depth == limit.TypeDepth:
		c.addScalar(v)
	case v.Kind == jsonscan.Object:
		c.objects = true
		for key, value := range v.Members() {
			name, _ := key.Text()
			c.field(name).add(value)
		}
	case c.known.Kind == schema.Map:
		for entry := range v.Elements() {
			_, value, _ := text.SplitEntry(entry)
			c.values.add(value)
		}
	default:
		if !c.arrays {
			var element schema.Type
			if c.known.Kind == schema.List {
				element = c.known.Fields()[0].Type
			}
			c.arrays, c.elements = true, c.part(element)
		}
		for element := range v.Elements() {
			c.elements.add(element)
		}
	}
}

func (c *contents) addScalar(v jsonscan.Value) {
	if c.scalars == nil {
		c.scalars = newProfile("", c.known, c.options, nil)
	}
	p := c.scalars
	c.unquoted = c.unquoted || v.Kind != jsonscan.String
	p.AddCell(v.Raw, target.CellOf(v))
	if v.Kind != jsonscan.String || p.kinds >= other {
		return
	}
	// A field has no blank that means NULL, and learns no order of dates from other rows.
	value, _ := v.Text()
	value = bytes.TrimSpace(value)
	if _, isWord := text.NotFinite(value); !isWord {
		alone := text.Parser{Options: c.options}
		if _, err := alone.Moment(value, schema.Of(schema.Timestamp)); err != nil && c.known.Kind == 0 {
			p.kinds |= other
		}
	}
}

// field returns the contents to which the values of a name belong.
func (c *contents) field(name []byte) *contents {
	if f := cmp.Or(c.values, c.fields[string(name)]); f != nil {
		return f
	}
	var known schema.Type
	if c.known.Kind == schema.Struct {
		if at := c.known.FindField(string(name)); at >= 0 {
			known = c.known.Fields()[at].Type
		} else if len(c.names) > 2*limit.Columns { // already too many for a type
			return c.part(known)
		}
	} else if len(c.names) == mostFields || schema.CheckName("field", string(name)) != nil {
		return c.becomeMap()
	}
	if c.fields == nil {
		c.fields = map[string]*contents{}
	}
	c.names, c.fields[string(name)] = append(c.names, string(name)), c.part(known)
	return c.fields[string(name)]
}

// becomeMap merges the fields so far into the contents of a map's values, and returns those.
func (c *contents) becomeMap() *contents {
	if c.values == nil {
		c.values = c.part(schema.Type{})
		for _, name := range c.names {
			c.values.merge(c.fields[name])
		}
		c.names, c.fields = nil, nil
	}
	return c.values
}

// merge returns c with the later values of the same place. Either may be nil, and other may be taken over.
func (c *contents) merge(other *contents) *contents {
	if c == nil || other == nil || c == other {
		return cmp.Or(c, other)
	}
	c.arrays, c.objects, c.unquoted = c.arrays || other.arrays, c.objects || other.objects, c.unquoted || other.unquoted
	c.elements = c.elements.merge(other.elements)
	if c.scalars == nil {
		c.scalars = other.scalars
	} else if other.scalars != nil {
		c.scalars.Merge(other.scalars)
	}
	if other.values != nil {
		c.becomeMap().merge(other.values)
	}
	for _, name := range other.names {
		c.field([]byte(name)).merge(other.fields[name])
	}
	return c
}
