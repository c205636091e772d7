package publish_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/column/columntest"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/view"
)

// reader is an engine that is not tarn, and knows the catalog.
type reader func(table, where string) ([]string, error)

// serve serves a lake's catalog until the test ends, and returns its URL.
func serve(t *testing.T, lake *table.Lake, address, token string) string {
	t.Helper()
	catalog, err := iceberg.NewCatalog(lake, iceberg.CatalogOptions{Token: token, Address: address})
	ok(t, err)
	return listen(t, address, catalog)
}

func listen(t *testing.T, address string, handler http.Handler) string {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	ok(t, err)
	server, done := &http.Server{Handler: handler}, make(chan error)
	go func() { done <- server.Serve(listener) }()
	t.Cleanup(func() {
		ok(t, server.Close())
		if err := <-done; !errors.Is(err, http.ErrServerClosed) {
			t.Error(err)
		}
	})
	return "http://" + listener.Addr().String()
}

// comparison sets a reader's answers against tarn's.
type comparison struct {
	*testing.T
	lake *table.Lake
	read reader
	// emptiesLists says that the reader takes a NULL list or map of structs for an empty one.
	emptiesLists bool
}

// compareAll runs every scenario for a reader. The space in the lake's path is part of the test.
func compareAll(t *testing.T, emptiesLists bool, connect func(*table.Lake) reader) {
	dir := t.TempDir() + "/the lake"
	lake := openLake(t, dir, engine.Options{NoMaintenance: true})
	read := connect(lake)
	for _, s := range []struct {
		name string
		run  func(comparison)
	}{
		{"uncompacted", comparison.uncompacted},
		{"stitched", comparison.stitched},
		{"partitioned without a key", comparison.keyless},
		{"every type", comparison.everyType},
		{"every type of partition", comparison.everyPartition},
		{"periods", comparison.periods},
		{"rows that move", comparison.moving},
		{"uuid and time", comparison.uuidAndTime},
		{"grown, altered, compacted and cleaned", comparison.evolved},
		{"defaults and conversions", comparison.converted},
		{"nested", comparison.nested},
		{"random nested", comparison.randomNested},
		{"view", comparison.view},
		{"odd names", comparison.oddNames},
		{"auto-publish", func(c comparison) { c.automatic(openLake(c.T, dir, engine.Options{})) }},
	} {
		t.Run(s.name, func(t *testing.T) { s.run(comparison{t, lake, read, emptiesLists}) })
	}
}

// check publishes a table, and compares all its rows and those of each filter.
func (c comparison) check(s subject, filters ...string) {
	c.Helper()
	p := s.publish()
	for _, where := range append([]string{""}, filters...) {
		what, want := fmt.Sprintf("commit %d where %q", p.Commit, where), s.rows(where)
		if where == "" && p.Rows != int64(len(want)) {
			c.Errorf("%s: the snapshot counts %d rows of %d", what, p.Rows, len(want))
		}
		if got, err := c.read(s.Name(), where); err != nil {
			c.Errorf("%s: %v", what, err)
		} else {
			same(c.T, what, got, want)
		}
	}
}

func (c comparison) uncompacted() {
	s := create(c.T, c.lake, "uncompacted", "id int64, n int64, title string", table.Spec{Key: []string{"id"}, Buckets: 2})
	c.check(s)
	s.write("id,n,title", series("#,#,the first title of #", 0, 12000, 1))
	s.write("id,n,title", series("#,-#,changed", 0, 13000, 7))
	s.write("_op,id", series("-D,#", 0, 12000, 5))
	s.write("id,n", series("#,", 3, 12000, 101))
	// An old row passes each of these where the new one does not.
	filters := []string{"n > 11000", "title = 'changed'", "id IN (0, 5, 7, 8, 35)", "n IS NULL OR title LIKE 'the first title of 7%'"}
	c.check(s, filters...)
	s.write("id,n,title", series("#,1#,a large write that stays as Parquet #", 6000, 16000, 1))
	for i := range 6 {
		s.write("id,n", series(fmt.Sprintf("#,%d", 11000+i), i, 14000, 350))
		s.write("_op,id", series("-D,#", i, 14000, 700))
		s.publish()
	}
	c.check(s, filters...)
}

func (c comparison) stitched() {
	s := create(c.T, c.lake, "stitched", "id int64, title string, views int64, seen int64, total int64", table.Spec{
		Key: []string{"id"}, Groups: []table.Group{{Name: "stats", Columns: []string{"views"}, OrderBy: "seen"}},
		Aggregates: map[string]string{"total": "sum"},
	})
	filters := []string{"views > 1500 AND title IS NOT NULL", "title IS NULL", "total = 3"}
	s.write("id,title,total", series("#,title #,1", 0, 2000, 1))
	s.write("id,views,seen", series("#,#,10", 1000, 3000, 1))
	c.check(s, filters...)
	s.compact()
	s.write("id,views,seen", series("#,-1,9", 0, 3000, 3)) // too late, where there are views
	s.write("id,total", series("#,2", 0, 3000, 4))
	s.publish()
	s.writeWith(table.WriterOptions{Groups: []string{"stats"}}, "_op,id,seen", series("-D,#,11", 0, 3000, 5))
	c.check(s, filters...)
}

