package fromparquet

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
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

// node is a value in the file's schema, without the wrappers in which Parquet spells lists and maps.
type node struct {
	name     string
	kind     nodeKind
	defined  int32 // the definition level from which the value is not NULL
	element  level // of a list or map: from which it has an element, and at which another follows
	children []*node
	leaf     *leaf
	from, to int // the leaves below, by their number in the file
}

// leaf is a column of values as it is stored.
type leaf struct {
	number   int
	max      level
	physical format.Type
	length   int // of a fixed-length byte array
	meaning  meaning
}

// schemaParser turns a schema, which is listed depth first, into nodes.
type schemaParser struct {
	rest   []format.SchemaElement
	leaves int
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
	n := &node{name: e.Name, kind: structNode, defined: own.definition, from: p.leaves}
	if err := p.fill(n, e, own, depth); err != nil {
		return nil, err
	}
	if n.to = p.leaves; depth > 0 {
		unwrap(n, e)
	}
	if repeated {
		n = &node{name: n.name, kind: listNode, defined: parent.definition, element: own, children: []*node{n}, from: n.from, to: n.to}
	}
	return n, nil
}

func (p *schemaParser) fill(n *node, e *format.SchemaElement, own level, depth int) (err error) {
	if e.NumChildren.V <= 0 && depth > 0 {
		if !e.Type.Valid {
			return damaged("its field %q has neither a type nor fields", e.Name)
		}
		n.kind, n.leaf = leafNode, &leaf{number: p.leaves, max: own, physical: e.Type.V, length: int(e.TypeLength.V)}
		if e.Type.V == format.Int96 {
			n.leaf.length = 12
		}
		p.leaves++
		n.leaf.meaning, err = meaningOf(e)
		return err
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

// unwrap makes a group that is marked as a list or a map into one, by the rules of the format for old files too.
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

// walk calls visit for n and all nodes below it, in the order of the file.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}
