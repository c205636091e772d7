package format_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// specOf reads a schema. A column called id is the key, and one called ts orders.
func specOf(columns string) table.Spec {
	spec := table.Spec{Schema: must(table.ParseSchema(columns))}
	if spec.Schema.HasField("id") {
		spec.Key = []string{"id"}
	}
	if spec.Schema.HasField("ts") {
		spec.OrderBy = "ts"
	}
	return spec
}

// show spells each row as its op, if it has one, and its values in the order of the spec, parted by bars. A column
// that the row does not carry is ~, and one that the spec lacks comes last, as name=value.
func show(spec table.Spec, b format.Batch) []string {
	var names []string
	vectors := map[string]*column.Vector{}
	for _, f := range spec.Schema.Fields() {
		names = append(names, f.Name)
	}
	for i, f := range b.Schema().Fields() {
		vectors[f.Name] = vectorOf(f, b.Column(i))
		if !slices.Contains(names, f.Name) && f.Name[0] != '_' {
			names = append(names, f.Name)
		}
	}
	rows := make([]string, b.NumRows())
	for row := range rows {
		var cells []string
		if ops := vectors[change.OpField]; ops != nil && !ops.IsNull(row) {
			cells = append(cells, string(ops.Bytes(row)))
		}
		for i, name := range names {
			v, cell := vectors[name], "NULL"
			switch carried, at := vectors[change.CarriedField], b.Schema().FieldIndices(name); {
			case v == nil || carried != nil && carried.Bytes(row)[at[0]/8]>>(at[0]%8)&1 == 0:
				cell = "~"
			case !v.IsNull(row):
				cell = string(text.Append(nil, v, row))
			}
			if i < spec.Schema.NumFields() {
				cells = append(cells, cell)
			} else if cell != "~" {
				cells = append(cells, name+"="+cell)
			}
		}
		rows[row] = strings.Join(cells, "|")
	}
	return rows
}

// vectorOf returns a column of a batch. What the table would refuse of a nested one reads as NULL.
func vectorOf(f arrow.Field, a arrow.Array) *column.Vector {
	t := cast.Natural(f)
	if !t.IsNested() {
		return column.Borrow(a, t)
	}
	v, err := cast.Array(a, t, false)
	if err != nil {
		v = column.New(t)
		v.AppendNulls(a.Len())
	}
	return v
}

func open(t testing.TB, o format.Options, paths ...string) *format.Input {
	t.Helper()
	in, err := format.Open(paths, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close() })
	return in
}

func pipe(t testing.TB, o format.Options, r io.Reader) *format.Input {
	t.Helper()
	o.Stdin = r
	return open(t, o, "-")
}

// readAll returns the rows that precede any error.
func readAll(t testing.TB, in *format.Input, spec table.Spec) (rows []string, _ error) {
	for b, err := range in.Batches(t.Context(), spec) {
		if err != nil {
			return rows, err
		}
		rows = append(rows, show(spec, b)...)
	}
	return rows, nil
}

func save(t testing.TB, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

func file(t testing.TB, content string) string {
	return save(t, filepath.Join(t.TempDir(), "in"), content)
}

// reading is some input, and what should come of it.
type reading struct {
	name    string
	columns string
	options format.Options
	input   string
	rows    string // as show spells them, one to a line
	refusal string // a pattern for the error that follows them
}

// check reads each input from a file, from a pipe, and from a pipe that gives a byte at a time.
func check(t *testing.T, columns string, readings []reading) {
	for _, r := range readings {
		t.Run(r.name, func(t *testing.T) {
			spec := specOf(columns)
			if r.columns != "" {
				spec = specOf(r.columns)
			}
			inputs := map[string]*format.Input{
				"file": open(t, r.options, file(t, r.input)),
				"pipe": pipe(t, r.options, strings.NewReader(r.input)),
			}
			if len(r.input) < 2000 && !r.options.Evolve {
				inputs["trickle"] = pipe(t, r.options, iotest.OneByteReader(strings.NewReader(r.input)))
			}
			for way, in := range inputs {
				rows, err := readAll(t, in, spec)
				if got := strings.Join(rows, "\n"); got != r.rows {
					t.Errorf("from a %s the rows are\n%.2000s\nwant\n%.2000s", way, got, r.rows)
				}
				wantRefusal(t, err, r.refusal)
			}
		})
	}
}

// wantRefusal wants no error if the pattern is empty.
func wantRefusal(t testing.TB, err error, pattern string) {
	t.Helper()
	switch {
	case pattern == "" && err != nil:
		t.Errorf("refused: %v", err)
	case pattern == "":
	case !errors.Is(err, table.ErrInvalid) || !regexp.MustCompile(pattern).MatchString(strings.ReplaceAll(err.Error(), filepath.Dir(t.TempDir()), "")):
		t.Errorf("the error is %v, want ErrInvalid matching %s", err, pattern)
	}
}

func schemaOf(t testing.TB, in *format.Input) (string, error) {
	s, err := in.Schema(t.Context())
	if err != nil {
		return "", err
	}
	var columns []string
	for _, f := range s.Fields() {
		columns = append(columns, f.Name+" "+cast.Natural(f).String())
	}
	return strings.Join(columns, ", "), nil
}

// sharedData returns the public sample files that match a pattern, and skips the test if there are none.
func sharedData(t testing.TB, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join("../../../shared/data", pattern))
	if len(paths) == 0 {
		t.Skipf("../shared/data/%s is not there", pattern)
	}
	return paths
}

func lines(parts ...string) string { return strings.Join(parts, "\n") }