func (c comparison) keyless() {
	s := create(c.T, c.lake, "events", "day date, region string, n int64, note string", table.Spec{PartitionBy: []string{"day", "region"}})
	const header = "day,region,n,note"
	filters := []string{"day = DATE '2024-03-01' AND n < 50", "region IS NULL", "region = ''", "day > DATE '2024-03-01'", "day IS NULL"}
	s.write(header, series("2024-03-01,eu,#,a note that makes this a large write", 0, 5000, 1))
	for range 2 {
		s.write(header, `2024-03-01,eu,1,twice`, `2024-03-01,,2,null`, `2024-03-02,"",3,empty`, `,a/b=c,4,`, `1969-12-31,é,5,early`)
		s.write("n", "6")
		c.check(s, filters...)
	}
	s.compact()
	s.write(header, "2024-03-02,us,7,later")
	s.publish()
	s.writeWith(table.WriterOptions{Overwrite: true, Where: "region = 'eu'"}, header, "2024-03-01,eu,8,alone")
	c.check(s, filters...)
}

const (
	typedColumns = "id int32, b bool, i int32, l int64, f float32, d float64, small decimal(5,2), medium decimal(18,6), " +
		"large decimal(38,10), s string, raw binary, day date, at timestamp, instant timestamptz, doc json"
	typedHeader = "id,b,i,l,f,d,small,medium,large,s,raw,day,at,instant,doc"
)

var typedRows = []string{
	`1,true,2147483647,9223372036854775807,1.5,0.1,999.99,999999999999.999999,9999999999999999999999999999.9999999999,` +
		strings.Repeat("ü", 70) + `,/wD/,9999-12-31,9999-12-31T23:59:59.999999,2024-03-01T10:00:00.000001Z,"{""a"":[1,2]}"`,
	`2,false,-2147483648,-9223372036854775808,-1.5,-1e300,-999.99,-0.000001,-9999999999999999999999999999.9999999999,` +
		`"",AA==,1900-01-01,1969-12-31T23:59:59.999999,1969-12-31T23:59:59.5Z,[]`,
	`3,,,,,,,,,,,,,,`,
	`4,false,0,0,0,-0,0,0,1.28,😀 text,"",1970-01-01,1970-01-01T00:00:00,1970-01-01T00:00:00Z,7`,
}

var typedFilters = []string{
	"b = true", "i < 0", "l >= 9223372036854775807", "f < 1", "d = 0.0", "small < 0.00", "medium = -0.000001", "large = 1.2800000000",
	"s = ''", "s > 'üü'", "raw IS NULL", "day < DATE '1970-01-01'", "at < TIMESTAMP '1970-01-01 00:00:00'",
	"instant > TIMESTAMP '2024-03-01 10:00:00+00:00'", "doc IS NOT NULL",
}

func (c comparison) everyType() {
	s := create(c.T, c.lake, "typed", typedColumns, byID)
	s.write(append([]string{typedHeader}, typedRows...)...)
	c.check(s, typedFilters...)
	s.write("id,f,d", "5,NaN,NaN", "6,Infinity,-Infinity")
	s.write(typedHeader, series("#,true,#,#,#,#,1.25,#,#,same,AQID,2024-03-01,2024-03-01T10:00:00,2024-03-01T10:00:00Z,{}", 10, 500, 1))
	s.compact()
	s.write("id,s", "2,changed")
	c.check(s, "f < 1", "d < 11", "large = 12.0000000000", "s = 'same' AND small = 1.25")
}

func (c comparison) everyPartition() {
	s := create(c.T, c.lake, "partitions", typedColumns, table.Spec{PartitionBy: strings.Split(typedHeader, ",")[1:]})
	s.write(append([]string{typedHeader}, typedRows...)...)
	c.check(s, typedFilters...)
}

func (c comparison) uuidAndTime() {
	const low, high = "0190a6f3-7c1e-7abc-8def-0123456789ab", "f190a6f3-7c1e-7abc-0def-0123456789ab"
	for name, spec := range map[string]table.Spec{"clocks": byID, "clock_partitions": {PartitionBy: []string{"id", "clock"}}} {
		s := create(c.T, c.lake, name, "id uuid, clock time, n int32", spec)
		s.write("id,clock,n", low+",00:00,1", high+",23:59:59.999999,2", "00000000-0000-0000-0000-000000000000,,3")
		filters := []string{"id = UUID '" + low + "'", "id = UUID '" + high + "'", "clock > TIME '12:00:00'", "clock IS NULL"}
		c.check(s, filters...)
		s.compact()
		s.write("id,n", "0190a6f3-7c1e-7abc-0000-000000000000,4", low+",5") // in the other order, if their halves have signs
		c.check(s, filters[0], "id = UUID '0190a6f3-7c1e-7abc-0000-000000000000'")
	}
}

