package pushdown

import (
	"iter"

	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// node is an object of the JSON that json_serialize_sql gives. What is absent reads as empty.
type node map[string]any

func (n node) text(key string) string {
	s, _ := n[key].(string)
	return s
}

// name returns a text as SQL compares names.
func (n node) name(key string) string { return syntax.Fold(n.text(key)) }

func (n node) child(key string) node {
	c, _ := n[key].(map[string]any)
	return c
}

func (n node) children(key string) []node {
	items, _ := n[key].([]any)
	nodes := make([]node, len(items))
	for i, item := range items {
		nodes[i], _ = item.(map[string]any)
	}
	return nodes
}

// names returns a list of texts as SQL compares names.
func (n node) names(key string) []string {
	items, _ := n[key].([]any)
	names := make([]string, len(items))
	for i, item := range items {
		text, _ := item.(string)
		names[i] = syntax.Fold(text)
	}
	return names
}

// arguments returns those of a function, or nil if any is given by name.
func (n node) arguments() []node {
	arguments := n.children("arguments")
	for i, a := range arguments {
		if a.text("name") != "" {
			return nil
		}
		arguments[i] = a.child("expression")
	}
	return arguments
}

// nearest returns the nodes that some values of the tree are, or that they list.
func nearest(values ...any) (nodes []node) {
	for _, value := range values {
		switch value := value.(type) {
		case []any:
			nodes = append(nodes, nearest(value...)...)
		case map[string]any:
			nodes = append(nodes, value)
		}
	}
	return nodes
}

// below returns the nodes directly below n.
func (n node) below() (nodes []node) {
	for _, value := range n {
		nodes = append(nodes, nearest(value)...)
	}
	return nodes
}

// within yields some nodes and all that lie below them.
func within(nodes ...node) iter.Seq[node] {
	return func(yield func(node) bool) {
		for pending := append([]node(nil), nodes...); len(pending) > 0; {
			n := pending[len(pending)-1]
			pending = append(pending[:len(pending)-1], n.below()...)
			if !yield(n) {
				return
			}
		}
	}
}

// has reports whether a node of a class is among some nodes or below them.
func has(class string, nodes ...node) bool {
	for n := range within(nodes...) {
		if n.text("class") == class {
			return true
		}
	}
	return false
}
