package parquetfile

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// rowReader decodes the rows of one column: a leafReader, a nestedReader or a jsonReader.
type rowReader interface {
	start(*rowGroup) error
	// readRows appends at least one row to dst, and up to most.
	readRows(dst *column.Vector, most int) error
	close()
}

// columnReader cuts one column's rows into batches.
type columnReader struct {
	values     rowReader
	stored     schema.Type // what values gives
	conversion conversion
	exact      bool
	pending    *column.Vector // rows decoded and not yet handed out
	lastBytes  int            // of the last batch's values, as a guess at the next
	ready      *column.Vector
	err        error
}

func newColumnReader(f *File, n *node, to target.Column) *columnReader {
	if t := n.exactType(); t.IsNested() && to.Type.IsNested() {
		return &columnReader{values: &nestedReader{newCursors(f, n, true), n}, stored: t, conversion: conversion{typ: t}}
	} else if n.leaf == nil {
		json := schema.Of(schema.JSON)
		return &columnReader{values: &jsonReader{cursors: newCursors(f, n, false), root: n}, stored: json, conversion: conversion{typ: json}}
	}
	return &columnReader{values: newLeafReader(f, n.leaf), stored: n.leaf.stored, conversion: n.leaf.conversion.to(to.Type), exact: to.Exact}
}

func (c *columnReader) run(work func(*columnReader) error) {
	defer recoverDamage(&c.err)
	c.err = work(c)
}

// fill decodes until the given rows are pending, or at least one and the given bytes. begun, if not nil, is
// the row group that they start.
func (c *columnReader) fill(begun *rowGroup, rows, bytes int) error {
	if begun != nil {
		if err := c.values.start(begun); err != nil {
			return err
		}
	}
	if c.pending == nil {
		c.pending = column.Get(c.stored)
		c.pending.Reserve(rows, c.lastBytes+c.lastBytes/16)
	}
	for v := c.pending; v.Len < rows && (v.Len == 0 || c.stored.Width() > 0 || v.Size() < bytes); {
		if err := c.values.readRows(v, rows-v.Len); err != nil {
			return err
		}
	}
	return nil
}

// take converts the first pending rows, and makes them c.ready.
func (c *columnReader) take(rows int) (err error) {
	v := c.pending
	c.pending = nil
	if rows < v.Len {
		c.pending = column.Get(c.stored)
		c.pending.AppendRange(v, rows, v.Len)
		v.Truncate(rows)
	}
	c.lastBytes = len(v.Data)
	c.ready, err = c.conversion.apply(v, c.exact)
	return err
}

// readRows is for a leaf that is a column by itself, and so has one entry a row.
func (c *leafReader) readRows(dst *column.Vector, most int) error {
	n, err := c.advance(most)
	if err != nil {
		return err
	}
	if n == 0 {
		return errShortPage
	}
	if c.definitions.skipRepeats(c.leaf.max.definition, n) {
		return c.values(dst, n)
	}
	at := dst.Len
	if err := c.readEntries(dst, n); err != nil || dst.Len == at+n {
		return err
	}
	spread(dst, at, c.definition)
	return nil
}

// spread moves the values from row at on to the rows whose definition level is 1, and makes the others NULL.
func spread(v *column.Vector, at int, definitions []int32) {
	present := v.Len - at
	v.Extend(len(definitions)-present, 0)
	switch v.Type.Width() {
	case 0:
		ends := v.Offsets[at:] // ends[k] is where the first k values end
		for i := len(definitions) - 1; i >= 0; i-- {
			ends[i+1] = ends[present]
			present -= int(definitions[i])
		}
	case 1:
		spreadFixed(v.Data[at:], definitions, present)
	case 4:
		spreadFixed(column.Values[uint32](v)[at:], definitions, present)
	default:
		spreadFixed(column.Values[uint64](v)[at:], definitions, present)
	}
	v.SetNull(at)
	v.Valid.ClearRange(at, v.Len)
	for i, d := range definitions {
		v.Valid[(at+i)>>6] |= uint64(d) << ((at + i) & 63)
	}
}

func spreadFixed[T column.Fixed](values []T, definitions []int32, present int) {
	for i := len(definitions) - 1; i >= 0; i-- {
		present -= int(definitions[i])
		values[i] = values[present]
	}
}
