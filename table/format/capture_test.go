package format_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table/format"
)

func TestDebeziumChanges(t *testing.T) {
	const insert = `{"op":"c","before":null,"after":{"id":1,"a":"x","ts":5}}`
	from := func(table string) string {
		return `{"op":"c","after":{"id":1},"source":{"db":"shop","schema":"public","table":"` + table + `"}}` + "\n"
	}
	pick := func(table string) format.Options { return format.Options{SourceTable: table} }
	check(t, "id int64, a string, ts int64", []reading{
		{name: "ops", input: lines(insert, `{"op":"r","after":{"id":2}}`, `{"op":"u","before":{"id":1,"a":"x"},"after":{"id":1,"a":null,"ts":6}}`,
			`{"op":"d","before":{"id":1,"a":"y","ts":6},"after":null}`), rows: "+I|1|x|5\n+I|2|~|~\n+U|1|NULL|6\n-D|1|~|6"},
		{name: "wrapped", input: `{"schema":null,"payload":` + insert + `}`, rows: "+I|1|x|5"},
		{name: "a key that changes", input: `{"op":"u","before":{"id":1,"a":"x","ts":5},"after":{"id":2,"a":"__debezium_unavailable_value","ts":6}}`, rows: "-U|1|~|5\n+U|2|x|6"},
		{name: "a value left out", input: `{"op":"u","after":{"id":1,"a":"__debezium_unavailable_value","ts":6}}`, rows: "+U|1|~|6"},
		{name: "PostgreSQL's fillers", input: `{"op":"d","before":{"id":1,"a":"","ts":0},"source":{"connector":"postgresql"}}`, rows: "-D|1|~|~"},
		{name: "messages that change nothing", input: lines(`null`, `{"ts_ms":1}`, `{"schema":null,"payload":null}`, `{"schema":{},"payload":{"ts_ms":1}}`, ``,
			`{"source":{"db":"d"},"databaseName":"d","ddl":"ALTER TABLE t ADD b int","tableChanges":[]}`,
			`{"status":"BEGIN","id":"571","ts_ms":1,"event_count":null}`, `{"op":"m","message":{"prefix":"p"}}`, insert), rows: "+I|1|x|5"},
		{name: "truncate", input: lines(insert, `{"op":"t","source":{"table":"orders"}}`), rows: "+I|1|x|5", refusal: `line 2: .*"orders" was truncated`},
		{name: "truncate as DDL", input: `{"source":{"table":"orders"},"ddl":"/* app */ truncate orders"}`, refusal: `TRUNCATE`},
		{name: "another's truncate", options: pick("b"), input: `{"op":"t","source":{"table":"a"}}` + from("b"), rows: "+I|1|~|~"},
		{name: "two tables", input: from("a") + from("b"), rows: "+I|1|~|~", refusal: `line 2: .*"shop.public.a" and "shop.public.b".*--source-table`},
		{name: "one picked", options: pick("public.b"), input: from("a") + from("b"), rows: "+I|1|~|~"},
		{name: "shards", options: pick("b_*"), input: from("a") + from("b_1") + from("b_2"), rows: "+I|1|~|~\n+I|1|~|~"},
		{name: "only tombstones", input: "null\nnull\n"},
		{name: "a delete of no row", input: `{"op":"d","before":null,"source":{}}`, refusal: `line 1: .*old key`},
		{name: "unknown op", input: lines(insert, `{"op":"x"}`), rows: "+I|1|x|5", refusal: `line 2: the op "x"`},
		{name: "flattened", options: format.Options{Format: format.Debezium}, input: `{"id":1}`, refusal: `--format jsonl`},
		{name: "unknown column", input: `{"op":"c","after":{"id":1,"b":1}}`, refusal: `line 1: .*"b"`},
		{name: "half a message is not taken", input: lines(insert, `{"op":"u","before":{"id":1},"after":{"id":2,"ts":"x"}}`), rows: "+I|1|x|5", refusal: `line 2, column "ts"`},
		{name: "malformed", input: lines(insert, `{"op":"c","after":{`), rows: "+I|1|x|5", refusal: `line 2: .*cut off`},
		{name: "not change capture", options: pick("a"), input: "id\n1\n", refusal: `--source-table`},
	})
}

