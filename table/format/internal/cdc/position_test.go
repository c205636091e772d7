package cdc

import (
	"cmp"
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
		"MySQL":      {debezium(`"file":"b.000009","pos":900,"row":0`), debezium(`"file":"b.000009","pos":901,"row":0`), debezium(`"file":"b.000010","pos":4`)},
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

func TestPositions(t *testing.T) {
	debezium := func(op, source string) string {
		return `{"op":"` + op + `","after":{"id":1},"source":{` + source + "}}"
	}
	postgres := func(op, previous string, lsn int) string {
		return debezium(op, fmt.Sprintf(`"sequence":"[%s,\"%d\"]","lsn":%d`, previous, lsn, lsn))
	}
	logged := func(time, offset int) string {
		return fmt.Sprintf(`{"database":"d","table":"t","type":"insert","ts":%d,"position":"b.0:%d","data":{"id":1}}`, time, offset)
	}
	copied := func(kind string, time int) string {
		return fmt.Sprintf(`{"database":"d","table":"t","type":"bootstrap-%s","ts":%d,"data":{"id":1}}`, kind, time)
	}
	bootstrap := func(time int) string {
		return lines(copied("start", time), copied("insert", time), copied("complete", time))
	}
	canal := func(es int) string {
		return fmt.Sprintf(`{"isDdl":false,"type":"INSERT","data":[{"id":"1"}],"es":%d}`, es)
	}
	var readings []reading
	for _, c := range []struct {
		name     string
		highest  string // in a table with no state
		lowest   string // if it is not the same
		messages []string
		want     []int
		warning  string
	}{
		{name: "open at the snapshot", messages: []string{postgres("r", "null", 500), postgres("c", "null", 400), postgres("c", "null", 510)}, want: []int{500, 500, 510}},
		{name: "open at a snapshot that left no state", highest: "500", messages: []string{postgres("c", "null", 400)}, want: []int{500}},
		{name: "a replay into a table with no state", lowest: "300", highest: "500", messages: []string{postgres("c", "null", 400)}, want: []int{400}},
		{name: "waited for a lock", messages: []string{postgres("c", `\"100\"`, 300), postgres("c", `\"350\"`, 200)}, want: []int{300, 350}},
		{name: "a replay from before a blocking snapshot", messages: []string{postgres("c", `\"100\"`, 200), postgres("r", `\"300\"`, 500),
			postgres("c", `\"300\"`, 400), postgres("c", `\"100\"`, 200)}, want: []int{200, 500, 500, 200}},
		{name: "a first snapshot that has a previous commit", messages: []string{postgres("r", `\"500\"`, 500), postgres("c", "null", 400)}, want: []int{500, 500}},
		{name: "a snapshot of inserts", messages: []string{debezium("c", `"snapshot":true,"lsn":500`), postgres("c", `\"300\"`, 400)}, want: []int{500, 500}},
		{name: "a snapshot of another server", messages: []string{debezium("c", `"lsn":500,"ts_ms":1`), debezium("r", `"lsn":9,"ts_ms":2`)}, want: []int{500, 9},
			warning: `^line 2: .*backwards.*--overwrite`},
		{name: "copies with no time among changes that have one", messages: []string{debezium("r", `"ts_ms":0`), debezium("c", `"lsn":500,"ts_ms":1`), debezium("r", `"ts_ms":0`)},
			want: []int{0, 500, 500}},
		{name: "an incremental snapshot", messages: []string{debezium("r", `"snapshot":"incremental","sequence":"[\"900\",\"910\"]","lsn":null`)}, want: []int{910}},
		{name: "one with no position", highest: "700.0", messages: []string{debezium("r", `"snapshot":"incremental","lsn":null`)}, want: []int{700}},
		{name: "one with a file and no offset", highest: "700", messages: []string{debezium("r", `"snapshot":"incremental","file":"b.1","pos":0`)}, want: []int{700}},
		{name: "lsn alone", messages: []string{debezium("c", `"lsn":300`), debezium("c", `"lsn":200`)}, want: []int{300, 200}, warning: `^line 2: .*backwards.*"sequence"`},
		{name: "a failover", messages: []string{logged(1, 9), logged(2, 1)}, want: []int{9216, 1024}, warning: `^line 2: .*backwards.*--overwrite`},
		{name: "a compressed transaction", messages: []string{debezium("c", `"file":"b.0","pos":1,"row":2`), debezium("c", `"file":"b.0","pos":1,"row":0`)}, want: []int{2047, 2047}},
		{name: "a second bootstrap, and its replay", messages: []string{bootstrap(1), logged(2, 1), bootstrap(3), logged(4, 2), bootstrap(1), logged(2, 1), bootstrap(3)},
			want: []int{0, 1024, 1024, 2048, 0, 1024, 1024}},
		{name: "a change during a bootstrap", messages: []string{logged(1, 1), copied("start", 2), logged(3, 2), copied("insert", 4)}, want: []int{1024, 2048, 1024}},
		{name: "a bootstrap that may be a replay", messages: []string{bootstrap(1), logged(1, 1), logged(1, 2), bootstrap(1), logged(1, 1)}, want: []int{0, 1024, 2048, 2048, 2048}},
		{name: "a bootstrap from another server", messages: []string{logged(1, 9), bootstrap(2), logged(3, 1)}, want: []int{9216, 9216, 9216}},
		{name: "a bootstrap of a table with no state", highest: "5000", messages: []string{bootstrap(1)}, want: []int{5000}},
		{name: "Canal", messages: []string{canal(3), canal(1), canal(2)}, want: []int{3, 1, 2}, warning: `^line 2: .*backwards, from 3 to 1[^\n]*$`},
		{name: "Canal, after an earlier load", highest: "3", messages: []string{canal(1)}, want: []int{1}, warning: `backwards`},
	} {
		var rows []string
		for _, p := range c.want {
			rows = append(rows, fmt.Sprint("+I|1|", p))
		}
		table := &Table{Empty: c.highest == "", Positions: func() (_, _ []byte, _ error) {
			return []byte(cmp.Or(c.lowest, c.highest)), []byte(c.highest), nil
		}}
		readings = append(readings, reading{name: c.name, options: Options{PositionColumn: "ts", Table: table}, warning: c.warning,
			input: lines(c.messages...), rows: lines(rows...)})
	}
	readings = append(readings, reading{name: "a bootstrap above prepared rows", options: Options{PositionColumn: "ts", Table: &Table{Prepared: true}},
		input: bootstrap(1), refusal: `^line 1: .*commit or abort`})
	check(t, "id int64, ts int64", readings)
}

func TestPositionsOf128Bits(t *testing.T) {
	for text, want := range map[string]string{
		"00000027:00000AC0:0002":                  "10977524272070658",
		"ffffffffffffffff:ffffffffffffffff":       "340282366920938463463374607431768211455",
		"340282366920938463463374607431768211455": "340282366920938463463374607431768211455",
		"340282366920938463463374607431768211456": "", "-1": "", "1f": "", "": "",
	} {
		if p, err := parsePosition([]byte(text)); (err != nil) != (want == "") || err == nil && p.String() != want {
			t.Errorf("%q is %s, %v; want %q", text, p, err, want)
		}
	}
}
