package columnar_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// allocated returns how many bytes are allocated while do runs.
func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// everyType returns a file that tarn wrote, with a column of each type.
func everyType(name format.Format) []byte {
	const columns = "b bool, i int32, n int64, f float32, x float64, d decimal(20,2), s string, y binary, j json, day date, at timestamp, z timestamptz, " +
		"l list<struct<a int32, m map<string,list<uuid>>>>"
	const rows = "b,i,n,f,x,d,s,y,j,day,at,z,l\n" +
		"true,1,2,0.5,1e9,1.25,é,AAH/,[1],2024-03-01,2024-03-01T10:00:00,2024-03-01T10:00:00Z," +
		`"[{""a"":1,""m"":{""k"":[null],""e"":[]}},null]"` + "\n,,7,,,,,,,,,,\n"
	spec := table.Spec{Schema: must(table.ParseSchema(columns))}
	in := must(format.Open([]string{"-"}, format.Options{Stdin: strings.NewReader(rows)}))
	defer in.Close()
	var out bytes.Buffer
	w := must(format.NewWriter(&out, spec.Schema, format.WriterOptions{Format: name}))
	for b, err := range in.Batches(context.Background(), spec) {
		must(0, w.Write(must(b, err)))
	}
	must(0, w.Close())
	return out.Bytes()
}

// fuzzFormat checks that any input is read in bounded memory, or else is refused with ErrInvalid.
func fuzzFormat(f *testing.F, name format.Format, seeds ...[]byte) {
	for _, seed := range append(seeds, everyType(name)) {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "in")
	spec := table.Spec{Schema: must(table.ParseSchema("n int64"))}
	f.Fuzz(func(t *testing.T, input []byte) {
		must(0, os.WriteFile(path, input, 0o666))
		readBounded(t, path, format.Options{Format: name, Evolve: true}, spec)
		readBounded(t, path, format.Options{Format: name, Evolve: true, ExactTypes: true}, spec)
	})
}

func readBounded(t *testing.T, path string, o format.Options, spec table.Spec) {
	in := must(format.Open([]string{path}, o))
	defer in.Close()
	taken := allocated(func() {
		var rows int64
		for b, err := range in.Batches(t.Context(), spec) {
			if err != nil {
				if !errors.Is(err, table.ErrInvalid) {
					t.Errorf("an error of no class: %v", err)
				}
				return
			}
			rows += b.NumRows()
			if rows > 5000 { // a few bytes can rightly hold any number of rows
				return
			}
		}
	})
	if taken > 2<<30 {
		t.Errorf("it took %d MiB", taken>>20)
	}
}

func FuzzParquet(f *testing.F) {
	var seeds [][]byte
	for _, path := range must(filepath.Glob("../../../../../shared/data/parquet/*.parquet")) {
		seeds = append(seeds, must(os.ReadFile(path)))
	}
	fuzzFormat(f, format.Parquet, seeds...)
}

func batchOf(t arrow.DataType, json string) arrow.RecordBatch {
	values, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(json))
	s := arrow.NewSchema([]arrow.Field{{Name: "c0", Type: t, Nullable: true}}, nil)
	return array.NewRecordBatch(s, []arrow.Array{must(values, err)}, int64(values.Len()))
}

func arrowStream(t arrow.DataType, json string, options ...ipc.Option) []byte {
	var out bytes.Buffer
	batch := batchOf(t, json)
	w := ipc.NewWriter(&out, append(options, ipc.WithSchema(batch.Schema()))...)
	must(0, errors.Join(w.Write(batch), w.Close()))
	return out.Bytes()
}

func FuzzArrow(f *testing.F) {
	var file bytes.Buffer
	numbers := batchOf(arrow.PrimitiveTypes.Int64, "[1,null,-3,4,5,6,7,8,9]")
	w := must(ipc.NewFileWriter(&file, ipc.WithSchema(numbers.Schema()), ipc.WithLZ4()))
	must(0, errors.Join(w.Write(numbers), w.Close()))
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	nested := arrow.ListOf(arrow.StructOf(arrow.Field{Name: "a", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.Null)}))
	fuzzFormat(f, format.Arrow, file.Bytes(),
		arrowStream(nested, `[[{"a":[{"key":"k","value":null}]}],null]`),
		arrowStream(words, `["a",null,"a"]`, ipc.WithZstd()),
		arrowStream(arrow.BinaryTypes.StringView, `["a","longer than twelve bytes"]`),
		arrowStream(arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String), `["a","a","b"]`),
		arrowStream(arrow.ListViewOf(arrow.PrimitiveTypes.Int8), `[[1,2],[]]`))
}
