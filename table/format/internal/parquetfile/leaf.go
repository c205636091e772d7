package parquetfile

import (
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
)

// A step decodes few enough entries for their levels and indexes to stay in the cache.
const (
	stepEntries = 4096
	stepBytes   = 1 << 20 // or less, in a file of many leaves
)

// leafReader reads one leaf's entries, a column chunk at a time. An entry is a value, a NULL or an empty list.
type leafReader struct {
	leaf  *leaf
	pages pageReader

	dictionary dictionary
	chunkLeft  int64 // entries in the pages not yet begun

	pageLeft                 int
	step                     int // the most entries that this page gives at a time
	definitions, repetitions runs
	values                   valueReader
	definition               []int32 // of the entries last read

	indexes []int32 // these two are scratch space
	offsets []uint32
}

func newLeafReader(f *File, l *leaf) *leafReader {
	return &leafReader{leaf: l, pages: pageReader{file: f}}
}

// close frees what the reader has of its chunk.
func (c *leafReader) close() {
	c.pages.long.close()
	c.dictionary.long.close()
	c.dictionary.entries.Free()
	c.pages.long, c.dictionary = nil, dictionary{}
}

func (c *leafReader) start(g *rowGroup) error {
	chunk := &g.Columns[c.leaf.number]
	if err := c.pages.start(chunk); err != nil {
		return err
	}
	c.close()
	c.chunkLeft, c.pageLeft = chunk.MetaData.NumValues, 0
	if c.chunkLeft < g.NumRows || c.chunkLeft > g.NumRows && c.leaf.max.repetition == 0 || chunk.MetaData.Type != c.leaf.physical {
		return damaged("a row group of %d rows has %d values of type %s", g.NumRows, c.chunkLeft, chunk.MetaData.Type)
	}
	return nil
}

// advance returns how many entries to decode next, up to most, and counts them as read. At the end of the
// chunk it returns 0.
func (c *leafReader) advance(most int) (int, error) {
	for c.pageLeft == 0 && c.chunkLeft > 0 {
		p, err := c.pages.next()
		switch {
		case err != nil || p.kind == format.IndexPage:
		case p.kind == format.DictionaryPage:
			err = c.readDictionary(p)
		default:
			err = c.beginPage(p)
		}
		if err != nil {
			return 0, err
		}
	}
	n := min(most, c.pageLeft, c.step)
	c.pageLeft -= n
	return n, nil
}

func (c *leafReader) beginPage(p page) (err error) {
	if c.repetitions, err = p.levels(c.leaf.max.repetition, p.repetitions, p.v1.RepetitionLevelEncoding); err != nil {
		return err
	}
	if c.definitions, err = p.levels(c.leaf.max.definition, p.definitions, p.v1.DefinitionLevelEncoding); err != nil {
		return err
	}
	if p.entries < 0 || int64(p.entries) > c.chunkLeft {
		return damaged("a page claims %d values, and its column has %d left", p.entries, c.chunkLeft)
	}
	c.pageLeft = p.entries
	c.chunkLeft -= int64(p.entries)
	var valueBytes int
	c.values, valueBytes, err = c.valuesOf(p)
	c.step = max(1, min(stepEntries, min(stepBytes, 32*stepBytes/len(c.pages.file.leaves))/max(1, valueBytes)))
	return err
}

// levels returns the page's levels of one kind. In version 1 it cuts them from the start of p.data.
func (p *page) levels(highest int32, v2 []byte, v1 format.Encoding) (levels runs, err error) {
	width := uint(bits.Len32(uint32(highest)))
	switch {
	case highest == 0 || p.entries == 0 && len(p.data) == 0: // none are stored, and all are 0
		return runs{repeats: p.entries}, nil
	case p.kind == format.DataPageV2:
		return runs{data: v2, width: width}, nil
	case v1 != format.RLE:
		return runs{}, fault.Invalidf("the obsolete Parquet encoding %s is not supported; write the file anew", v1)
	}
	levels, p.data, err = prefixedRuns(p.data, width)
	return levels, err
}

// readEntries reads the levels of the next n entries into c.definition, and appends the values of those that have one.
func (c *leafReader) readEntries(dst *column.Vector, n int) error {
	if err := c.definitions.read(grow(&c.definition, n)); err != nil {
		return err
	}
	present, highest := 0, c.leaf.max.definition
	for _, d := range c.definition {
		if d > highest {
			return damaged("a page has a level above its column's highest")
		}
		if d == highest {
			present++
		}
	}
	if present == 0 {
		return nil
	}
	return c.values(dst, present)
}
