package cdc

import (
	"fmt"
	"testing"
)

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
		rows, err := decodeAll(t, "id int64, ts string", Options{PositionColumn: "ts"}, lines(messages...))
		if err != nil || len(rows) != len(messages) {
			t.Fatalf("%s: %q, %v", name, rows, err)
		}
		for i := 1; i < len(rows); i++ {
			if rows[i-1] >= rows[i] {
				t.Errorf("%s: %s is not before %s", name, rows[i-1], rows[i])
			}
		}
	}
	position := Options{PositionColumn: "ts"}
	check(t, "id int64, ts int64", []reading{
		{name: "none in the message", options: position, input: maxwell(`"type":"insert"`), refusal: `line 1: .*--output_binlog_position`},
		{name: "no such column", columns: "id int64", options: position, input: canal(1), refusal: `--position-column: .*"ts"`},
		{name: "too narrow", columns: "id int64, ts int32", options: position, input: canal(1), refusal: `must be int64`},
	})
}
