package format_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/column/columntest"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

const orders = "id int64, items list<struct<sku string, qty int32>>, n map<int64,float64>"

func TestNestedValuesAreReadFromText(t *testing.T) {
	evolve, ignore := format.Options{Evolve: true}, format.Options{IgnoreUnknown: true}
	check(t, orders, []reading{
		{name: "NULL, empty and a NULL inside", input: lines(`{"id":1,"items":null}`, `{"id":2,"items":[ ],"n":{ }}`, `{"id":3,"items":[null, {}],"n":{"1":null}}`),
			rows: lines(`1|NULL|~`, `2|[]|{}`, `3|[null,{"sku":null,"qty":null}]|{"1":null}`)},
		{name: "any order and case", input: `{"id":1,"items":[ { "QTY" : 2 , "sku":"a\n]" } ]}`, rows: `1|[{"sku":"a\n]","qty":2}]|~`},
		{name: "pairs", input: `{"id":1,"n":[[1,2e0],{"key":3,"value":"NaN"}]}`, rows: `1|~|{"1":2,"3":"NaN"}`},
		{name: "Python's floats", columns: "v struct<s string, l list<float64>>", input: `{"v":{"s":"NaN \" NaN","l":[NaN, -Infinity,-1,null]}}`,
			rows: `{"s":"NaN \" NaN","l":["NaN","-Inf",-1,null]}`},
		{name: "Python's floats in CSV", columns: "v list<float32>", input: lines("v", `"[nan, inf]"`), rows: `["NaN","Inf"]`},
		{name: "Python's floats are not JSON", columns: "v json", input: `{"v":[NaN]}`, refusal: `line 1, column "v": .*invalid JSON`},
		{name: "NaN is no integer", input: `{"id":1,"items":[{"qty":NaN}]}`, refusal: `"items\[0\]\.qty": "NaN" is not an int32`},
		{name: "CSV", input: lines("id,items,n", `1,"[{""qty"":2}]",`), rows: `1|[{"sku":null,"qty":2}]|NULL`},
		{name: "a path", input: lines(`{"id":1}`, `{"id":2,"items":[{},{},{"qty":"x"}]}`), rows: "1|~|~", refusal: `line 2, column "items\[2\]\.qty": "x" is not an int32`},
		{name: "a key twice", input: `{"id":1,"n":{"1":1,"01":2}}`, refusal: `line 1, column "n": .*twice`},
		{name: "a field twice", input: `{"id":1,"items":[{"qty":1,"Qty":2}]}`, refusal: `"items\[0\]": .*twice`},
		{name: "no list", input: `{"id":1,"items":{}}`, refusal: `not an array`},
		{name: "unknown", input: `{"id":1,"items":[{"colour":1}]}`, refusal: `"items\[0\]\.colour": .*--evolve adds it, and --ignore-unknown`},
		{name: "left out", options: ignore, input: `{"id":1,"items":[{"colour":[1,{}],"qty":1}]}`, rows: `1|[{"sku":null,"qty":1}]|~`},
		{name: "added and widened", options: evolve, input: `{"id":1,"items":[{"qty":3000000000,"size":{"w":1},"none":null}]}`,
			rows: `1|[{"sku":null,"qty":3000000000,"size":{"w":1}}]|~`},
		{name: "added from CSV", options: evolve, input: lines("id,items", `1,"[{""on"":true}]"`), rows: `1|[{"sku":null,"qty":null,"on":true}]|~`},
		{name: "no zone", columns: "at list<timestamptz>", input: `{"at":["2024-03-01 10:00"]}`, refusal: `"at\[0\]": .*--time-zone`},
		{name: "no order", columns: "at list<date>", input: `{"at":["03/04/2024"]}`, refusal: `"at\[0\]": .*--date-order`},
		{name: "an order", columns: "at list<date>", options: format.Options{DateOrder: "dmy"}, input: `{"at":["03/04/2024"]}`, rows: `["2024-04-03"]`},
	})
}

