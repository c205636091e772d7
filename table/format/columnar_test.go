package format_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// convert returns some input in another format.
func convert(t testing.TB, columns, input string, to format.Format) string {
	t.Helper()
	var out bytes.Buffer
	spec := table.Spec{Schema: must(table.ParseSchema(columns))}
	w := must(format.NewWriter(&out, spec.Schema, format.WriterOptions{Format: to}))
	for b, err := range pipe(t, format.Options{}, strings.NewReader(input)).Batches(t.Context(), spec) {
		if err == nil {
			err = w.Write(b)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTypedFilesAreFittedToTheTable(t *testing.T) {
	for _, f := range []format.Format{format.Parquet, format.Arrow} {
		t.Run(string(f), func(t *testing.T) {
			numbers := convert(t, "ID int32, n int64", "ID,n\n1,1\n2,3000000000\n3,3\n", f)
			times := convert(t, "id int64, at timestamp", "id,at\n1,2024-03-01T10:00:00\n", f)
			check(t, "id int64, n float64", []reading{
				{name: "other types and case", input: numbers, rows: "1|1\n2|3000000000\n3|3"},
				{name: "gzipped", input: gzipped(numbers), rows: "1|1\n2|3000000000\n3|3"},
				{name: "a value that does not fit", columns: "id int64, n int32", input: numbers, rows: "1|1", refusal: `in row 2, column "n": 3000000000`},
				{name: "widened", columns: "id int64, n int32", options: format.Options{Evolve: true}, input: numbers, rows: "1|1\n2|3000000000\n3|3"},
				{name: "unknown column", input: times, refusal: `in: .*"at"; --evolve`},
				{name: "added", options: format.Options{Evolve: true}, input: times, rows: "1|~|at=2024-03-01T10:00:00"},
				{name: "a zone", columns: "id int64, at timestamptz", options: format.Options{TimeZone: time.FixedZone("", 3600)}, input: times, rows: "1|2024-03-01T09:00:00Z"},
				{name: "column twice", input: convert(t, "n int64, N int64", "n,N\n1,2\n", f), refusal: `"n" twice`},
				{name: "no rows", input: convert(t, "id int64", "id\n", f)},
				{name: "cut off", input: numbers[:len(numbers)/2], refusal: `in: .*cut off`},
				{name: "not that format", options: format.Options{Format: f}, input: "id,n\n1,2\n", refusal: `in: the (Parquet|Arrow)`},
			})
		})
	}
}

func TestStringsOfTypedFilesHeedTheOptions(t *testing.T) {
	german := format.Options{DateOrder: "dmy", Decimal: ",", Nulls: []string{"NA"}}
	for _, f := range []format.Format{format.Parquet, format.Arrow} {
		t.Run(string(f), func(t *testing.T) {
			of := func(values ...string) string { return convert(t, "v string", columnOf(values...), f) }
			check(t, "v date", []reading{
				{name: "dates", options: german, input: of("03/04/2024", "NA", ""), rows: "2024-04-03\nNULL\nNULL"},
				{name: "times", columns: "v timestamptz", options: format.Options{DateOrder: "mdy", TimeZone: time.FixedZone("", 3600)},
					input: of("03/04/2024 10:00"), rows: "2024-03-04T09:00:00Z"},
				{name: "numbers", columns: "v float64", options: german, input: of("1,234", "1.234"), rows: "1.234\n1234"},
				{name: "strings stay", columns: "v string", options: german, input: of("NA"), rows: "NA"},
				{name: "in doubt", input: of("13/04/2024", "03/04/2024"), rows: "2024-04-13", refusal: `row 2, column "v": .*--date-order`},
				{name: "against the option", options: german, input: of("04/13/2024"), refusal: `row 1, .*--date-order`},
				{name: "a word for NULL", input: of("NA"), refusal: `--null 'NA'`},
			})
		})
	}
	dictionary := array.NewDictionaryArray(&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.LargeString},
		fromJSON(arrow.PrimitiveTypes.Int8, "[0]"), fromJSON(arrow.BinaryTypes.LargeString, `["1.500"]`))
	check(t, "c0 float64", []reading{
		{name: "a dictionary", options: german, input: arrowOf(dictionary), rows: "1500"},
		{name: "a long decimal is no string", options: german, input: arrowOf(fromJSON(&arrow.Decimal256Type{Precision: 50, Scale: 3}, `["1.500"]`)), rows: "1.5"},
	})
}

// readOwn returns a file's schema, and its rows in that.
func readOwn(t *testing.T, path string) (*arrow.Schema, []string) {
	t.Helper()
	in := open(t, format.Options{}, path)
	schema, err := in.Schema(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	rows, err := readAll(t, in, table.Spec{Schema: schema})
	if err != nil {
		t.Fatal(err)
	}
	return schema, rows
}

func TestValuesAreThoseThatPyArrowReads(t *testing.T) {
	python := os.Getenv("TARN_PYTHON")
	if python == "" {
		t.Skip("TARN_PYTHON does not name a Python with pyarrow")
	}
	public := slices.DeleteFunc(sharedData(t, "parquet/*.parquet"), func(path string) bool { return strings.Contains(path, "int96_from_spark") })
	dir := t.TempDir()
	if out, err := exec.Command(python, append([]string{"testdata/pyarrow_files.py", dir}, public...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, path := range slices.Concat(public, must(filepath.Glob(dir+"/*.parquet")), must(filepath.Glob(dir+"/*.arrow"))) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			schema, got := readOwn(t, path)
			want, err := readAll(t, open(t, format.Options{}, filepath.Join(dir, filepath.Base(path)+".expected")), table.Spec{Schema: schema})
			if err != nil || len(got) != len(want) {
				t.Fatalf("%d rows, want %d, %v", len(got), len(want), err)
			}
			for i := range got {
				if got[i] != want[i] {
					t.Fatalf("row %d is\n%q, want\n%q", i, got[i], want[i])
				}
			}
		})
	}
}

// PyArrow overflows on this file. The values are those that Spark was given.
func TestSparksFarTimestamps(t *testing.T) {
	_, got := readOwn(t, sharedData(t, "parquet/int96_from_spark.parquet")[0])
	want := []string{"2024-01-01T20:34:56.123456", "2024-01-01T01:00:00", "9999-12-31T03:00:00", "2024-12-30T23:00:00", "NULL", "+290000-12-30T23:00:00"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDurationsKeepTheirUnit(t *testing.T) {
	seconds, millis := arrowOf(fromJSON(arrow.FixedWidthTypes.Duration_s, "[90,null]")), arrowOf(fromJSON(arrow.FixedWidthTypes.Duration_ms, "[-1500]"))
	if got, err := schemaOf(t, open(t, format.Options{}, file(t, seconds))); got != "c0 string" {
		t.Errorf("the schema is %q, %v", got, err)
	}
	inSeconds := format.Options{TimeUnit: time.Second}
	check(t, "c0 int64", []reading{
		{name: "as text", columns: "c0 string", input: millis, rows: "PT-1.5S"},
		{name: "nested", columns: "c0 json", input: arrowOf(fromJSON(arrow.ListOf(arrow.FixedWidthTypes.Duration_s), "[[90]]")), rows: `["PT90S"]`},
		{name: "as their count", input: seconds, rows: "90\nNULL"},
		{name: "in a finer unit", options: format.Options{TimeUnit: time.Microsecond}, input: seconds, rows: "90000000\nNULL"},
		{name: "in a coarser unit", columns: "c0 decimal(9,1)", options: inSeconds, input: millis, rows: "-1.5"},
		{name: "never rounded", options: inSeconds, input: millis, refusal: `row 1, column "c0"`},
		{name: "not a time", columns: "c0 timestamp", options: inSeconds, input: millis, refusal: `row 1, column "c0"`},
	})
	wantWarnings(t, format.Options{}, "c0 int64", seconds, `counts of s, .*--time-unit.*"c0"`)
	_, err := readAll(t, open(t, format.Options{}, file(t, seconds), file(t, millis)), specOf("c0 int64"))
	wantRefusal(t, err, `in ms, and an earlier file in s.*--time-unit`)
}

func TestATimeIsNotTakenForACount(t *testing.T) {
	morning := arrowOf(fromJSON(&arrow.TimestampType{Unit: arrow.Second}, "[36000]"))
	_, err := readAll(t, open(t, format.Options{}, file(t, morning)), specOf("c0 date"))
	wantRefusal(t, err, `does not fit a date without loss$`)
}

func TestEncryptedParquetIsToldFromText(t *testing.T) {
	check(t, "parent string", []reading{
		{name: "an encrypted column first", input: "PARE\x2c\x00\x00\x00\x93\x11PARE", refusal: `encrypted`},
		{name: "a plain column first", input: "PARE\x15\x04\x15\x20\x15\x20PARE", refusal: `encrypted`},
		{name: "a plain footer", input: "PAR1\x2a\x00\x00\x00\x93\x11", refusal: `Parquet`},
		{name: "CSV", input: "PARENT\na\n", rows: "a"},
	})
}
