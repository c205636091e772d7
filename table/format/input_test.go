package format_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func TestAFolderIsItsFilesInOrder(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"a.csv": "id\n1\n", "b/c.gz": gzipped(`{"id":2}`), "d": convert(t, "id int64", "id\n3\n", format.Parquet), "empty": "",
		"_SUCCESS": "x", ".a.csv.crc": "x",
	} {
		save(t, filepath.Join(dir, name), content)
	}
	in := open(t, format.Options{Stdin: strings.NewReader("id\n4\n")}, dir, "-")
	if rows, err := readAll(t, in, specOf("id int64")); err != nil || strings.Join(rows, " ") != "1 2 3 4" {
		t.Errorf("got %q, %v", rows, err)
	}
	_, err := readAll(t, in, specOf("id int64"))
	wantRefusal(t, err, "stdin can be read only once")

	in = open(t, format.Options{}, filepath.Join(dir, "b"), filepath.Join(dir, "a.csv"))
	must(readAll(t, in, specOf("id int64")))
	if read, size := in.Progress(); read != size || size != int64(len(gzipped(`{"id":2}`))+5) {
		t.Errorf("read %d of %d bytes", read, size)
	}
}

func TestPathsThatCannotBeRead(t *testing.T) {
	dir := t.TempDir()
	if _, err := format.Open([]string{filepath.Join(dir, "nope")}, format.Options{}); !errors.Is(err, table.ErrNotFound) {
		t.Errorf("a missing file gives %v", err)
	}
	_, err := format.Open([]string{dir}, format.Options{})
	wantRefusal(t, err, "no files")
	_, err = format.Open([]string{"-", "-"}, format.Options{})
	wantRefusal(t, err, "only once")
	save(t, filepath.Join(dir, "_delta_log", "0.json"), "{}")
	_, err = format.Open([]string{dir}, format.Options{})
	wantRefusal(t, err, "Delta Lake table")
}

func TestALakeIsNoInput(t *testing.T) {
	dir := t.TempDir()
	must(0, must(table.Open(dir+"/lake", table.Options{})).Close())
	save(t, dir+"/lake/data/1/a.parquet", convert(t, "id int64", "id\n7\n", format.Parquet))
	save(t, dir+"/data/a", "id\n1\n")
	save(t, dir+"/timeline/format", "id\n2\n")
	if rows, err := readAll(t, open(t, format.Options{}, dir), specOf("id int64")); err != nil || lines(rows...) != "1\n2" {
		t.Errorf("got %q, %v", rows, err)
	}
	for _, path := range []string{"/lake", "/lake/data", "/lake/data/1"} {
		_, err := format.Open([]string{dir + path}, format.Options{})
		wantRefusal(t, err, "lake's own files.*tarn scan")
	}
}

func TestFoldersNameTheColumnsThatTheirFilesLack(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/id=1/city=New%20York/a", "n\n1\n")
	save(t, dir+"/id=2/city=__HIVE_DEFAULT_PARTITION__/a", convert(t, "n int64", "n\n2\n", format.Parquet))
	save(t, dir+"/id=3/city=Rome/a", `{"n":3,"city":"Roma"}`)
	in := open(t, format.Options{}, dir)
	columns, err := schemaOf(t, in)
	if columns != "n int64, id int64, city string" {
		t.Fatalf("the schema is %q, %v", columns, err)
	}
	if rows, err := readAll(t, in, specOf(columns)); lines(rows...) != "1|1|New York\n2|2|NULL\n3|3|Roma" {
		t.Errorf("got %q, %v", rows, err)
	}
	_, err = readAll(t, in, specOf("n int64, id date"))
	wantRefusal(t, err, `folder of column "id"`)
}