func (c comparison) evolved() {
	s := create(c.T, c.lake, "evolved", "shard int32, id int32, a int32, b string, f float32, price decimal(7,2), cost decimal(19,1), old string",
		table.Spec{Key: []string{"shard", "id"}, PartitionBy: []string{"shard"}})
	s.write("shard,id,a,b,f,price,cost,old", series("1,#,#,b#,#.5,#.25,#,old", 0, 900, 1), series("2,#,-#,b#,0.1,-1,-#,old", 0, 900, 1))
	c.check(s)
	ok(c.T, s.Grow(c.Context()))
	s.write("shard,id,a", series("1,#,5", 0, 1000, 9))
	c.check(s, "a = 5")

	widen := func(definitions ...string) {
		for _, wider := range definitions {
			s.alter(table.WidenColumn(s.field(wider)))
		}
	}
	s.alter(table.RenameColumn("a", "n"), table.RenameColumn("shard", "part"), table.DropColumn("old"), table.AddColumn(s.field("old int64"), ""))
	widen("part int64", "id int64", "n int64", "price decimal(18,2)", "cost decimal(38,1)")
	if rows := added(c.T, s.publish()); rows != [2]int{} {
		c.Errorf("changing the schema added %v rows and position deletes", rows)
	}
	c.check(s, "n > 800", "n > 4000000000", "price < 0.00", "cost > 890.0", "old IS NULL AND part = 2", "old = 1", "id = 18")

	// Trino goes wrong on the old files after each of these.
	widen("f float64")
	c.check(s, "f > 890.0")
	widen("price decimal(30,2)")
	c.check(s, "price < 0.00")
	s.alter(table.RenameColumn("b", "a"), table.RenameColumn("n", "b"))
	filters := []string{"b > 800", "a = 'b17'", "f > 890.0", "price < 0.00", "old = 1", "b > 4000000000"}
	c.check(s, filters[:2]...)
	s.write("part,id,b,old,price", series("2,#,5000000000,1,12345678901234567890.12", 0, 900, 6), "5000000000,5000000000,1,1,1")
	s.write("_op,part,id", series("-D,1,#", 0, 900, 4))
	c.check(s, filters...)

	// Until the next publish, the snapshot is made of files that the table itself has finished with.
	published := s.rows("")
	s.write("_op,part,id", series("-D,2,#", 0, 900, 2))
	s.compact()
	s.clean()
	got, err := c.read(s.Name(), "")
	ok(c.T, err)
	same(c.T, "after cleaning", got, published)
	s.publish()
	s.clean()
	c.check(s, filters...)
}

