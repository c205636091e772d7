package cdc

import (
	"testing"
)

func TestMaxwell(t *testing.T) {
	message := func(kind, rest string) string {
		return `{"database":"d","table":"t","ts":1,"type":"` + kind + `",` + rest + "}\n"
	}
	check(t, "id int64, a string", []reading{
		{name: "rows", input: message("insert", `"data":{"id":1,"a":"x"}`) + message("update", `"data":{"id":1,"a":"y"},"old":{"a":"x"}`) +
			message("update", `"data":{"id":2,"a":"y"},"old":{"id":1}`) + message("delete", `"data":{"id":2,"a":"y"}`),
			rows: "+I|1|x\n+U|1|y\n-U|1|~\n+U|2|y\n-D|2|~"},
		{name: "NULLs left out", input: message("update", `"data":{"id":1},"old":{"a":"x"}`) + message("update", `"data":{"id":2},"old":{"id":1,"a":"x"}`),
			rows: "+U|1|NULL\n-U|1|~\n+U|2|NULL"},
		{name: "booleans in both forms", columns: "n int32, b bool", input: message("insert", `"data":{"n":true,"b":1}`), rows: "+I|1|true"},
		{name: "a boolean in a string, or for a decimal", columns: "n int32, d decimal(3,0)", input: message("insert", `"data":{"n":"false","d":true}`), rows: "+I|0|1"},
		{name: "bootstrap", input: message("bootstrap-start", `"data":{}`) + message("bootstrap-insert", `"data":{"id":1}`) + message("bootstrap-complete", `"data":{}`), rows: "+I|1|~",
			warning: `^line 2, column "a": .*output_nulls$`},
		{name: "the first bootstrap", options: Options{Table: &Table{Empty: true}}, input: message("bootstrap-insert", `"data":{"id":1}`) + message("bootstrap-insert", `"data":{"id":2}`),
			rows: "+I|1|~\n+I|2|~"},
		{name: "DDL", input: message("table-alter", `"old":{"columns":[]},"def":{},"sql":"alter table t add b int"`)},
		{name: "a set", input: message("insert", `"data":{"id":1,"a":["b","c"]}`), rows: "+I|1|b,c"},
		{name: "types", columns: "y binary, j json, at timestamp", input: message("insert", `"data":{"y":"AAH/","j":{"a":1},"at":"0000-00-00 00:00:00"}`), rows: `+I|AAH/|{"a":1}|NULL`},
		{name: "another maker's", options: Options{Maker: Maxwell}, input: `{"type":"INSERT"}`, refusal: `--format`},
	})
}
