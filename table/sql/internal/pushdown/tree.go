package pushdown

// node is an object of the JSON that json_serialize_sql gives. What is absent reads as empty.
type node map[string]any

func (n node) text(key string) string {
	s, _ := n[key].(string)
	return s
}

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

func (n node) texts(key string) []string {
	items, _ := n[key].([]any)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], _ = item.(string)
	}
	return texts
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