func TestNestedTypesAreInferredOnlyIfAskedFor(t *testing.T) {
	var many []string
	for i := range 300 {
		many = append(many, fmt.Sprintf(`{"v":{"user%d":%[1]d}}`, i))
	}
	for input, want := range map[string]string{
		`{"v":[1,2.5,null]}`:                       "list<float64>",
		`{"v":[1,NaN]}`:                            "list<float64>",
		`{"v":{"a":1}} {"v":{"b":["2024-03-01"]}}`: "struct<a int64, b list<date>>",
		`{"v":["2024-03-01",""]}`:                  "list<string>",
		`{"v":["03/04/2024"]}`:                     "list<string>",
		`{"v":[1,"a"]}`:                            "list<json>",
		`{"v":[[1],{"a":1}]}`:                      "list<json>",
		`{"v":[1]} {"v":2}`:                        "json",
		`{"v":{}}`:                                 "json",
		`{"v":[]}`:                                 "list<string>",
		`{"v":{"a":1,"":2}}`:                       "map<string,int64>",
		lines(many...):                             "map<string,int64>",
		`{"v":` + strings.Repeat(`{"":`, 9) + "1" + strings.Repeat("}", 10): "json",
		`{"v":` + strings.Repeat("[", 31) + strings.Repeat("]", 31) + "}":   strings.Repeat("list<", 30) + "json" + strings.Repeat(">", 30),
	} {
		in := open(t, format.Options{ExactTypes: true}, file(t, input))
		if got, err := schemaOf(t, in); err != nil || got != "v "+want {
			t.Errorf("%.60s gives %s (%v), want %s", input, got, err, want)
		}
		if _, err := readAll(t, in, specOf("v "+want)); err != nil {
			t.Error(err)
		}
		var warnings []string
		in = open(t, format.Options{OnWarning: func(w string) { warnings = append(warnings, w) }}, file(t, input), file(t, `{"w":[]}`))
		if got, _ := schemaOf(t, in); got != "v json, w json" || len(warnings) != 1 || !strings.Contains(warnings[0], "--exact-types") {
			t.Errorf("%.60s gives %s and the warnings %q", input, got, warnings)
		}
	}
}

func TestNestedColumnsOfTypedFilesAreFittedToTheTable(t *testing.T) {
	for _, f := range []format.Format{format.Parquet, format.Arrow} {
		t.Run(string(f), func(t *testing.T) {
			input := convert(t, "id int64, items list<struct<qty int64, at timestamp>>",
				lines(`{"id":1,"items":[{"qty":1}]}`, `{"id":2,"items":[null,{"qty":3000000000,"at":"2024-03-01 10:00"}]}`), f)
			const first = `1|[{"qty":1,"at":null}]`
			const both = first + "\n" + `2|[null,{"qty":3000000000,"at":"2024-03-01T10:00:00"}]`
			check(t, "id int64, items list<struct<qty int64>>", []reading{
				{name: "json", columns: "id int64, items json", input: input, rows: both},
				{name: "unknown", input: input, rows: `1|[{"qty":1}]`, refusal: `row 2, column "items\[1\]\.at": .*--evolve`},
				{name: "left out", options: format.Options{IgnoreUnknown: true}, input: input, rows: `1|[{"qty":1}]` + "\n" + `2|[null,{"qty":3000000000}]`},
				{name: "too narrow", columns: "id int64, items list<struct<qty int32, at timestamp>>", input: input, rows: first, refusal: `row 2, column "items\[1\]\.qty"`},
				{name: "evolved", columns: "id int64, items list<struct<qty int32>>", options: format.Options{Evolve: true}, input: input, rows: both},
				{name: "a zone", columns: "id int64, items list<struct<qty int64, at timestamptz>>", options: format.Options{TimeZone: time.FixedZone("", 3600)},
					input: input, rows: strings.Replace(both, "10:00:00", "09:00:00Z", 1)},
				{name: "from json", input: convert(t, "id int64, items json", `{"id":1,"items":[{"qty":1}]}`, f), rows: `1|[{"qty":1}]`},
			})
		})
	}
}

func TestRandomNestedValuesComeBackFromEveryFormat(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 1))
		typ := columntest.Nested(r, 3)
		v := columntest.Vector(r, typ, []int{1, 70, 70, 5000}[seed%4])
		columns, want := "n int64, v "+typ.String(), make([]string, v.Len)
		var json strings.Builder
		for row := range want {
			value := string(text.AppendJSON(nil, v, row))
			fmt.Fprintf(&json, `{"n":1,"v":%s}`+"\n", value)
			if want[row] = "1|" + value; v.IsNull(row) {
				want[row] = "1|NULL"
			}
		}
		for _, f := range []format.Format{format.CSV, format.JSON, format.JSONL, format.Parquet, format.Arrow} {
			got, err := readAll(t, open(t, format.Options{}, file(t, convert(t, columns, json.String(), f))), specOf(columns))
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("seed %d: %s does not come back from %s (%v)", seed, typ, f, err)
			}
		}
	}
}

