package parquetfile

import (
	"cmp"
	"fmt"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/text"
)

var errVariant = fault.Invalidf("the Parquet type VARIANT is not supported; write the column as JSON")

// jsonReader assembles a column's leaves into one JSON value a row.
type jsonReader struct {
	cursors
	root *node
	json []byte
}

func (c *jsonReader) readRows(dst *column.Vector, _ int) error {
	if err := c.beginRow(); err != nil {
		return err
	}
	c.json = c.json[:0]
	if err := c.appendValue(c.root); err != nil {
		return err
	}
	switch {
	case len(c.json) > limit.ValueBytes:
		return &fault.Row{Row: dst.Len, Err: fmt.Errorf("as JSON the value is over the limit of %d MiB", limit.ValueBytes>>20)}
	case string(c.json) == "null":
		dst.AppendNulls(1)
	default:
		dst.AppendBytes(c.json)
	}
	return nil
}

// appendValue appends n's next value. The levels of its first leaf give its shape. It stops early past limit.ValueBytes.
func (c *jsonReader) appendValue(n *node) error {
	first := c.cursors[n.from-c.root.from]
	if ok, err := first.load(); !ok {
		return cmp.Or(err, errLevels)
	}
	switch definition := first.definition[first.entry]; {
	case len(c.json) > limit.ValueBytes:
		return nil
	case definition < n.defined:
		return c.appendAbsent(n, "null")
	case n.kind == leafNode:
		c.json = text.AppendJSON(c.json, first.decoded, first.value)
		first.entry, first.value = first.entry+1, first.value+1
		return nil
	case n.kind == structNode:
		return c.appendStruct(n)
	case n.kind == variantNode:
		return errVariant
	case definition < n.element.definition && n.kind == mapNode:
		return c.appendAbsent(n, "{}")
	case definition < n.element.definition:
		return c.appendAbsent(n, "[]")
	case n.kind == mapNode:
		return c.appendRepeated(n, first, "{}", c.appendEntry)
	default:
		return c.appendRepeated(n, first, "[]", c.appendValue)
	}
}

// appendAbsent appends text for a value that takes one entry, with no value, in each leaf below it.
func (c *jsonReader) appendAbsent(n *node, text string) error {
	for _, leaf := range c.cursors[n.from-c.root.from : n.to-c.root.from] {
		if ok, err := leaf.load(); !ok || leaf.definition[leaf.entry] == leaf.leaf.max.definition {
			return cmp.Or(err, errLevels)
		}
		leaf.entry++
	}
	c.json = append(c.json, text...)
	return nil
}

func (c *jsonReader) appendStruct(n *node) error {
	separator := byte('{')
	for _, field := range n.children {
		c.json = append(jsonscan.AppendQuoted(append(c.json, separator), []byte(field.name)), ':')
		separator = ','
		if err := c.appendValue(field); err != nil {
			return err
		}
	}
	c.json = append(c.json, '}')
	return nil
}

func (c *jsonReader) appendEntry(entry *node) error {
	at := len(c.json)
	if err := c.appendValue(entry.children[0]); err != nil {
		return err
	}
	c.json = append(text.QuoteKey(c.json, at), ':')
	return c.appendValue(entry.children[1])
}

func (c *jsonReader) appendRepeated(n *node, first *cursor, brackets string, appendElement func(*node) error) error {
	for separator := brackets[0]; len(c.json) <= limit.ValueBytes; separator = ',' {
		c.json = append(c.json, separator)
		if err := appendElement(n.children[0]); err != nil {
			return err
		}
		if more, err := first.load(); err != nil {
			return err
		} else if !more || first.repetition[first.entry] != n.element.repetition {
			break
		}
	}
	c.json = append(c.json, brackets[1])
	return nil
}
