package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

var badMessages = []struct{ value, says string }{
	{`{"id":"x"}`, `column "id"`},
	{`{"id":null}`, `column "id"`},
	{`{"id":7,"other":1}`, `no column "other"`},
	{`{"id":7}{"id":8}`, "the end of the line"},
	{`{"id":7} x}`, "the end of the line"},
	{"{\"id\":7}\n{\"id\":8}", "'{'"},
	{`{"id":{}`, "cut off"},
	{`{"id":"}`, "cut off"},
	{`{"id":`, "cut off"},
	{`[{"id":7}]`, "not a JSON object"},
	{`null`, "not a JSON object"},
	{"", "empty"},
	{"{\"id\":\"\xff\"}", "not UTF-8"},
	{"\x1f\x8b\x08\x00", "not UTF-8"},
	{"\x00\x00\x00\x00\x01\x02", "--registry"},
}

func TestABadMessageStopsTheStreamAtItself(t *testing.T) {
	f := newFixture(t, "id int64", keyedBy("id"))
	var want []string
	for i, bad := range badMessages {
		o := kafka.Options{Stream: fmt.Sprint(i), StartAtEnd: true}
		f.must(f.once(o))
		f.send(1, ids(100 + i)[0], bad.value, `{"id":0}`)
		want = append(want, ids(100+i)...)
		f.fails(f.once(o), table.ErrInvalid, fmt.Sprintf("%s partition 1 offset %d", f.url, 3*i+1), bad.says)
		f.must(f.has("t", want...))
	}
}

func TestBadMessagesAreRejectedOnce(t *testing.T) {
	f := newFixture(t, "id int64", keyedBy("id"))
	var rows, rejects []string
	for i, bad := range badMessages {
		f.send(2, bad.value, fmt.Sprintf("{\n  \"id\": %d\n}\n", 100+i))
		rows, rejects = append(rows, ids(100+i)...), append(rejects, fmt.Sprintf(`{"source":"%s partition 2","line":%d}`, f.url, 2*i))
	}
	limited := rejecting
	limited.Loader.MaxRejects = new(int64(2))
	f.fails(f.once(limited), table.ErrInvalid, "offset 4", "--max-rejects 2")
	f.catchUp(rejecting, rows...)
	f.catchUp(rejecting, rows...)
	f.must(f.has("bad source line", rejects...))
	if all := strings.Join(f.rows("bad record"), "\n"); !strings.Contains(all, `{"record":"[{\"id\":7}]"}`) {
		t.Errorf("the records are\n%s", all)
	}
}

func TestGoodAndBadMessagesOfManyChunks(t *testing.T) {
	f := newFixture(t, "id int64, o int64, text string", table.Spec{})
	var values, rows, rejects []string
	for i := range 6000 {
		value := fmt.Sprintf(`{"id":%d,"text":%q}`, i, strings.Repeat("x", i*i%997))
		if i%1500 == 7 {
			value = fmt.Sprintf(`{"id":%d,"text":%q}`, i, strings.Repeat("x", 700_000))
		}
		if i%3 == 0 {
			value, rejects = []string{value + value, value[:len(value)-2] + "}", value[1:]}[i/3%3], append(rejects, fmt.Sprintf(`{"line":%d}`, i))
		} else {
			rows = append(rows, fmt.Sprintf(`{"id":%d,"o":%[1]d}`, i))
		}
		values = append(values, value)
	}
	f.send(0, values...)
	o := rejecting
	o.Columns.Offset, o.Input.Evolve = "o", true
	f.must(f.once(o))
	f.must(f.has("t id o", rows...))
	f.must(f.has("bad line", rejects...))
}

