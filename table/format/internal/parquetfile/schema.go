package parquetfile

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

type nodeKind uint8

const (
	leafNode    nodeKind = iota
	structNode           // children are its fields
	listNode             // its one child is the element
	mapNode              // its one child is a struct of a key and a value
	variantNode          // cannot be read
)

// level counts the fields on a path that are optional or repeated, and those that are repeated.
type level struct{ definition, repetition int32 }

// node is a value in the file's schema, without the wrapper fields of Parquet's lists and maps.
type node struct {
	name     string
	kind     nodeKind
	defined  int32 // the definition level from which the value is not NULL
	element  level // of a list or map: the definition level from which it is not empty, and its elements' repetition level
	children []*node
	leaf     *leaf
	from, to int // the leaves below, by their number in the file
}

// leaf is a column of values as it is stored.
type leaf struct {
	number     int
	max        level
	physical   format.Type
	stored     schema.Type // of a vector that holds the physical type as it is
	width      int         // of a value in the plain encoding; 0 for a boolean or a byte array of any length
	conversion conversion
}

var storedKinds = map[format.Type]schema.Kind{
	format.Boolean: schema.Bool, format.Int32: schema.Int32, format.Int64: schema.Int64,
	format.Float: schema.Float32, format.Double: schema.Float64,
	format.ByteArray: schema.Binary, format.FixedLenByteArray: schema.Binary, format.Int96: schema.Binary,
}

// schemaParser turns a schema, which is listed depth first, into nodes.
type schemaParser struct {
	rest   []format.SchemaElement
	leaves []*leaf
}

// parseSchema returns a node for each column, and all their leaves.
func parseSchema(elements []format.SchemaElement) ([]*node, []*leaf, error) {
	if len(elements) == 0 {
		return nil, nil, damaged("it has no schema")
	}
	p := schemaParser{rest: elements}
	root, err := p.node(level{}, 0)
	if err != nil {
		return nil, nil, err
	}
	if n := len(root.children); n == 0 || n > limit.Columns {
		return nil, nil, fault.Invalidf("the file has %d columns; a table has 1 to %d", n, limit.Columns)
	}
	return root.children, p.leaves, nil
}

func (p *schemaParser) node(parent level, depth int) (*node, error) {
	if len(p.rest) == 0 {
		return nil, damaged("its schema is cut off")
	}
	if depth > limit.JSONDepth {
		return nil, fault.Invalidf("the Parquet schema is nested over %d deep", limit.JSONDepth)
	}
	e, own := &p.rest[0], parent
	p.rest = p.rest[1:]
	repeated := depth > 0 && e.RepetitionType.V == format.Repeated
	if depth > 0 && e.RepetitionType.V != format.Required {
		own.definition++
	}
	if repeated {
		own.repetition++
	}
	n := &node{name: e.Name, kind: structNode, defined: own.definition, from: len(p.leaves)}
	if err := p.fill(n, e, own, depth); err != nil {
		return nil, err
	}
	n.to = len(p.leaves)
	if depth > 0 {
		unwrap(n, e)
	}
	if repeated {
		n = &node{name: n.name, kind: listNode, defined: parent.definition, element: own, children: []*node{n}, from: n.from, to: n.to}
	}
	return n, nil
}

// fill gives n its leaf, or else its children.
func (p *schemaParser) fill(n *node, e *format.SchemaElement, own level, depth int) error {
	if e.NumChildren.V <= 0 && depth > 0 {
		kind, known := storedKinds[e.Type.V]
		l := &leaf{number: len(p.leaves), max: own, physical: e.Type.V, stored: schema.Of(kind)}
		switch {
		case !e.Type.Valid:
			return damaged("its field %q has neither a type nor fields", e.Name)
		case !known || l.physical == format.FixedLenByteArray && e.TypeLength.V <= 0:
			return damaged("its field %q has no valid type", e.Name)
		case l.physical == format.FixedLenByteArray:
			l.width = int(e.TypeLength.V)
		case l.physical == format.Int96:
			l.width = 12
		case l.physical != format.Boolean:
			l.width = l.stored.Width()
		}
		l.conversion = conversionOf(e, l)
		n.kind, n.leaf = leafNode, l
		p.leaves = append(p.leaves, l)
		return nil
	}
	for range e.NumChildren.V {
		child, err := p.node(own, depth+1)
		if err != nil {
			return err
		}
		n.children = append(n.children, child)
	}
	return nil
}

// unwrap turns a struct that is annotated as a list or a map into one. It follows the format's rules for old files too.
func unwrap(n *node, e *format.SchemaElement) {
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	if _, ok := e.LogicalType.Value.(*format.VariantType); ok && n.kind == structNode {
		n.kind = variantNode
	}
	if c := e.ConvertedType; c.Valid {
		isList, isMap = isList || c.V == deprecated.List, isMap || c.V == deprecated.Map || c.V == deprecated.MapKeyValue
	}
	if !isList && !isMap || len(n.children) != 1 {
		return
	}
	repeated := n.children[0]
	if repeated.kind != listNode || repeated.defined != n.defined {
		return
	}
	n.kind, n.element, n.children = listNode, repeated.element, repeated.children
	switch entry := n.children[0]; {
	case entry.kind != structNode:
	case isMap && len(entry.children) == 2:
		n.kind = mapNode
	case len(entry.children) == 1 && entry.name != "array" && entry.name != n.name+"_tuple":
		n.children = entry.children
	}
}