// Each piece of a pipe completes one row, which must come although nothing follows it.
func TestRowsFromAQuietPipeComeAtOnce(t *testing.T) {
	stream := convert(t, "id int64, s string", "id,s\n1,a\n", format.Arrow)
	for name, c := range map[string]struct {
		options format.Options
		pieces  []string
	}{
		"CSV":        {pieces: []string{"id,s\n1,a\n", "2,b\n3,\"c\n", "\"\r"}},
		"one column": {pieces: []string{"id\n1\n", "2\n"}},
		"titled":     {pieces: []string{"Orders\nid;s\n1;a\n", "2;b\n"}},
		"JSON":       {pieces: []string{`{"id":1}`, "\n{\"id\":2}\n{\"id\":", "3}\n"}},
		"array":      {pieces: []string{`[{"id":1}`, `,{"id":2},`}},
		"gzip":       {pieces: []string{gzipped("id,s\n1,a\n"), gzipped("2,b\n")}},
		"zstd":       {pieces: []string{zstded("id,s\n1,a\n"), zstded("2,b\n")}},
		"Debezium":   {pieces: []string{"null\n" + `{"op":"c","after":{"id":1}}`, `{"op":"c","after":{"id":2}}`}},
		"Arrow":      {pieces: []string{stream[:len(stream)-8]}},
		"evolving":   {options: format.Options{Evolve: true}, pieces: []string{`{"id":1}`, `{"id":2,"new":1}`}},
		"new header": {options: format.Options{Evolve: true}, pieces: []string{"id,new\n1,1\n", "2,2\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // its clock moves only when all is blocked
				r, w := io.Pipe()
				defer w.Close()
				next, stop := iter.Pull2(pipe(t, c.options, r).Batches(t.Context(), specOf("id int64, s string")))
				defer stop()
				for i, piece := range c.pieces {
					go io.WriteString(w, piece) //nolint:errcheck // a piece that is lost is a row that never comes
					start := time.Now()
					b, err, _ := next()
					if waited := time.Since(start); err != nil || b.NumRows() != 1 || waited > 10*time.Millisecond && !c.options.Evolve || waited > time.Second/2 {
						t.Fatalf("piece %d: %v after %v", i, err, waited)
					}
				}
			})
		})
	}
}

func TestAReadEndsWithItsContextOrItsPipe(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go io.WriteString(w, "id\n1\n2") //nolint:errcheck // the test waits for the row
	var rows int64
	var last error
	for b, err := range pipe(t, format.Options{}, r).Batches(ctx, specOf("id int64")) {
		last = err
		if err == nil {
			rows += b.NumRows()
			cancel()
		}
	}
	if rows != 1 || !errors.Is(last, context.Canceled) {
		t.Errorf("%d rows, then %v; the unfinished line is no row", rows, last)
	}
	for _, start := range []string{"", "id\n1\n", `{"id":1}`, gzipped("id\n1\n")[:15], "PAR1\x15", "\xff\xff\xff\xff"} {
		_, err := readAll(t, pipe(t, format.Options{}, io.MultiReader(strings.NewReader(start), iotest.ErrReader(errFull))), specOf("id int64"))
		if !errors.Is(err, errFull) || strings.Count(err.Error(), "stdin") != 1 {
			t.Errorf("after %q a failed read gives %v", start, err)
		}
	}
}

func TestAHeadThatTricklesInIsSampledFewTimes(t *testing.T) {
	value := strings.Repeat("caf\xe9 ", 2000)
	in := pipe(t, format.Options{}, iotest.OneByteReader(strings.NewReader("id,s\n1,"+value+"\n")))
	var rows []string
	// The reader's own buffers take about 10 MiB, and a sample for each byte would take thousands.
	if bytes := allocated(func() { rows = must(readAll(t, in, specOf("id int64, s string"))) }); bytes > 200<<20 {
		t.Errorf("%d bytes of input took %d MiB", len(value), bytes>>20)
	}
	if lines(rows...) != "1|"+strings.Repeat("café ", 2000) {
		t.Errorf("got %.100q", rows)
	}
}
