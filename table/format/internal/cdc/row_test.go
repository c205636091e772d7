package cdc

import "testing"

func TestWhatAnOldRowLeavesOut(t *testing.T) {
	postgres := func(op, before, after string) string {
		return `{"op":"` + op + `","before":` + before + `,"after":` + after + `,"source":{"connector":"postgresql"}}`
	}
	remove := func(before string) string { return postgres("d", before, "null") }
	withDefault := func(field, message string) string {
		return `{"schema":{"fields":[{"field":"before","fields":[` + field + `]}]},"payload":` + message + `}`
	}
	const version, partitioned = `{"field":"ts","type":"int32","default":1}`, "id int64, part date"
	full := Options{FullBeforeImages: true}
	check(t, "id int64, a string, ts int64", []reading{
		{name: "a zero beside a default", input: remove(`{"id":1,"a":"new","ts":0}`), rows: "-D|1|~|~"},
		{name: "the stated default", input: withDefault(version, remove(`{"id":1,"a":"","ts":1}`)), rows: "-D|1|~|~"},
		{name: "another value", input: withDefault(version, remove(`{"id":1,"a":"","ts":2}`)), rows: "-D|1|~|2"},
		{name: "a value that may be the default", input: remove(`{"id":1,"ts":1}`), rows: "-D|1|~|1", warning: `^line 1, column "ts": .*default`},
		{name: "a real zero", options: full, input: remove(`{"id":1,"ts":0}`), rows: "-D|1|~|0"},
		{name: "a zero from MySQL", input: `{"op":"d","before":{"id":1,"ts":0},"source":{"connector":"mysql"}}`, rows: "-D|1|~|0"},
		{name: "a key of zero", input: remove(`{"id":0}`), rows: "-D|0|~|~"},
		{name: "the epoch", columns: "id int64, ts timestamptz", input: remove(`{"id":1,"ts":"1970-01-01T00:00:00.000000Z"}`), rows: "-D|1|~"},
		{name: "the epoch in parts", columns: "id int64, ts date", input: remove(`{"id":1,"ts":{"year":1970,"month":1,"day":1,"specialValue":null}}`), rows: "-D|1|~"},
		{name: "a zero with its scale", columns: "id int64, ts decimal(9,2)", input: remove(`{"id":1,"ts":{"scale":2,"value":"AA=="}}`), rows: "-D|1|~"},

		{name: "a partition of zero", columns: partitioned, input: remove(`{"id":1,"part":0}`), refusal: `line 1, column "part": .*--full-before-images`},
		{name: "a partition's default", columns: "id int64, part string", refusal: `--full-before-images`,
			input: withDefault(`{"field":"part","type":"string","default":"eu"}`, remove(`{"id":1,"part":"eu"}`))},
		{name: "a partition of zero, in a key that changes", columns: partitioned, input: postgres("u", `{"id":1,"part":0}`, `{"id":2,"part":5}`), refusal: `--full-before-images`},
		{name: "a real partition of zero", columns: partitioned, options: full, input: remove(`{"id":1,"part":0}`), rows: "-D|1|1970-01-01"},
		{name: "a logged partition", columns: partitioned, input: remove(`{"id":1,"part":1}`), rows: "-D|1|1970-01-02",
			warning: `^line 1, column "part": .*default.*--full-before-images`},
		{name: "a partition that is the whole key", columns: "part int32", input: remove(`{"part":0}`), rows: "-D|0"},

		{name: "a new key takes no filler", input: postgres("u", `{"id":1,"a":"","ts":0}`, `{"id":2,"a":"__debezium_unavailable_value","ts":6}`),
			rows: "-U|1|~|~\n+U|2|~|6", warning: `^line 1, column "a": .*REPLICA IDENTITY FULL$`},
		{name: "an insert that lacks a value", input: postgres("c", "null", `{"id":2,"a":"__debezium_unavailable_value"}`), rows: "+I|2|~|~", warning: `column "a"`},
		{name: "a placeholder in hex", columns: "id int64, b binary", rows: "+U|1|~",
			input: postgres("u", "null", `{"id":1,"b":"5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"}`)},
	})
}
