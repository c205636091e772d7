package format_test

import (
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table/format"
)

func TestMessagesAreReadFromFilesAndPipes(t *testing.T) {
	const insert = `{"op":"c","before":null,"after":{"id":1,"a":"x","ts":5}}`
	check(t, "id int64, a string, ts int64", []reading{
		{name: "Debezium", input: lines(`null`, `{"ts_ms":1}`, ``, insert), rows: "+I|1|x|5"},
		{name: "Canal", input: `{"isDdl":false,"type":"INSERT","data":[{"id":"1"},{"id":"2"}]}`, rows: "+I|1|~|~\n+I|2|~|~"},
		{name: "Maxwell", input: `{"database":"d","table":"t","type":"delete","data":{"id":1}}`, rows: "-D|1|~|~"},
		{name: "a bad value", input: lines(insert, `{"op":"c","after":{"id":2,"ts":"x"}}`), rows: "+I|1|x|5", refusal: `line 2, column "ts"`},
		{name: "only tombstones", input: "null\nnull\n"},
		{name: "malformed", input: lines(insert, `{"op":"c","after":{`), rows: "+I|1|x|5", refusal: `line 2: .*cut off`},
		{name: "not change capture", options: format.Options{SourceTable: "a"}, input: "id\n1\n", refusal: `--source-table`},
	})
}

func TestCanalDeclaresItsColumns(t *testing.T) {
	in := pipe(t, format.Options{}, strings.NewReader(`{"isDdl":false,"type":"INSERT",`+
		`"data":[{"a":"1","b":"1","c":"1","d":"1"}],"mysqlType":{"a":"int(10) unsigned","b":"decimal(9, 2)","c":"varchar(5)","d":"BIGINT"}}`))
	if got, err := schemaOf(t, in); got != "a int64, b decimal(9,2), c string, d int64" {
		t.Errorf("the schema is %q, %v", got, err)
	}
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
