package page

import (
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
)

// Node is a nested column, or a field at any depth within one, as Parquet lays it out. Only the leaves have pages. A
// leaf has an entry for each of its values, and one for each NULL or empty list at or above it. An entry's definition
// level counts the optional and repeated parts of its path that are there, and its repetition level says which list on
// the path it continues, or is 0 if it starts a row.
//
// Lists and maps have Parquet's standard three levels, and all but a map's key may be NULL.
type Node struct {
	schema.Field
	Parent   *Node
	Children []*Node
	Leaves   []*Node // those at or below it
	First    int     // the place of the first of those among the column's
	index    int     // among its parent's children
	// An entry is a new row of the node's vector if its definition level is at least slot and its repetition level at most
	// lists. From the level defined on, that row is not NULL.
	slot, defined, lists uint8
}

// Layout returns the root of a column's nodes.
func Layout(column schema.Field) *Node {
	root := &Node{Field: column, defined: 1}
	root.grow(make([]*Node, column.Type.Leaves()))
	return root
}

func (n *Node) grow(leaves []*Node) {
	n.Leaves = leaves[n.First:][:n.Type.Leaves()]
	if !n.Type.IsNested() {
		n.Leaves[0] = n
	}
	first := n.First
	for i, f := range n.Type.Fields() {
		child := &Node{Field: f, Parent: n, First: first, index: i, slot: n.slot, defined: n.defined + 1, lists: n.lists}
		if n.repeats() {
			child.slot, child.lists = n.defined+1, n.lists+1
			if child.defined = child.slot; !child.Required() {
				child.defined++
			}
		}
		child.grow(leaves)
		n.Children, first = append(n.Children, child), first+len(child.Leaves)
	}
}

func (n *Node) repeats() bool { return n.Type.Kind == schema.List || n.Type.Kind == schema.Map }

// Required reports whether n is a map's key.
func (n *Node) Required() bool {
	return n.index == 0 && n.Parent != nil && n.Parent.Type.Kind == schema.Map
}

// Lists counts the lists and maps that n is in.
func (n *Node) Lists() int { return int(n.lists) }

// Path returns the nodes from the root down to n.
func (n *Node) Path() []*Node {
	var path []*Node
	for ; n != nil; n = n.Parent {
		path = append(path, n)
	}
	slices.Reverse(path)
	return path
}
