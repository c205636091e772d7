package cdc

import (
	"testing"
)

func TestDebeziumChanges(t *testing.T) {
	const insert = `{"op":"c","before":null,"after":{"id":1,"a":"x","ts":5}}`
	from := func(table string) string {
		return `{"op":"c","after":{"id":1},"source":{"db":"shop","schema":"public","table":"` + table + `"}}` + "\n"
	}
	pick := func(table string) Options { return Options{SourceTable: table} }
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
		{name: "none picked", options: pick("c"), input: from("a") + from("b"), warning: `^--source-table "c" matches none.* all 2 .*shop.public.a, shop.public.b$`},
		{name: "MongoDB", input: `{"op":"c","after":"{}","source":{"connector":"mongodb"}}`, refusal: `ExtractNewDocumentState`},
		{name: "shards", options: pick("b_*"), input: from("a") + from("b_1") + from("b_2"), rows: "+I|1|~|~\n+I|1|~|~"},
		{name: "a delete of no row", input: `{"op":"d","before":null,"source":{}}`, refusal: `line 1: .*old key`},
		{name: "unknown op", input: lines(insert, `{"op":"x"}`), rows: "+I|1|x|5", refusal: `line 2: the op "x"`},
		{name: "plain rows", options: Options{Maker: Debezium}, input: lines(insert, `{"id":1}`), rows: "+I|1|x|5", refusal: `line 2: .*no "op"`},
		{name: "an event with no op", options: Options{Maker: Debezium}, input: `{"after":{"id":1}}`, refusal: `no "op"`},
		{name: "unknown column", input: `{"op":"c","after":{"id":1,"b":1}}`, refusal: `line 1: .*"b"`},
		{name: "half a message is not taken", input: lines(insert, `{"op":"u","before":{"id":1},"after":{"id":2,"ts":"x"}}`), rows: "+I|1|x|5", refusal: `line 2, column "ts"`},
	})
}

func TestFlattenedRows(t *testing.T) {
	flat := Options{Maker: Debezium}
	check(t, "id int64, a string, ts int64", []reading{
		{name: "ops", options: flat, input: lines(`{"id":1,"a":"x","ts":1,"__deleted":"false"}`, `{"id":1,"a":"y","ts":2,"__op":"u","__deleted":false}`,
			`{"id":1,"a":"","ts":0,"__deleted":"true"}`, `null`), rows: "+I|1|x|1\n+U|1|y|2\n-D|1|~|~"},
		{name: "a value left out", options: flat, input: `{"id":1,"a":"__debezium_unavailable_value","__deleted":"false"}`, rows: "+I|1|~|~"},
		{name: "only deletes are marked", options: flat, input: lines(`{"id":1,"a":"__debezium_unavailable_value"}`, `{"id":2}`, `{"id":1,"__deleted":"true"}`),
			rows: "+I|1|~|~\n+I|2|~|~\n-D|1|~|~", warning: `^line 1: .*mode=rewrite$`},
		{name: "marked by the op alone", options: flat, input: lines(`{"id":1,"__op":"c"}`, `{"id":1,"__op":"d"}`), rows: "+I|1|~|~\n-D|1|~|~"},
		{name: "an unmarked row with a column called payload", columns: "id int64, payload json", options: flat, input: `{"id":1,"payload":null}`, rows: "+I|1|NULL", warning: `rewrite`},
		{name: "added fields", options: Options{Maker: Debezium, SourceTable: "b", PositionColumn: "ts"}, rows: "+I|2|~|70", input: lines(
			`{"id":1,"__table":"a","__deleted":"false"}`,
			`{"id":2,"__table":"b","__source_ts_ms":5,"__source_lsn":60,"__sequence":"[\"70\",\"60\"]","__deleted":"false"}`)},
		{name: "an added field that the table has", columns: "id int64, __table string", options: flat, input: `{"id":1,"__table":"a","__deleted":"false"}`, rows: "+I|1|a"},
		{name: "columns named as an envelope's fields", columns: "id int64, op string, payload json", options: flat,
			input: `{"id":1,"op":"d","payload":{},"__deleted":"false"}`, rows: "+I|1|d|{}"},
		{name: "with a schema", columns: "id int64, day date", rows: "+I|1|1970-01-03",
			input: `{"schema":{"fields":[{"field":"day","name":"io.debezium.time.Date"}]},"payload":{"id":1,"day":2,"__deleted":"false"}}`},
		{name: "a column that only looks added", options: flat, input: `{"id":1,"__mine":1,"__deleted":"false"}`, refusal: `no column "__mine"`},
		{name: "neither true nor false", options: flat, input: `{"id":1,"__deleted":"1"}`, refusal: `must be true or false`},
	})
}