func TestTombstonesDeleteByKey(t *testing.T) {
	f := newFixture(t, "id int64, n int32", keyedBy("id"))
	for id := range 6 {
		f.produce(keyed("", fmt.Sprintf(`{"id":%d,"n":1}`, id)))
	}
	f.produce(tombstone("1"), tombstone(`"2"`), tombstone(`{"id":3,"shard":"a"}`), tombstone(`{"schema":{"type":"struct","fields":[]},"payload":{"id":4}}`),
		tombstone("5"), keyed("5", `{"id":5}`))
	f.catchUp(defaults, `{"id":0,"n":1}`, `{"id":5,"n":null}`)
	f.produce(tombstone("zero"), &kgo.Record{}, tombstone(`{"di":0}`), tombstone("\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.catchUp(rejecting, `{"id":0,"n":1}`, `{"id":5,"n":null}`)
	f.must(f.has("bad line", `{"line":12}`, `{"line":13}`, `{"line":14}`, `{"line":15}`))
}

func TestATombstoneIsBadForATableWithoutAKey(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.produce(tombstone("1"))
	f.fails(f.once(defaults), table.ErrInvalid, "offset 0: a tombstone deletes by key")
}

func TestKeyPartitionOffsetAndTimeFillColumns(t *testing.T) {
	f := newFixture(t, "k string, o int64", table.Spec{Key: []string{"k"}, OrderBy: "o"})
	all := []*kgo.Record{keyed("007", `{"n":1}`), keyed(`{"a": 1}`, `{}`), keyed("gone", `{"n":3}`), tombstone("gone"), keyed("x", `{"o":9}`)}
	for _, r := range all {
		r.Partition, r.Timestamp = 2, time.Date(2099, 3, 1, 10, 0, 0, 5e6, time.UTC)
	}
	f.produce(all...)
	o := rejecting
	o.Input.Evolve, o.Columns = true, format.MessageColumns{Key: "k", Partition: "p", Offset: "o", Time: "at"}
	f.catchUp(o, `{"k":"007","o":0,"p":2,"at":"2099-03-01T10:00:00.005Z","n":1}`, `{"k":"{\"a\":1}","o":1,"p":2,"at":"2099-03-01T10:00:00.005Z","n":null}`)
	f.hasColumns("k string, o int64, p int32, at timestamptz, n int64")
	f.must(f.has("bad line error", `{"line":4,"error":"column \"o\": the row has this field, and a flag fills it too"}`))
}

func TestAColumnThatCannotEvolveStopsTheStreamAndSaysHowToGoOn(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.send(0, ids(1<<62+1)...)
	f.must(f.once(defaults))
	f.send(0, `{"id":1e300}`, `{"id":2}`)
	o := rejecting
	o.Input.Evolve = true
	f.fails(f.once(o), nil, f.url, "does not fit the type float64", "without --evolve")
	f.catchUp(rejecting, ids(1<<62+1, 2)...)
}

func boundTo(group string) table.LoaderOptions {
	return table.LoaderOptions{WriterOptions: table.WriterOptions{Groups: []string{group}}}
}

func TestTwoTopicsStitchOneRow(t *testing.T) {
	f := newFixture(t, "id int64, name string, views int64", table.Spec{Key: []string{"id"}, Groups: []table.Group{{Name: "stats", Columns: []string{"views"}}}})
	f.must(f.cluster.CreateTopic("stats", 1, nil))
	f.send(0, `{"id":1,"name":"a"}`, `{"id":2,"name":"b"}`)
	for _, r := range []*kgo.Record{keyed("1", `{"id":1,"views":5,"extra":0,"op":"U"}`), keyed("2", `{"id":2,"views":6,"op":"I"}`), tombstone("2")} {
		r.Topic = "stats"
		f.produce(r)
	}
	f.must(f.once(kafka.Options{Loader: boundTo("default")}))
	f.url = strings.TrimSuffix(f.url, topic) + "stats"
	f.catchUp(kafka.Options{Claim: true, Loader: boundTo("stats"), Input: format.Options{IgnoreUnknown: true, OpColumn: "op"}},
		`{"id":1,"name":"a","views":5}`, `{"id":2,"name":"b","views":null}`)
}

func TestNoCommitFallsBetweenARetractionAndItsUpdate(t *testing.T) {
	f := newFixture(t, "id int64, a int32, b int32", keyedBy("id"))
	o := kafka.Options{Loader: table.LoaderOptions{EveryRows: 1}}
	f.send(0, `{"id":1,"a":1,"b":1}`, `{"id":1,"_op":"-U"}`, `{"id":1,"a":2,"_op":"+U"}`, `{"id":1,"_op":"-U"}`)
	f.send(1, `{"id":2}`)
	f.catchUp(o, `{"id":1,"a":2,"b":1}`, `{"id":2,"a":null,"b":null}`)
	f.must(f.hasSaid("the -U at offset 3 of partition 0 waits"))
	f.send(0, `{"id":1,"a":3,"_op":"+U"}`)
	f.catchUp(o, `{"id":1,"a":3,"b":1}`, `{"id":2,"a":null,"b":null}`)
}

func debezium(op, before, after string, pos int) string {
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"mysql","db":"shop","table":"t","file":"log.000001","pos":%d}}`, op, before, after, pos)
}

func TestDebezium(t *testing.T) {
	f := newFixture(t, "id int64", keyedBy("id"))
	o := kafka.Options{Input: format.Options{Evolve: true, PositionColumn: "pos"}, Columns: format.MessageColumns{Offset: "o"}}
	f.send(0, debezium("c", "null", `{"id":1,"n":1}`, 10), debezium("c", "null", `{"id":2,"n":2}`, 20), debezium("u", `{"id":2}`, `{"id":3,"n":3}`, 30))
	f.must(f.once(o))
	o.Input.PositionColumn = ""
	f.produce(tombstone(`{"id":1}`)) // a run that has only this must know the format
	f.must(f.once(o))
	f.must(f.has("t id n o", `{"id":1,"n":1,"o":0}`, `{"id":3,"n":3,"o":2}`))

	o.Loader.Rejects = "bad"
	f.send(0, `{"op":`, debezium("c", "null", `{"id":null}`, 40), debezium("d", `{"id":1}`, "null", 50), debezium("t", "null", "null", 60), debezium("c", "null", `{"id":4}`, 70))
	f.fails(f.once(o), table.ErrInvalid, "partition 0 offset 7", "--apply-truncate")
	f.must(f.has("t id", ids(3)...))
	o.Input.ApplyTruncate = true
	f.must(f.once(o))
	f.must(f.has("t id", ids(4)...))
	f.must(f.hasSaid("--apply-truncate is exact only with one partition"))
	f.must(f.has("bad line", `{"line":4}`, `{"line":5}`))
}

func TestAStrayMessageDoesNotSettleTheFormat(t *testing.T) {
	f := newFixture(t, "id int64", keyedBy("id"))
	f.send(0, `{"hello":1}`)
	f.catchUp(rejecting)
	f.send(0, `{"hello":2}`, debezium("c", "null", `{"id":1}`, 10))
	f.catchUp(rejecting, ids(1)...)
	f.must(f.has("bad line", `{"line":0}`, `{"line":1}`))
}

func TestCanalAndMaxwell(t *testing.T) {
	for name, messages := range map[string][]string{
		"canal": {
			`{"database":"d","table":"t","isDdl":false,"type":"INSERT","data":[{"id":"1"},{"id":"2"}]}`,
			`{"database":"d","table":"t","isDdl":false,"type":"INSERT","data":[{"id":"3"},{"id":null}]}`,
			`{"database":"d","table":"t","isDdl":false,"type":"DELETE","data":[{"id":"1"}]}`,
		},
		"maxwell": {
			`{"database":"d","table":"t","type":"insert","data":{"id":1}}`,
			`{"database":"d","table":"t","type":"insert","data":{"id":"x"}}`,
			`{"database":"d","table":"t","type":"update","data":{"id":2},"old":{"id":1}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "id int64", keyedBy("id"))
			f.send(0, messages...)
			f.produce(tombstone("2"))
			f.catchUp(rejecting, ids(2)...)
			f.must(f.has("bad line", `{"line":1}`))
		})
	}
}