func TestDebeziumTypes(t *testing.T) {
	const connect, debezium = `"name":"org.apache.kafka.connect.data.`, `"name":"io.debezium.`
	var readings []reading
	for _, c := range []struct{ typ, declared, value, want, refusal string }{
		{"decimal(9,2)", connect + `Decimal","parameters":{"scale":"2"}`, `"+DE="`, "-19.99", ""},
		{"decimal(9,3)", connect + `Decimal","parameters":{"scale":"2"}`, `19.99`, "19.990", ""},
		{"decimal(9,1)", connect + `Decimal","parameters":{"scale":"2"}`, `"+DE="`, "", "decimal places"},
		{"int64", connect + `Decimal","parameters":{"scale":"-2"}`, `"AQ=="`, "100", ""},
		{"float64", debezium + `data.VariableScaleDecimal"`, `{"scale":3,"value":"MDk="}`, "12.345", ""},
		{"date", debezium + `time.Date"`, `-1`, "1969-12-31", ""},
		{"date", debezium + `time.IsoDate"`, `"2024-03-01Z"`, "2024-03-01", ""},
		{"timestamp", connect + `Timestamp"`, `1000`, "1970-01-01T00:00:01", ""},
		{"timestamp", debezium + `time.MicroTimestamp"`, `1000`, "1970-01-01T00:00:00.001", ""},
		{"timestamp", debezium + `time.NanoTimestamp"`, `1709287200000001999`, "2024-03-01T10:00:00.000001", ""},
		{"timestamp", debezium + `time.IsoTimestamp"`, `"2024-03-01T10:00:00Z"`, "2024-03-01T10:00:00", ""},
		{"timestamptz", debezium + `time.ZonedTimestamp"`, `"2024-03-01T12:00:00+02:00"`, "2024-03-01T10:00:00Z", ""},
		{"timestamp", debezium + `time.Timestamp"`, `9223372036825200000`, "+294247-01-10T04:00:25.2", ""},
		{"timestamptz", debezium + `time.ZonedTimestamp"`, `"infinity"`, "+294247-01-10T04:00:25.2Z", ""},
		{"int64", debezium + `time.Timestamp"`, `1000`, "1000", ""},
		{"string", debezium + `time.MicroTime"`, `36000500000`, "10:00:00.5", ""},
		{"int64", debezium + `data.Bits"`, `"AQI="`, "513", ""},
		{"json", debezium + `data.Json"`, `"{\"a\": 1}"`, `{"a":1}`, ""},
		{"binary", `"type":"bytes"`, `"AAH/"`, "AAH/", ""},
		{"bool", `"type":"int16"`, `1`, "true", ""},

		{"decimal(9,2)", "", `"+DE="`, "-19.99", ""},
		{"decimal(9,2)", "", `"-19.99"`, "-19.99", ""},
		{"decimal(9,2)", "", `"1234"`, "", "digits or base64"},
		{"date", "", `19783`, "2024-03-01", ""},
		{"timestamp", "", `1709287200500`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `1709287200500000`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `1709287200500000000`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `86400000000000`, "", "could count ms or us"},
	} {
		input, rows := `{"op":"c","after":{"v":`+c.value+`}}`, "+I|"+c.want
		if c.declared != "" {
			input = `{"schema":{"fields":[{"field":"after","fields":[{"field":"v",` + c.declared + `}]}]},"payload":` + input + `}`
		}
		if c.refusal != "" {
			rows = ""
		}
		readings = append(readings, reading{name: c.typ + c.value, columns: "v " + c.typ, input: input, rows: rows, refusal: c.refusal})
	}
	check(t, "v string", readings)
}