// nestedRow returns a line of CSV with an id and some values.
func nestedRow(id string, values ...string) string {
	for _, value := range values {
		if id += ","; value != "" {
			id += `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
		}
	}
	return id
}

func (c comparison) nested() {
	s := create(c.T, c.lake, "nested", "id int64, tags list<string>, who struct<name string, age int32, geo struct<lat float32>>, "+
		"items list<struct<sku string, qty int32>>, n map<string,int64>", byID)
	const header = "id,tags,who,items,n"
	s.write(header, series(nestedRow("#", `["a","t#"]`, `{"name":"n#","age":#,"geo":{"lat":#.5}}`, `[{"sku":"s","qty":#},{}]`, `{"k":#}`), 10, 9000, 1))
	s.write(header, nestedRow("1", "", "", "[]", ""), nestedRow("2", "[]", "{}", "[null]", "{}"), nestedRow("11", "[null]", `{"geo":{}}`, "[{}]", `{"k":null}`))
	c.check(s, "who.age > 8990", "who.geo.lat < 13", "who.name IS NULL")
	s.compact()
	s.alter(table.AddColumn(s.field("who.born date"), ""), table.RenameColumn("who.age", "years"), table.RenameColumn("items.qty", "count"),
		table.DropColumn("items.sku"), table.WidenColumn(s.field("who.years int64")), table.WidenColumn(s.field("items.count int64")))
	c.check(s, "who.years > 8990", "who.born IS NULL AND id < 20")
	s.alter(table.DropColumn("who.name"), table.AddColumn(s.field("who.name int64"), ""))
	s.write("id,who", nestedRow("12", `{"name":7}`))
	c.check(s, "who.name = 7")
	s.alter(table.AddColumn(s.field("who.geo.lon float64"), ""), table.DropColumn("who.geo.lat"))
	c.check(s)
	s.write("id,tags,items", nestedRow("13", "["+strings.Repeat(`"longer",null,"than a page",`, 5000)+`""]`, `[{"count":5000000000}]`))
	s.alter(table.RenameColumn("who.name", "x"), table.RenameColumn("who.years", "name"), table.RenameColumn("who.x", "years"))
	c.check(s, "who.name > 8990", "who.years = 7")
}

func (c comparison) randomNested() {
	const rows = 1500
	r, columns, header := rand.New(rand.NewPCG(5, 6)), "id int64", "id"
	var vectors []*column.Vector
	for len(vectors) < 25 {
		if t := columntest.Nested(r, 3); !c.emptiesLists || !strings.Contains(t.String(), "list<struct") && !strings.Contains(t.String(), ",struct") {
			name := fmt.Sprint("c", len(vectors))
			vectors, columns, header = append(vectors, columntest.Vector(r, t, rows)), columns+", "+name+" "+t.String(), header+","+name
		}
	}
	lines := []string{header}
	for row := range rows {
		var values []string
		for _, v := range vectors {
			values = append(values, string(text.AppendJSON(nil, v, row)))
		}
		lines = append(lines, nestedRow(fmt.Sprint(row), values...))
	}
	s := create(c.T, c.lake, "random", columns, byID)
	s.write(lines...)
	c.check(s)
}

func (c comparison) converted() {
	keyed := create(c.T, c.lake, "converted", "id int64, p string, n string, m int64 default 1", byID)
	keyless := create(c.T, c.lake, "repartitioned", "id int64, p string, n string, m int64 default 1", table.Spec{PartitionBy: []string{"p"}})
	for _, s := range []subject{keyed, keyless} {
		s.write("id,p,n", series("#,9,#", 0, 6000, 1), "6000,10,")
		s.compact()
		c.check(s, "m = 1")
		s.alter(table.AddColumn(s.field("level int32 default 7"), ""))
		s.write("id,p,level", "7000,9,", "7001,9,8")
		c.check(s, "level = 7", "level IS NULL", "level > 7")
		s.alter(table.AddColumn(s.field("tag string default 'x'"), ""))
		c.check(s, "tag = 'x'")
		s.alter(table.ConvertColumn(s.field("n int32")), table.ConvertColumn(s.field("p int64")), table.ConvertColumn(s.field("m string")))
		s.write("id,p,n", "7002,10,-1")
		c.check(s, "n > 5990", "n < 9", "p > 9", "m = '1' AND level = 7")
	}
}

func (c comparison) view() {
	s := create(c.T, c.lake, "sales", "id int64, region string, amount int64", byID)
	s.write("id,region,amount", "1,eu,5", "2,eu,6", "3,,7", "4,us,8")
	v, err := view.Create(c.Context(), c.lake, "totals", view.Spec{From: "sales", GroupBy: []string{"region"}, Select: "count(*) as n, avg(amount) as mean"})
	ok(c.T, err)
	totals := subject{v, c.T}
	totals.compact()
	c.check(totals)
	s.write("id,region", "4,")
	_, err = view.Refresh(c.Context(), v)
	ok(c.T, err)
	c.check(totals, "region IS NULL")
}

func (c comparison) oddNames() {
	s := create(c.T, c.lake, "Odd Names/2024", `"Order ID" int64, "día-1" string, "a.b" int64, x int64, "X" int64`,
		table.Spec{Key: []string{"Order ID", "día-1"}, PartitionBy: []string{"día-1"}})
	s.write("Order ID,día-1,a.b,x,X", "1,p,2,3,4", "2,p,5,6,7")
	s.compact()
	s.alter(table.RenameColumn("X", "y")) // the base file still has both
	s.write("Order ID,día-1,a.b,x,y", "1,q,2,3,4")
	s.publish()
	ok(c.T, s.Compact(c.Context(), table.CompactOptions{Where: `"día-1" = 'q'`}))
	c.check(s, `"Order ID" = 1`, "y = 7")
}

// automatic only writes, to a lake that is maintained, and waits for the reader to see it.
func (c comparison) automatic(maintained *table.Lake) {
	s := create(c.T, maintained, "fresh", "id int64, n int64", table.Spec{Key: []string{"id"}, Settings: map[string]string{"auto-publish": "true"}})
	for _, row := range []string{"1,1", "1,2"} {
		s.write("id,n", row)
		for want, deadline := s.rows(""), time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
			got, err := c.read(s.Name(), "")
			if err == nil && len(got) == 1 && got[0] == want[0] {
				break
			}
			if time.Now().After(deadline) {
				c.Fatalf("the reader still has %v (%v), and should have %v", got, err, want)
			}
		}
	}
}
