package postgres_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// json returns the values of a table's column v, by id, as tarn prints them.
func (f fixture) json(name string) map[int]string {
	t, err := f.Lake.Table(f.Context(), name)
	f.Must(err)
	schema, err := t.Schema(f.Context())
	f.Must(err)
	var out bytes.Buffer
	w, err := format.NewWriter(&out, schema, format.WriterOptions{Format: format.JSONL})
	f.Must(err)
	for batch, err := range t.Scan(f.Context(), table.Query{}) {
		f.Must(err)
		f.Must(w.Write(batch))
	}
	f.Must(w.Close())
	values := map[int]string{}
	for line := range strings.Lines(out.String()) {
		var id int
		_, err := fmt.Sscanf(line, `{"id":%d`, &id)
		f.Must(err)
		_, value, _ := strings.Cut(line, `"v":`)
		values[id] = strings.TrimSuffix(value, "}\n")
	}
	return values
}

func TestEveryTypeIsTheSameByTheCopyByTheLogAndAsADefault(t *testing.T) {
	const text = "" // no type of tarn's holds it
	cases := []struct {
		declared, lands string
		values          []string // a literal, and then its JSON
	}{
		{"bool", "bool", []string{"true", "true", "false", "false"}},
		{"smallint", "int32", []string{"-32768", "-32768"}},
		{"int", "int32", []string{"-2147483648", "-2147483648", "2147483647", "2147483647"}},
		{"bigint", "int64", []string{"-9223372036854775808", "-9223372036854775808", "9223372036854775807", "9223372036854775807"}},
		{"oid", "int64", []string{"4294967295", "4294967295"}},
		{"real", "float32", []string{"1.1754944e-38", "1.1754944e-38", "NaN", `"NaN"`}},
		{"double precision", "float64", []string{"0.30000000000000004", "0.30000000000000004", "-Infinity", `"-Inf"`}},
		{"numeric(38,10)", "decimal(38,10)", []string{"-9999999999999999999999999999.9999999999", "-9999999999999999999999999999.9999999999", "0.5", "0.5000000000"}},
		{"numeric(38,38)", "decimal(38,38)", []string{"0.5", "0.50000000000000000000000000000000000000"}},
		{"numeric(2,-3)", "decimal(5,0)", []string{"12345", "12000"}},
		{"numeric(2,4)", "decimal(4,4)", []string{"0.0012", "0.0012"}},
		{"numeric", text, []string{"1e45", `"1000000000000000000000000000000000000000000000"`, "NaN", `"NaN"`}},
		{"numeric(39,0)", text, []string{"7", `"7"`}},
		{"text", "string", []string{"tab\there \\ \"é\"", `"tab\there \\ \"é\""`, "", `""`, "NULL", `"NULL"`}},
		{"char(4)", "string", []string{"ab", `"ab  "`}},
		{"bytea", "binary", []string{`\x00ff5c`, `"AP9c"`, "", `""`}},
		{"date", "date", []string{"2024-02-29", `"2024-02-29"`, "0001-01-01", `"0001-01-01"`, "infinity", `"infinity"`, "-infinity", `"-infinity"`}},
		{"date", "date", []string{"0044-03-15 BC", `"-0043-03-15"`, "12345-06-07", `"+12345-06-07"`}},
		{"time", "time", []string{"23:59:59.00001", `"23:59:59.00001"`, "24:00:00", `"24:00:00"`}},
		{"timestamp", "timestamp", []string{"1969-12-31 23:59:59.5", `"1969-12-31T23:59:59.5"`, "-infinity", `"-infinity"`}},
		{"timestamptz", "timestamptz", []string{"1900-01-01 05:30:00.123456+05:30", `"1900-01-01T00:00:00.123456Z"`, "infinity", `"infinity"`}},
		{"uuid", "uuid", []string{"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`}},
		{"jsonb", "json", []string{`[1,{"a":null}]`, `[1,{"a":null}]`}},
		{"mood", "string", []string{"so so", `"so so"`}},
		{"price", "decimal(7,2)", []string{"1.5", "1.50"}},
		{"int[]", "list<int32>", []string{"{1,NULL,3}", "[1,null,3]", "{}", "[]"}},
		{"text[]", "list<string>", []string{`{"a,b","NULL",NULL,"","q\"\\","{"}`, `["a,b","NULL",null,"","q\"\\","{"]`}},
		{"bytea[]", "list<binary>", []string{`{"\\x00ff5c"}`, `["AP9c"]`}},
		{"price[]", "list<decimal(7,2)>", []string{"{2}", "[2.00]"}},
		{"mood[]", "list<string>", []string{"{good}", `["good"]`}},
		{"uuid[]", "list<uuid>", []string{"{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}", `["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]`}},
		{"bool[]", "list<bool>", []string{"{t,NULL,f}", "[true,null,false]"}},
		{"int[][]", text, []string{"{{1,2},{3,4}}", `"{{1,2},{3,4}}"`}},
		{"interval", text, []string{"1 year 36 hours", `"1 year 36:00:00"`}},
		{"box", text, []string{"(1,2),(0,0)", `"(1,2),(0,0)"`}},
		{"inet", text, []string{"10.0.0.1", `"10.0.0.1"`}},
		{"tstzrange", text, []string{"[2024-01-01 00:00+01,)", `"[\"2023-12-31 23:00:00+00\",)"`}},
		{"pair", text, []string{"(1,x)", `"(1,x)"`}},
	}
	f := newFixture(t, "CREATE TYPE mood AS ENUM ('good', 'so so')", "CREATE DOMAIN price AS numeric(7,2)", "CREATE TYPE pair AS (a int, b text)")
	insert := func(first int) {
		for i, c := range cases {
			f.Exec(fmt.Sprintf("INSERT INTO t%d VALUES (%d, NULL)", i, first))
			for j := 0; j < len(c.values); j += 2 {
				f.Exec(fmt.Sprintf("INSERT INTO t%d VALUES (%d, '%s')", i, first+1+j, c.values[j]))
			}
		}
	}
	for i, c := range cases {
		f.Exec(fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, v %s); CREATE TABLE d%[1]d (id int PRIMARY KEY); INSERT INTO d%[1]d VALUES (0)", i, c.declared))
	}
	insert(0)
	f.CatchUp()
	insert(100)
	for i, c := range cases {
		f.Exec(fmt.Sprintf("ALTER TABLE d%d ADD v %s DEFAULT '%s'", i, c.declared, c.values[0]))
	}
	f.CatchUp()
	for i, c := range cases {
		name := fmt.Sprint("t", i)
		if named := strings.Contains(f.Said(), name+".v lands as its text"); named != (c.lands == text) {
			t.Errorf("%s is named as text: %v", c.declared, named)
		} else if named {
			c.lands = "string"
		}
		if got := f.Columns(name); got != "id int32, v "+c.lands || f.Copies(name) != 1 {
			t.Errorf("%s lands as %s in %d copies, want %s", c.declared, got, f.Copies(name), c.lands)
		}
		got := f.json(name)
		if got[0] != "null" || got[100] != "null" {
			t.Errorf("a NULL %s is %s and %s", c.declared, got[0], got[100])
		}
		for j := 0; j < len(c.values); j += 2 {
			if want := c.values[j+1]; got[1+j] != want || got[101+j] != want {
				t.Errorf("the %s %s is %s by the copy and %s by the log, want %s", c.declared, c.values[j], got[1+j], got[101+j], want)
			}
		}
		if got := f.json(fmt.Sprint("d", i))[0]; got != c.values[1] {
			t.Errorf("the default %s of a %s is %s, want %s", c.values[0], c.declared, got, c.values[1])
		}
	}
	f.ExpectNoDifference()
}

func TestAValueThatDoesNotFitStopsTheMirrorUntilItsColumnHasAnotherType(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, price numeric(5,2), grid int[], exact numeric)", "INSERT INTO t VALUES (1, 1, '{1}', 1.5)")
	f.Must(f.Once(source.Options{Types: map[string]string{"t.exact": "decimal(9,3)"}}))
	f.Exec("INSERT INTO t VALUES (2, 'NaN', '{{1},{2}}', 2)")
	f.refuses(f.Once(source.Options{}), `"NaN"`, "--type public.t.price=string")
	f.refuses(f.Once(source.Options{Types: map[string]string{"public.t.price": "string"}}), "one dimension", "--type public.t.grid=string")
	f.Must(f.Once(source.Options{Types: map[string]string{"t.grid": "string"}}))
	if got := f.Columns("t"); got != "id int32, price string, grid string, exact decimal(9,3)" {
		t.Errorf("the columns are %s", got)
	}
	f.Expect("t", "1|1.00|{1}|1.5", "2|NaN|{{1},{2}}|2")

	f.Exec("ALTER TABLE t RENAME exact TO fine", "INSERT INTO t (id, fine) VALUES (3, 0.0001)")
	f.refuses(f.Once(source.Options{}), "0.0001", "--type t.fine=string")
	f.refuses(f.Once(source.Options{Types: map[string]string{"t.nothing": "string"}}), `"t.nothing"`)
	f.refuses(f.Once(source.Options{Types: map[string]string{"t.fine": "strong"}}), "strong")

	f.Exec("CREATE TABLE other AS SELECT 1 AS n")
	f.Must(f.Once(source.Options{Tables: []string{"other"}}))
	f.Expect("other", "1")
}

func TestAMirrorGoesOnOnceTheValueThatStoppedItIsGone(t *testing.T) {
	f := newFixture(t, "CREATE TABLE mended (n numeric(3))", "CREATE TABLE dropped (n numeric(3))", `CREATE TABLE "float" (n numeric(3))`)
	f.Must(f.Once(source.Options{Types: map[string]string{"float.n": "float64"}}))
	f.Exec(`INSERT INTO "float" VALUES ('NaN')`, "INSERT INTO mended VALUES ('NaN')", "INSERT INTO dropped VALUES ('NaN')", "UPDATE mended SET n = 1")
	f.refuses(f.Once(source.Options{}), "--recopy public.mended")
	f.refuses(f.Once(source.Options{Recopy: []string{"public.mended"}}), "public.dropped.n")
	f.Exec("DROP TABLE dropped")
	f.CatchUp()
	f.Expect("mended", "1")
	f.Expect("float", "NaN")
}

func TestGeneratedColumnsComeThroughOrAreNamed(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED, _op int)", "INSERT INTO t VALUES (1)")
	recent := f.Query("SELECT current_setting('server_version_num')::int >= 180000")[0] == "true"
	if recent {
		f.Exec("ALTER TABLE t ADD thrice int GENERATED ALWAYS AS (3 * id) VIRTUAL", "CREATE TABLE whole (LIKE t INCLUDING ALL)", "ALTER TABLE whole REPLICA IDENTITY FULL")
	}
	f.CatchUp()
	f.Exec("INSERT INTO t VALUES (2)", "UPDATE t SET id = 3 WHERE id = 1")
	f.CatchUp()
	f.ExpectSaid("t._op lands as _op_")
	if recent {
		f.Expect("t", "2|4|(null)", "3|6|(null)")
		f.ExpectSaid(`t lacks the generated column "thrice"`)
		f.Exec("UPDATE whole SET id = 1") // which the server would refuse if it were published
	} else {
		f.Expect("t", "2|(null)", "3|(null)")
		f.ExpectSaid(`t lacks the generated column "twice"`)
	}
}
