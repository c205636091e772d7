package fromparquet

import (
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// A step decodes few enough entries for their levels and indexes to stay in the cache.
const (
	stepEntries = 4096
	stepBytes   = 1 << 20 // or less, in a file of many leaves
)

// leafReader reads one leaf's entries, a column chunk at a time. An entry is a value, a NULL or an empty list.
type leafReader struct {
	leaf   *leaf
	stored schema.Type
	pages  pages

	dictionary   dictionary // nil if the chunk has shown none
	longestEntry int
	chunkLeft    int64 // entries in the pages not yet begun

	pageLeft                 int
	step                     int // the most entries that this page gives at a time
	definitions, repetitions runs
	values                   values
	scratch                  []int32
}

func newLeafReader(f *File, l *leaf) *leafReader {
	c := &leafReader{leaf: l, stored: schema.Of(stored[l.physical]), pages: pages{file: f}}
	f.reading = append(f.reading, c)
	return c
}

// free lets go of what the reader holds of its chunk.
func (c *leafReader) free() {
	if c.pages.long.close(); c.dictionary != nil {
		c.dictionary.free()
	}
	c.pages.long, c.dictionary = nil, nil
}

func (c *leafReader) start(g *format.RowGroup) error {
	chunk := &g.Columns[c.leaf.number]
	if err := c.pages.start(chunk); err != nil {
		return err
	}
	c.free()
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
		h, body, err := c.pages.next()
		switch {
		case err != nil:
		case h.Type == format.DictionaryPage && h.DictionaryPageHeader.Valid:
			err = c.readDictionary(h, body)
		case h.Type == format.DataPage && h.DataPageHeader.Valid:
			err = c.beginPageV1(h, body)
		case h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid:
			err = c.beginPageV2(h, body)
		case h.Type != format.IndexPage:
			err = damaged("a page is of no known kind")
		}
		if err != nil {
			return 0, err
		}
	}
	n := min(most, c.pageLeft, c.step)
	c.pageLeft -= n
	return n, nil
}

func (c *leafReader) readDictionary(h *format.PageHeader, body []byte) error {
	data, err := c.pages.decompress(body, int(h.UncompressedPageSize))
	if err != nil {
		return err
	}
	n := int(h.DictionaryPageHeader.V.NumValues)
	if n < 0 || c.dictionary != nil {
		return damaged("a column has a second or malformed dictionary")
	}
	if c.pages.long != nil {
		d := &longDictionary{page: c.pages.long}
		c.dictionary, c.pages.long = d, nil
		c.longestEntry, err = d.index(n)
		return err
	}
	entries := column.Get(c.stored)
	c.dictionary, c.longestEntry = heldDictionary{entries}, 0
	if err := c.plain(data).read(entries, n); err != nil {
		return err
	}
	for i := 1; i < len(entries.Offsets); i++ {
		c.longestEntry = max(c.longestEntry, int(entries.Offsets[i]-entries.Offsets[i-1]))
	}
	return nil
}

func levelWidth(highest int32) uint { return uint(bits.Len32(uint32(highest))) }

func (c *leafReader) beginPageV1(h *format.PageHeader, body []byte) error {
	page := &h.DataPageHeader.V
	data, err := c.pages.decompress(body, int(h.UncompressedPageSize))
	if err != nil {
		return err
	}
	if c.repetitions, data, err = levelsV1(data, page.RepetitionLevelEncoding, c.leaf.max.repetition, int(page.NumValues)); err != nil {
		return err
	}
	if c.definitions, data, err = levelsV1(data, page.DefinitionLevelEncoding, c.leaf.max.definition, int(page.NumValues)); err != nil {
		return err
	}
	return c.beginValues(page.Encoding, data, int(page.NumValues))
}

func levelsV1(data []byte, encoding format.Encoding, highest int32, count int) (_ runs, rest []byte, _ error) {
	switch {
	case highest == 0 || count == 0 && len(data) == 0:
		return constantRuns(count), data, nil
	case encoding != format.RLE:
		return runs{}, nil, fault.Invalidf("the obsolete Parquet encoding %s is not supported; write the file anew", encoding)
	default:
		return prefixedRuns(data, levelWidth(highest))
	}
}

func (c *leafReader) beginPageV2(h *format.PageHeader, body []byte) (err error) {
	page := &h.DataPageHeaderV2.V
	middle := int(page.RepetitionLevelsByteLength)
	end := middle + int(page.DefinitionLevelsByteLength)
	if middle < 0 || end < middle || end > len(body) || end > int(h.UncompressedPageSize) {
		return errShortPage
	}
	levels := func(data []byte, highest int32) runs {
		if highest == 0 {
			return constantRuns(int(page.NumValues))
		}
		return runs{data: data, width: levelWidth(highest)}
	}
	c.repetitions, c.definitions = levels(body[:middle], c.leaf.max.repetition), levels(body[middle:end], c.leaf.max.definition)
	data := body[end:]
	if page.IsCompressed.V || !page.IsCompressed.Valid {
		if data, err = c.pages.decompress(data, int(h.UncompressedPageSize)-end); err != nil {
			return err
		}
	}
	return c.beginValues(page.Encoding, data, int(page.NumValues))
}

func (c *leafReader) beginValues(encoding format.Encoding, data []byte, count int) error {
	if count < 0 || int64(count) > c.chunkLeft {
		return damaged("a page claims %d values, and its column has %d left", count, c.chunkLeft)
	}
	values, longest, err := c.decoder(encoding, data, count)
	c.values, c.pageLeft, c.chunkLeft = values, count, c.chunkLeft-int64(count)
	c.step = max(1, min(stepEntries, min(stepBytes, 32*stepBytes/c.pages.file.leaves)/max(1, longest)))
	return err
}

// readEntries reads the definition levels of the next entries, and appends the values of those that have one.
func (c *leafReader) readEntries(dst *column.Vector, definitions []int32) error {
	if err := c.definitions.read(definitions); err != nil {
		return err
	}
	present, highest := 0, c.leaf.max.definition
	for _, d := range definitions {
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
	return c.values.read(dst, present)
}
