package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
)

var (
	peerScanEvents = metric{"scan_s", "scan", inSeconds}
	peerScanField  = metric{"scan_field_s", "scan of a field", inSeconds}
)

// nestedSuite has half as many events as there are videos, and commits of the same kind. PyArrow writes the clean file
// itself, from the rows of the first load.
func nestedSuite(s *session) {
	rows := s.rows / 2
	each := rows / 200
	fresh := each / 5
	c := newDataset(rows + bigCommits*fresh)
	var load, commits []arrow.RecordBatch
	for places := range spans(rows, 100_000) {
		load = append(load, c.events(places))
	}
	for i := range bigCommits {
		commits = append(commits, c.events(append(c.draw(each-fresh, rows), span(rows+i*fresh, rows+(i+1)*fresh)...)))
	}
	var peer peerResult
	if _, installed := s.python("duckdb"); installed {
		peer = s.runPeer("duckdb", "arrownested", writeArrow(s.folder(), load))
		expect("PyArrow's count", peer.Figures["rows"], float64(rows))
	}
	floor := func(m metric) baseline { return baseline{"PyArrow on clean Parquet", peer.get(m)} }

	t, want := s.create(table.Spec{Schema: load[0].Schema(), Key: []string{"id"}, ExactTypes: true}), c.totals()
	s.time("load", func() { t.fill(slices.Values(load), rows) })
	t.stopCompaction()
	t.commitToLogs(commits)
	expect("the items' total", t.quantities(), want.Views)
	all, field := table.Query{}, table.Query{Columns: []string{"views", "who.geo.country"}}
	s.compare("bytes read for a number and a field", t.bytesRead(field, want), baseline{"whole events", t.bytesRead(all, want)}, atMost(0.2))
	s.compare("scan of nested events, uncompacted", t.scan("scan", all, want), floor(peerScanEvents), atMost(1.25))
	s.compare("scan of a number and a field, uncompacted", t.scan("scan-field", field, want), floor(peerScanField), atMost(1.25))
	s.time("compact", t.compact)
	s.compare("scan of nested events, compacted", t.scan("scan-compacted", all, want), floor(peerScanEvents), atMost(1.25))
	expect("the items' total", t.quantities(), want.Views)
}

// quantities sums the field qty of all items.
func (t *benchTable) quantities() (total int64) {
	for batch, err := range t.Scan(t.s.ctx, table.Query{Columns: []string{"items"}}) {
		check(err)
		items := batch.Column(0).(*array.List).ListValues().(*array.Struct)
		for _, qty := range items.Field(0).(*array.Int64).Int64Values() {
			total += qty
		}
	}
	return total
}

// events returns new events for some places, and records them as written. An event's views are the sum of its items' qty.
func (c *dataset) events(places []int) arrow.RecordBatch {
	n := len(places)
	fractions := func(n int, most int64) arrow.Array {
		return numbers(n, func(int) float64 { return float64(c.random.Int64N(100*most)) / 100 })
	}
	geo := frame{}.with("country", c.labels(n, "country-", 200)).with("lat", fractions(n, 90)).with("lon", fractions(n, 180))
	who := frame{}.with("id", numbers(n, func(int) int64 { return c.random.Int64N(500_000) })).with("name", c.letters(n, 12)).
		with("geo", c.someNull(geo.asStruct()))
	tags := c.lists(n, 5, func(n int) arrow.Array { return c.labels(n, "tag-", 1000) })
	items := c.lists(n, 4, func(n int) arrow.Array {
		return frame{}.with("qty", c.counts(n)).with("sku", c.labels(n, "sku-", 50_000)).with("price", fractions(n, 500)).asStruct()
	})
	entries := c.lists(n, 4, func(n int) arrow.Array {
		names := []string{"source", "medium", "campaign", "device", "browser"} // neighbours differ, so no map has one twice
		keys := texts(n, func(dst []byte, row int) []byte { return append(dst, names[row%len(names)]...) })
		return frame{}.with("key", keys).with("value", c.labels(n, "value-", 100)).asStruct()
	}).Data()
	properties := array.NewData(arrow.MapOf(arrow.BinaryTypes.String, arrow.BinaryTypes.String), n, entries.Buffers(), entries.Children(), 0, 0)
	quantities := items.ListValues().(*array.Struct).Field(0).(*array.Int64).Int64Values()
	views := numbers(n, func(row int) (total int64) {
		for _, qty := range quantities[items.Offsets()[row]:items.Offsets()[row+1]] {
			total += qty
		}
		return total
	})
	batch := frame{}.with("id", c.idColumn(places)).with("views", views).with("kind", c.labels(n, "kind-", 12)).with("who", who.asStruct()).
		with("tags", c.someNull(tags)).with("items", items).with("properties", array.MakeFromData(properties)).batch()
	c.record(places, batch)
	return batch
}

func (f frame) asStruct() arrow.Array { return must(array.NewStructArray(f.columns, f.names)) }

// lists returns n lists of up to so many elements.
func (c *dataset) lists(n int, longest int32, elements func(n int) arrow.Array) *array.List {
	offsets := make([]int32, n+1)
	for i := range n {
		offsets[i+1] = offsets[i] + c.random.Int32N(longest+1)
	}
	values, buffers := elements(int(offsets[n])), []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets))}
	return array.NewListData(array.NewData(arrow.ListOf(values.DataType()), n, buffers, []arrow.ArrayData{values.Data()}, 0, 0))
}

// someNull makes a tenth of a struct's rows NULL, or half of a list's that are empty.
func (c *dataset) someNull(column arrow.Array) arrow.Array {
	valid := make([]byte, bitutil.BytesForBits(int64(column.Len())))
	for row := range column.Len() {
		null := c.random.IntN(10) == 0
		if list, ok := column.(*array.List); ok {
			null = list.Offsets()[row] == list.Offsets()[row+1] && c.random.IntN(2) == 0
		}
		bitutil.SetBitTo(valid, row, !null)
	}
	return masked(column, valid)
}

// writeArrow writes batches as an Arrow stream in a folder, and returns its path.
func writeArrow(dir string, batches []arrow.RecordBatch) string {
	file := must(os.Create(filepath.Join(dir, "events.arrows")))
	defer file.Close()
	w := ipc.NewWriter(file, ipc.WithSchema(batches[0].Schema()))
	for _, batch := range batches {
		check(w.Write(batch))
	}
	check(errors.Join(w.Close(), file.Sync()))
	return file.Name()
}
