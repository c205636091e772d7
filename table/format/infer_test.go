package format_test

import (
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table/format"
)

func TestSchemaLosesNothing(t *testing.T) {
	for _, c := range []struct{ want, values, back string }{
		{"int64", "1 -2 9223372036854775807", ""},
		{"float64", "1 1.5 NaN", ""},
		{"float64", "0.1 1e+300", ""},
		{"float64", "1,5 2", "1.5 2"},
		{"int64", "1,234,567 1,000", "1234567 1000"},
		{"string", "00501 10001", ""},
		{"string", "+4930123 +15550100", ""},
		{"string", "1 x", ""},
		{"string", "0E0 00M", ""},
		{"string", "1.2.10 1.2.11", ""},
		{"string", "10.100.200.100", ""},
		{"string", "1e999", ""},
		{"string", "NaN", ""},
		{"string", "9007199254740993 0.5", ""},
		{"decimal(38,0)", "12345678901234567890 1", ""},
		{"decimal(38,2)", "123456789012345678.91 1.50", ""},
		{"string", strings.Repeat("1", 39), ""},
		{"bool", "true FALSE", "true false"},
		{"string", "Y N", ""},
		{"date", "2024-03-01 1969-12-31", ""},
		{"date", "03/04/2024 13/04/2024", "2024-04-03 2024-04-13"},
		{"timestamp", "2024-03-01T10:00:00.5 2024-03-02", "2024-03-01T10:00:00.5 2024-03-02T00:00:00"},
		{"timestamptz", "2024-03-01T10:00:00Z", ""},
		{"date", "2024-03-01 infinity", ""},
		{"timestamp", "-infinity 2024-03-01T10:00:00", ""},
		{"timestamptz", "2024-03-01T10:00:00Z infinity", ""},
		{"float64", "1 Infinity", "1 Inf"},
		{"string", "infinity", ""},
		{"string", "2024-03-01 NaN", ""},
		{"string", "2024-03-01T10:00:00Z 2024-03-01T10:00:00", ""},
		{"string", "2024-03-01T10:00:00.123456789", ""},
		{"string", "13/04/2024 04/13/2024", ""},
	} {
		t.Run(c.values, func(t *testing.T) {
			in := pipe(t, format.Options{}, strings.NewReader(columnOf(strings.Fields(c.values)...)))
			if got, err := schemaOf(t, in); got != "v "+c.want {
				t.Fatalf("got %q, %v, want %s", got, err, c.want)
			}
			if c.back == "" {
				c.back = c.values
			}
			if rows, err := readAll(t, in, specOf("v "+c.want)); strings.Join(rows, " ") != c.back {
				t.Errorf("read back %q, %v", rows, err)
			}
		})
	}
}

func TestSchemaOfFiles(t *testing.T) {
	for _, c := range []struct {
		name, want, refusal string
		files               []string
	}{
		{name: "title and semicolons", files: []string{"Price list\n\n Id ;Price\n1;1,5\n2;2\n"}, want: "Id int64, Price float64"},
		{name: "title right above", files: []string{"Sales report\nid,name,n\n1,a,2\n"}, want: "id int64, name string, n int64"},
		{name: "no values", files: []string{"a,b\n,1\n"}, want: "a string, b int64"},
		{name: "only a header", files: []string{"a\tb\n"}, want: "a string, b string"},
		{name: "an unnamed index", files: []string{",a,\n0,x,\n1,y,\n"}, want: "column1 int64, a string"},
		{name: "changes", files: []string{"_commit,_op,a\n1,+I,2\n"}, want: "a int64"},
		{name: "a float that comes late", files: []string{"n\n" + strings.Repeat("1000000\n", 300000) + "0.5\n"}, want: "n float64"},
		{name: "JSON", files: []string{`{"a":1,"b":"2","c":{"d":1}}{"a":1.5,"e":true,"f":"2024-03-01","c":1}`}, want: "a float64, b string, c json, e bool, f date"},
		{name: "several", files: []string{"a,b\n1,x\n", `{"A":1.5,"c":1}`}, want: "a float64, b string, c int64"},
		{name: "change capture", files: []string{`{"op":"c","after":{"id":1,"x":null}}{"op":"c","after":{"id":2,"x":0.5}}`}, want: "id int64, x float64"},
		{name: "open decimal mark", files: []string{columnOf("1,234")}, refusal: `line 2, column "v".*--decimal`},
		{name: "open delimiter", files: []string{"a,b;c\n1,2;3\n"}, refusal: `--delimiter`},
		{name: "ragged", files: []string{"a,b\n1,2\n3,4\n5\n"}, refusal: `line 4`},
		{name: "reserved", files: []string{"a,_carried\n1,2\n"}, refusal: `reserved`},
		{name: "a name that wraps", files: []string{"id,\"Unit\r\nprice\"\n1,2\n"}, want: "id int64, Unit price int64"},
		{name: "no name", files: []string{`{"":1}`}, refusal: `needs a name`},
		{name: "empty", files: []string{""}, refusal: `empty`},
	} {
		t.Run(c.name, func(t *testing.T) {
			var paths []string
			for _, content := range c.files {
				paths = append(paths, file(t, content))
			}
			got, err := schemaOf(t, open(t, format.Options{}, paths...))
			wantRefusal(t, err, c.refusal)
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEvolveTakesNewColumnsAndWiderValues(t *testing.T) {
	evolve := format.Options{Evolve: true}
	check(t, "id int64, n int32, d decimal(3,1)", []reading{
		{name: "CSV", options: evolve, input: "id,zip,x\n1,00501,1\n2,10001,1.5\n", rows: "1|~|~|zip=00501|x=1\n2|~|~|zip=10001|x=1.5"},
		{name: "JSON", options: evolve, input: `{"id":1}{"id":2,"tags":["a"]}`, rows: "1|~|~\n2|~|~|tags=[\"a\"]"},
		{name: "wider", options: evolve, input: "id,n,d\n1,1,1\n2,3000000000,1234.5\n", rows: "1|1|1.0\n2|3000000000|1234.5"},
		{name: "no other type", options: evolve, input: "id,n\n1,1\n2,x\n", rows: "1|1|~", refusal: `line 3, column "n"`},
		{name: "change capture", options: evolve, input: `{"op":"c","after":{"id":1}}{"op":"c","after":{"id":2,"n":3000000000,"s":"x"}}`, rows: "+I|1|~|~\n+I|2|3000000000|~|s=x"},
	})
}
