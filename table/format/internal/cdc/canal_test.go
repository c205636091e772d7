package cdc

import (
	"testing"
	"time"
)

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
		{name: "a delete with its row in old", input: message("DELETE", `"data":null,"old":[{"id":2}]`), rows: "-D|2|~|~"},
		{name: "unpaired", input: message("UPDATE", `"data":[{"id":"1"},{"id":"2"}],"old":[{"id":"3"}]`), refusal: `cannot be paired`},
		{name: "one bad row refuses the message", input: message("INSERT", `"data":[{"id":"1"},{"id":"x"}]`), refusal: `line 1, column "id"`},
		{name: "types", columns: "y binary, j json, at timestamptz, day date", options: Options{Zone: time.FixedZone("", 8*3600)},
			input: message("INSERT", `"data":[{"y":"\u0000\u0001ÿ","j":"[1, 2]","at":"2024-03-01 18:00:00","day":"0000-00-00"}]`),
			rows:  "+I|AAH/|[1,2]|2024-03-01T10:00:00Z|NULL"},
	})
}

func TestCanalValues(t *testing.T) {
	var readings []reading
	for _, c := range []struct{ typ, declared, value, want, refusal string }{
		{"date", "date", "1987-00-00", "NULL", ""},
		{"timestamp", "datetime", "1987-06-00 10:00:00", "NULL", ""},
		{"string", "date", "1987-06-00", "1987-06-00", ""},
		{"date", "date", "1987-06-31", "", "1987-06-31"},
		{"decimal(20,0)", "bit(64)", "18446744073709551615", "18446744073709551615", ""},
		{"string", "enum('a','It''s, B')", "2", "It's, B", ""},
		{"string", "enum('a','b')", "0", "", ""},
		{"string", "enum('a','b')", "b", "b", ""},
		{"string", "enum('a','b')", "3", "", "beyond the 2 members"},
		{"int32", "enum('a','b')", "2", "2", ""},
		{"string", "set('a','b','c')", "5", "a,c", ""},
		{"binary", "varchar(5)", "é", "w6k=", ""},
		{"binary", "blob", "é", "6Q==", ""},
		{"string", "varbinary(5)", "Ã©", "é", ""},
		{"string", "varbinary(5)", "ÿ", "", "use a binary column"},
	} {
		r := reading{name: c.declared + c.value, columns: "v " + c.typ, refusal: c.refusal,
			input: `{"isDdl":false,"type":"INSERT","mysqlType":{"v":"` + c.declared + `"},"data":[{"v":"` + c.value + `"}]}`}
		if c.refusal == "" {
			r.rows = "+I|" + c.want
		}
		readings = append(readings, r)
	}
	check(t, "v string", readings)
}