func TestCanal(t *testing.T) {
	message := func(kind, rest string) string {
		return `{"database":"d","table":"t","isDdl":false,"es":1589373515000,"sql":"","type":"` + kind + `",` + rest + "}\n"
	}
	check(t, "id int64, a string, n int32", []reading{
		{name: "rows", input: message("INSERT", `"data":[{"id":"1","a":"","n":"5"},{"id":"2","a":null}],"old":null`) +
			message("DELETE", `"data":[{"id":"1","a":"","n":"5"}]`), rows: "+I|1||5\n+I|2|NULL|~\n-D|1|~|~"},
		{name: "updates", input: message("UPDATE", `"data":[{"id":"1","a":"x"},{"id":"3","a":"y"}],"old":[{"a":null},{"id":"2","a":"y"}]`), rows: "+U|1|x|~\n-U|2|~|~\n+U|3|y|~"},
		{name: "DDL", input: `{"database":"d","table":"u","isDdl":true,"type":"CREATE","sql":"create table u (a int)","data":null}` + message("QUERY", `"data":null`)},
		{name: "truncate", input: `{"database":"d","table":"t","isDdl":true,"type":"TRUNCATE","sql":"truncate t"}`, refusal: `line 1: .*"d.t" was truncated`},
		{name: "unpaired", input: message("UPDATE", `"data":[{"id":"1"},{"id":"2"}],"old":[{"id":"3"}]`), refusal: `cannot be paired`},
		{name: "one bad row refuses the message", input: message("INSERT", `"data":[{"id":"1"},{"id":"x"}]`), refusal: `line 1, column "id"`},
		{name: "types", columns: "y binary, j json, at timestamptz, day date", options: format.Options{TimeZone: time.FixedZone("", 8*3600)},
			input: message("INSERT", `"data":[{"y":"\u0000\u0001ÿ","j":"[1, 2]","at":"2024-03-01 18:00:00","day":"0000-00-00"}]`),
			rows:  "+I|AAH/|[1,2]|2024-03-01T10:00:00Z|NULL"},
	})
	in := pipe(t, format.Options{}, strings.NewReader(message("INSERT",
		`"data":[{"a":"1","b":"1","c":"1","d":"1"}],"mysqlType":{"a":"int(10) unsigned","b":"decimal(9, 2)","c":"varchar(5)","d":"BIGINT"}`)))
	if got, err := schemaOf(t, in); got != "a int64, b decimal(9,2), c string, d int64" {
		t.Errorf("the schema is %q, %v", got, err)
	}
}

func TestMaxwell(t *testing.T) {
	message := func(kind, rest string) string {
		return `{"database":"d","table":"t","ts":1,"type":"` + kind + `",` + rest + "}\n"
	}
	check(t, "id int64, a string", []reading{
		{name: "rows", input: message("insert", `"data":{"id":1,"a":"x"}`) + message("update", `"data":{"id":1,"a":"y"},"old":{"a":"x"}`) +
			message("update", `"data":{"id":2,"a":"y"},"old":{"id":1}`) + message("delete", `"data":{"id":2,"a":"y"}`),
			rows: "+I|1|x\n+U|1|y\n-U|1|~\n+U|2|y\n-D|2|~"},
		{name: "bootstrap", input: message("bootstrap-start", `"data":{}`) + message("bootstrap-insert", `"data":{"id":1}`) + message("bootstrap-complete", `"data":{}`), rows: "+I|1|~"},
		{name: "DDL", input: message("table-alter", `"old":{"columns":[]},"def":{},"sql":"alter table t add b int"`)},
		{name: "a set", input: message("insert", `"data":{"id":1,"a":["b","c"]}`), rows: "+I|1|b,c"},
		{name: "types", columns: "y binary, j json, at timestamp", input: message("insert", `"data":{"y":"AAH/","j":{"a":1},"at":"0000-00-00 00:00:00"}`), rows: `+I|AAH/|{"a":1}|NULL`},
		{name: "another maker's", options: format.Options{Format: format.Maxwell}, input: `{"type":"INSERT"}`, refusal: `--format`},
	})
}