const nestedEvent = `{"schema":{"fields":[{"field":"after","fields":[{"field":"id","type":"int64"},` +
	`{"field":"days","type":"array","items":{"type":"int32","name":"io.debezium.time.Date"}},` +
	`{"field":"who","type":"struct","fields":[{"field":"z","type":"bytes"},{"field":"a","type":"string","name":"io.debezium.data.Json"}]},` +
	`{"field":"m","type":"map","keys":{"type":"int32"},"values":{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}}]}]},` +
	`"payload":{"op":"c","after":{"id":1,"days":[19783,null],"who":{"z":"AAH/","a":"[1]"},"m":[[7,"+DE="]]},"source":{"connector":"mysql","lsn":1}}}`

func TestCapturedNestedValuesAreDecoded(t *testing.T) {
	const columns = "id int64, days list<date>, who struct<z binary, a json>, m map<int32,decimal(38,2)>"
	if got, err := schemaOf(t, open(t, format.Options{ExactTypes: true}, file(t, nestedEvent))); got != columns {
		t.Errorf("the columns are %s (%v)", got, err)
	}
	if got, err := schemaOf(t, open(t, format.Options{}, file(t, nestedEvent))); got != "id int64, days json, who json, m json" {
		t.Errorf("without exact types the columns are %s (%v)", got, err)
	}
	const row = `+I|1|["2024-03-01",null]|{"z":"AAH/","a":[1]}|{"7":-19.99}`
	narrow := strings.Replace(columns, ", a json", "", 1)
	check(t, columns, []reading{
		{name: "with a schema", input: nestedEvent, rows: row},
		{name: "without", input: `{"op":"c","after":{"id":1,"days":[19783,null],"who":{"z":"AAH/","a":[1]},"m":[[7,"+DE="]]},"source":{"connector":"mysql"}}`, rows: row},
		{name: "in doubt", input: `{"op":"c","after":{"id":1,"m":{"7":"1234"}},"source":{"connector":"mysql"}}`, refusal: `line 1, column "m\["7"\]": .*--decimal-handling`},
		{name: "unknown", columns: narrow, input: nestedEvent, refusal: `"who\.a": .*--evolve`},
		{name: "left out", columns: narrow, options: format.Options{IgnoreUnknown: true}, input: nestedEvent, rows: strings.Replace(row, `,"a":[1]`, "", 1)},
		{name: "added", columns: narrow, options: format.Options{Evolve: true}, input: nestedEvent, rows: row},
		{name: "Canal", columns: "id int64, l list<int32>", options: format.Options{Format: format.Canal}, input: `{"type":"INSERT","data":[{"id":"1","l":"[1, 2]"}]}`, rows: "+I|1|[1,2]"},
		{name: "Maxwell", columns: "id int64, l list<string>", input: `{"database":"d","table":"t","type":"insert","ts":1,"data":{"id":1,"l":["a"]}}`, rows: `+I|1|["a"]`},
	})
}

// TestNestedFilesComeBackAsPyArrowReadsThem loads each file into a table of its own types, and has PyArrow compare the exports with it.
func TestNestedFilesComeBackAsPyArrowReadsThem(t *testing.T) {
	python := os.Getenv("TARN_PYTHON")
	if python == "" {
		t.Skip("TARN_PYTHON does not name a Python with pyarrow")
	}
	ctx, dir, paths := t.Context(), t.TempDir(), sharedData(t, "parquet/list_columns.parquet")
	for _, name := range []string{"nested_maps.snappy", "nulls.snappy", "datapage_v2.snappy"} {
		paths = append(paths, sharedData(t, "parquet/"+name+".parquet")...)
	}
	run := func(arguments ...string) {
		if out, err := exec.Command(python, append([]string{"testdata/pyarrow_nested.py"}, arguments...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	run("write", dir)
	paths = append(paths, must(filepath.Glob(filepath.Join(dir, "*")))...)
	lake := must(table.Open(t.TempDir(), table.Options{NoMaintenance: true}))
	defer lake.Close()
	for i, path := range paths {
		in := open(t, format.Options{ExactTypes: true}, path)
		loaded := must(lake.Create(ctx, fmt.Sprint("t", i), table.Spec{Schema: must(in.Schema(ctx))}))
		if err := in.Load(ctx, loaded, table.LoaderOptions{}); err != nil {
			t.Fatal(err)
		}
		for _, f := range []format.Format{format.Parquet, format.Arrow} {
			var out bytes.Buffer
			w := must(format.NewWriter(&out, must(loaded.Spec(ctx)).Schema, format.WriterOptions{Format: f}))
			for batch, err := range loaded.Scan(ctx, table.Query{}) {
				must(0, w.Write(must(batch, err)))
			}
			must(0, w.Close())
			save(t, filepath.Join(dir, "back", filepath.Base(path)+"."+string(f)), out.String())
		}
	}
	run(append([]string{"compare", filepath.Join(dir, "back")}, paths...)...)
}
