package kafka_test

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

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

func TestPromotedValuesStayWhatTheyAre(t *testing.T) {
	f := newFixture(t, "id int32, raw binary, text string, x float64", keyedBy("id"))
	r := f.newRegistry()
	first := f.avroOf(r, record(`{"name":"id","type":"int"},{"name":"raw","type":"string"},{"name":"text","type":"bytes"},{"name":"x","type":"float"},{"name":"n","type":"null"}`))
	second := f.avroOf(r, record(`{"name":"id","type":"int"},{"name":"n","type":["null","int"]},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2},"default":"\u0001\u00ff"},
		{"name":"day","type":{"type":"int","logicalType":"date"},"default":3}`))
	o := rejecting
	o.Registry, o.Input.Evolve = r.URL(), true
	for _, text := range []string{"é", "\xff"} {
		f.send(0, first(object{"id": 1, "raw": "abcd", "text": []byte(text), "x": float32(0.1), "n": nil}))
	}
	f.catchUp(o, `{"id":1,"raw":"YWJjZA==","text":"é","x":0.10000000149011612}`)
	f.must(f.has("bad line", `{"line":1}`))
	f.send(0, second(object{"id": 2, "n": 3, "price": big.NewRat(1, 1), "day": 0}))
	f.must(f.once(o))
	f.must(f.has("t n price day", `{"n":null,"price":5.11,"day":"1970-01-04"}`, `{"n":3,"price":1.00,"day":"1970-01-01"}`))
}

func TestAKeyWithASchemaFillsAColumn(t *testing.T) {
	f := newFixture(t, "id int64, raw binary", table.Spec{})
	r := f.newRegistry()
	key := f.avroOf(r, record(`{"name":"id","type":"long"}`))(object{"id": 7})
	f.produce(keyed(key, "{}"))
	for _, column := range []string{"id", "raw"} {
		f.must(f.once(kafka.Options{Registry: r.URL(), Stream: column, Columns: format.MessageColumns{Key: column}}))
	}
	f.must(f.has("t", `{"id":7,"raw":null}`, `{"id":null,"raw":"AAAAAAEO"}`))
}

// Each message of 1,000 bytes becomes 250 times as much JSON, so one poll is written in several batches.
func TestMessagesOfAWideSchema(t *testing.T) {
	f := newFixture(t, "id int32", table.Spec{})
	r := f.newRegistry()
	fields := `{"name":"id","type":"int"}`
	for i := range 1000 {
		fields += fmt.Sprintf(`,{"name":"c%0240d","type":["null","int"],"default":null}`, i)
	}
	row := f.avroOf(r, record(fields))
	var values, want []string
	for i := range 80 {
		values, want = append(values, row(object{"id": i})), append(want, ids(i)...)
	}
	f.send(0, values...)
	f.catchUp(kafka.Options{Registry: r.URL(), Input: format.Options{IgnoreUnknown: true}}, want...)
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

// message encodes Protobuf from field numbers, each followed by an int or a string.
func message(fields ...any) string {
	var out []byte
	for field := range slices.Chunk(fields, 2) {
		switch number := protowire.Number(field[0].(int)); value := field[1].(type) {
		case int:
			out = protowire.AppendVarint(protowire.AppendTag(out, number, protowire.VarintType), uint64(value))
		case string:
			out = protowire.AppendString(protowire.AppendTag(out, number, protowire.BytesType), value)
		}
	}
	return string(out)
}

func (f *fixture) protobufOf(r *srfake.Registry, text string) func(fields ...any) string {
	id, _, err := r.RegisterSchema("p", sr.Schema{Schema: `syntax = "proto3"; ` + text, Type: sr.TypeProtobuf})
	f.must(err)
	return func(fields ...any) string { return header(id) + "\x00" + message(fields...) }
}

func TestDebeziumsEnvelopeInProtobuf(t *testing.T) {
	f := newFixture(t, "id int32, pos int64", table.Spec{Key: []string{"id"}, OrderBy: "pos"})
	r := f.newRegistry()
	envelope := f.protobufOf(r, `import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "google/protobuf/wrappers.proto";
		message Envelope { Value before = 1; Value after = 2; Source source = 3; string op = 4;
			message Value { int32 id = 1; google.protobuf.StringValue note = 2; VariableScaleDecimal ratio = 3;
				confluent.type.Decimal price = 4 [(confluent.field_meta) = {params: [{key: "precision", value: "10"}, {key: "scale", value: "2"}]}];
				int32 day = 5 [(confluent.field_meta) = {params: [{key: "connect.name", value: "io.debezium.time.Date"}]}];
				message VariableScaleDecimal { int32 scale = 1; bytes value = 2; } }
			message Source { string connector = 1; string table = 2; int64 lsn = 3; string snapshot = 4; string sequence = 5; } }`)
	row := func(id int, note string) string {
		return message(1, id, 2, message(1, note), 3, message(1, 1, 2, "\x0f"), 4, message(1, "\xfb\x2e", 3, 2), 5, 19783)
	}
	change := func(op string, image int, row string, lsn int) string {
		return envelope(image, row, 3, message(1, "postgresql", 2, "t", 3, lsn), 4, op)
	}
	f.send(0, change("c", 2, row(1, "kept"), 10), change("c", 2, row(2, ""), 20), change("d", 1, message(1, 2), 30),
		change("u", 2, row(1, "__debezium_unavailable_value"), 40), change("c", 2, row(2, "replayed"), 20))
	f.produce(tombstone(f.protobufOf(r, `message Key { int32 id = 1; }`)(1, 1)))
	f.catchUp(kafka.Options{Registry: r.URL(), Input: format.Options{Evolve: true, PositionColumn: "pos"}},
		`{"id":1,"pos":40,"note":"kept","ratio":"1.5","price":-12.34,"day":"2024-03-01"}`)
	f.hasColumns("id int32, pos int64, note string, ratio string, price decimal(10,2), day date")
}

func TestFieldsThatAProtobufSchemaLacksCanBeIgnored(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	r := f.newRegistry()
	f.send(0, f.protobufOf(r, `message M { int64 id = 1; }`)(1, 7, 2, "newer"))
	f.fails(f.once(kafka.Options{Registry: r.URL()}), table.ErrInvalid, "offset 0", "--ignore-unknown")
	f.catchUp(kafka.Options{Registry: r.URL(), Input: format.Options{IgnoreUnknown: true}}, ids(7)...)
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
