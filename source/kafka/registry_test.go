package kafka_test

import (
	"encoding/binary"
	"math/big"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

type object = map[string]any

func (f *fixture) newRegistry(options ...srfake.Option) *srfake.Registry {
	r := srfake.New(options...)
	f.Cleanup(r.Close)
	return r
}

func header(id int) string { return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) }

// avroOf registers a schema, and returns what frames its values.
func (f *fixture) avroOf(r *srfake.Registry, text string) func(value any) string {
	id, _, err := r.RegisterSchema("s", sr.Schema{Schema: text})
	f.must(err)
	schema := avro.MustParse(text)
	return func(value any) string {
		payload, err := schema.Encode(value)
		f.must(err)
		return header(id) + string(payload)
	}
}

func record(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }

func TestEachMessageIsReadByItsOwnSchemaAndEvolvesTheTable(t *testing.T) {
	f := newFixture(t, "id int32", keyedBy("id"))
	r := f.newRegistry()
	key := f.avroOf(r, record(`{"name":"id","type":"int"}`))
	first := f.avroOf(r, record(`{"name":"id","type":"int"},{"name":"code","type":"string"},{"name":"x","type":["null","float"]}`))
	second := f.avroOf(r, record(`{"name":"size","type":"long","default":7},{"name":"id","type":"long"},{"name":"tags","type":{"type":"array","items":"string"}}`))
	jsonID, _, err := r.RegisterSchema("j", sr.Schema{Schema: `{"type":"object"}`, Type: sr.TypeJSON})
	f.must(err)
	o := kafka.Options{Registry: r.URL(), Input: format.Options{Evolve: true}}

	f.send(0, first(object{"id": 1, "code": "2024-03-01", "x": nil}), first(object{"id": 2, "code": "12", "x": nil}))
	f.must(f.once(o))
	f.hasColumns("id int32, code string, x float32")
	f.send(0, second(object{"id": 1 << 40, "size": 1, "tags": []string{"a"}}), first(object{"id": 3, "code": "", "x": float32(0.1)}), `{"id":4}`, header(jsonID)+`{"id":5}`)
	f.produce(tombstone(key(object{"id": 2})), tombstone(f.avroOf(r, `"long"`)(4)))
	f.catchUp(o, `{"id":1,"code":"2024-03-01","x":null,"size":7,"tags":null}`, `{"id":3,"code":"","x":0.1,"size":7,"tags":null}`,
		`{"id":5,"code":null,"x":null,"size":7,"tags":null}`, `{"id":1099511627776,"code":null,"x":null,"size":1,"tags":["a"]}`)
	f.hasColumns("id int64, code string, x float32, size int64, tags json")
}

const debeziumRow = `{"type":"record","name":"Value","connect.name":"shop.t.Value","fields":[
	{"name":"id","type":"int"},
	{"name":"price","type":["null",{"type":"bytes","logicalType":"decimal","precision":10,"scale":2,"connect.name":"org.apache.kafka.connect.data.Decimal"}]},
	{"name":"at","type":["null",{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}]},
	{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
	{"name":"doc","type":{"type":"string","connect.name":"io.debezium.data.Json"}},
	{"name":"ratio","type":{"type":"record","name":"VariableScaleDecimal","connect.name":"io.debezium.data.VariableScaleDecimal",
		"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}}]}`

func debeziumValue(id int, doc string) object {
	return object{"id": id, "price": big.NewRat(-1234, 100), "at": 1709287200000001, "day": 19783, "doc": doc, "ratio": object{"scale": 1, "value": []byte{15}}}
}

const (
	debeziumColumns = "id int32, price decimal(10,2), at timestamp, day date, doc json, ratio string"
	debeziumResult  = `{"id":1,"price":-12.34,"at":"2024-03-01T10:00:00.000001","day":"2024-03-01","doc":{"a":1},"ratio":"1.5"}`
)

func TestDebeziumsEnvelopeInAvro(t *testing.T) {
	f := newFixture(t, "id int32", keyedBy("id"))
	r := f.newRegistry()
	envelope := f.avroOf(r, record(`{"name":"before","type":["null",`+debeziumRow+`]},{"name":"after","type":["null","Value"]},{"name":"op","type":"string"},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"connector","type":"string"},{"name":"table","type":"string"}]}}`))
	change := func(op string, before, after any) string {
		return envelope(object{"op": op, "before": before, "after": after, "source": object{"connector": "postgresql", "table": "t"}})
	}
	f.send(0, change("r", nil, debeziumValue(1, `{"a":1}`)), change("c", nil, debeziumValue(2, "2")), change("d", debeziumValue(2, "2"), nil),
		change("u", nil, debeziumValue(1, "__debezium_unavailable_value")))
	f.produce(tombstone("1"))
	f.catchUp(kafka.Options{Registry: r.URL(), Input: format.Options{Evolve: true}}, debeziumResult)
	f.hasColumns(debeziumColumns)
}

func TestDebeziumsTypesInAPlainRow(t *testing.T) {
	f := newFixture(t, "id int32", keyedBy("id"))
	r := f.newRegistry()
	row := f.avroOf(r, debeziumRow)
	f.produce(keyed("1", row(debeziumValue(1, "{\n\"a\":1}"))), keyed("2", row(debeziumValue(2, "2"))), tombstone("2"))
	f.catchUp(kafka.Options{Registry: r.URL(), Input: format.Options{Evolve: true}}, debeziumResult)
	f.hasColumns(debeziumColumns)
}

func TestARegistryThatIsDownRejectsNothing(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	r := f.newRegistry(srfake.WithAuth("Basic YW5uOnMzY3JldA==")) // ann:s3cret
	row := f.avroOf(r, record(`{"name":"id","type":"long"}`))
	var status atomic.Int32
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		code := int(status.Load())
		if code != 0 {
			w.WriteHeader(code)
		}
		return code != 0
	})
	f.send(0, row(object{"id": 1}), header(99)+"\x02", row(object{"id": 2})+"\x00", row(object{"id": 3}))
	o := rejecting
	as := func(user string) { o.Registry = strings.Replace(r.URL(), "//", "//"+user+"@", 1) }

	as("ann:wrong")
	f.fails(f.once(o), nil, "the registry "+r.URL()+": 40")
	as("ann")
	o.RegistryPasswordFile = f.file([]byte("s3cret\n"))
	status.Store(http.StatusNotFound)
	f.fails(f.once(o), nil, "404")
	status.Store(http.StatusServiceUnavailable)
	stopped := f.start(o)
	f.eventually(func() error { return f.hasSaid("503") })
	stopped.stop()
	f.must(stopped.wait())
	f.must(f.has("bad"))

	f.said = nil
	f.start(o)
	f.eventually(func() error { return f.hasSaid("503") })
	status.Store(0)
	f.comesToHave(ids(1, 3)...)
	f.must(f.has("bad line error", `{"line":1,"error":"the registry has no schema 99"}`, `{"line":2,"error":"it cannot be read by its schema, 1: 1 bytes are left over"}`))
}