func TestPositionsRiseAlongTheLog(t *testing.T) {
	debezium := func(source string) string { return `{"op":"c","after":{"id":1},"source":{` + source + "}}" }
	maxwell := func(rest string) string { return `{"database":"d","table":"t","data":{"id":1},` + rest + "}" }
	canal := func(es int) string {
		return fmt.Sprintf(`{"isDdl":false,"type":"INSERT","data":[{"id":"1"}],"es":%d}`, es)
	}
	for name, messages := range map[string][]string{
		"MySQL":      {debezium(`"file":"b.000009","pos":900,"row":0`), debezium(`"file":"b.000009","pos":900,"row":1`), debezium(`"file":"b.000010","pos":4`)},
		"PostgreSQL": {debezium(`"lsn":999`), debezium(`"lsn":1000`)},
		"SQL Server": {debezium(`"commit_lsn":"00000027:00000758:0005"`), debezium(`"commit_lsn":"00000027:00000ac0:0002"`)},
		"Maxwell":    {maxwell(`"type":"bootstrap-insert"`), maxwell(`"type":"insert","position":"m.000006:999"`), maxwell(`"type":"insert","position":"m.000006:1000"`)},
		"Canal":      {canal(999), canal(1000)},
	} {
		in := pipe(t, format.Options{PositionColumn: "ts"}, strings.NewReader(lines(messages...)))
		rows, err := readAll(t, in, specOf("id int64, ts string"))
		if err != nil || len(rows) != len(messages) {
			t.Fatalf("%s: %q, %v", name, rows, err)
		}
		for i := 1; i < len(rows); i++ {
			if rows[i-1] >= rows[i] {
				t.Errorf("%s: %s is not before %s", name, rows[i-1], rows[i])
			}
		}
	}
	position := format.Options{PositionColumn: "ts"}
	check(t, "id int64, ts int64", []reading{
		{name: "none in the message", options: position, input: maxwell(`"type":"insert"`), refusal: `line 1: .*--output_binlog_position`},
		{name: "no such column", columns: "id int64", options: position, input: canal(1), refusal: `--position-column: .*"ts"`},
		{name: "too narrow", columns: "id int64, ts int32", options: position, input: canal(1), refusal: `must be int64`},
	})
}

func TestDecoderGoesOnAfterABadMessage(t *testing.T) {
	spec := specOf("id int64, n int32")
	d := must(format.NewDecoder(spec, format.Options{Format: format.Debezium, Evolve: true}))
	if _, ok := d.Batch(); ok {
		t.Error("a batch of no messages")
	}
	for _, m := range []struct{ message, refusal string }{
		{`{"op":"c","after":{"id":1,"n":1}}`, ""},
		{``, ""},
		{`{"op":"u","before":{"id":1},"after":{"id":2,"n":"x"}}`, `^message 3, column "n"`},
		{`{"op":"c"} {}`, `^message 4: invalid JSON`},
		{"\x00\x00\x00\x00\x07", `schema registry`},
		{"\"\xff\"", `not UTF-8`},
		{`{"op":"c","after":{"id":3,"n":3000000000,"s":"x","later":null}}`, ""},
		{`{"op":"c","after":{"id":4,"later":0.5}}`, ""},
	} {
		wantRefusal(t, d.Add([]byte(m.message)), m.refusal)
	}
	b, _ := d.Batch()
	defer b.Release()
	if got := lines(show(spec, b)...); got != "+I|1|1\n+I|3|3000000000|s=x\n+I|4|~|later=0.5" || d.Rows() != 0 {
		t.Errorf("the rows are\n%s\nand %d are left", got, d.Rows())
	}
	_, err := format.NewDecoder(spec, format.Options{Format: format.CSV})
	wantRefusal(t, err, "debezium")
}

func TestPublicCapturesAreToldApart(t *testing.T) {
	for _, path := range sharedData(t, "cdc/*.jsonl") {
		rows, err := readAll(t, open(t, format.Options{}, path), specOf("id int32, name string, description string, weight float32"))
		if err != nil || rows[0] != "+I|101|scooter|Small 2-wheel scooter|3.14" || !strings.HasPrefix(rows[len(rows)-1], "-D|1") {
			t.Errorf("%s: %q, %v", path, rows, err)
		}
	}
}
