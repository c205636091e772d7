package format_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

const fuzzed = "id int64, s string, x float64, d decimal(9,2), day date, at timestamp, y binary, j json, u uuid, clock time, " +
	"l list<struct<q int32, at timestamp, tags list<string>>>, m map<int64,decimal(9,2)>"

// readSome stops early, since a few bytes can rightly hold any number of rows. Every error must be ErrInvalid.
func readSome(t *testing.T, in *format.Input, spec table.Spec) (rows []string, err error) {
	defer in.Close()
	for b, err := range in.Batches(t.Context(), spec) {
		if err != nil && !errors.Is(err, table.ErrInvalid) {
			t.Fatalf("an error of no class: %v", err)
		} else if err != nil {
			return rows, err
		}
		if b.NumRows() > 5000 || len(rows) > 5000 {
			t.Skip()
		}
		rows = append(rows, show(spec, b)...)
	}
	return rows, nil
}

// fuzzText checks that how a pipe splits its bytes does not matter, and that an inferred schema takes its input.
func fuzzText(f *testing.F, name format.Format, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	o, spec := format.Options{Format: name, Encoding: "utf-8", DateOrder: "dmy", Decimal: "."}, specOf(fuzzed)
	f.Fuzz(func(t *testing.T, input []byte) {
		wantTheSameByteByByte(t, o, spec, input)
		in := pipe(t, format.Options{Format: name, ExactTypes: len(input)%2 == 0}, bytes.NewReader(input))
		schema, err := in.Schema(t.Context())
		if err != nil {
			wantRefusal(t, err, ".")
			return
		}
		// A column of 03/04/2024 is one of dates, although reading it needs --date-order.
		_, err = readSome(t, in, table.Spec{Schema: schema})
		if a, ok := errors.AsType[*text.Ambiguity](err); err != nil && (!ok || !a.Open || a.Among != text.Orders) {
			t.Errorf("the inferred schema refuses its input: %v\n%v", err, schema)
		}
	})
}

func FuzzCSV(f *testing.F) {
	fuzzText(f, format.CSV, "id,s,x\n1,\"a\"\"\r\n\",1e3\n", "Title\n\nID;Day;d\r\n1;03.04.2024;1,5\r\n;;\r\n", "sep=|\nid|at|\n1|1/2/24 3:04 pm|\n",
		"\xff\xfei\x00d\x00\n\x001\x00", "id, y, j\n1, AAH/, \"[1]\"\n", "s\nRen\xe9\n", "u,clock\n0190a6f37c1e7abc8def0123456789ab,2:05 pm\n", gzipped("id\n1\n"),
		"id,l,m\n1,\"[{\"\"q\"\":1}]\",{}\n", "id, s\n1, a\n2, b\n3, c\n4, d\n5, e\n6,f\n")
}

// FuzzEscapes holds that where chunks are cut does not change the rows.
func FuzzEscapes(f *testing.F) {
	f.Add("id\ts\ty\n1\ta\\\nb\\101\t\\\\x00\n2\t\\N\t\xff\n\\.\n")
	f.Add("id,s\r\n1,\"a\\\"\"\"\n\"\r\n2,\r\n")
	o, spec := format.Options{Format: format.CSV, Escape: "backslash", DateOrder: "dmy", Decimal: "."}, specOf(fuzzed)
	f.Fuzz(func(t *testing.T, input string) { wantTheSameByteByByte(t, o, spec, []byte(input)) })
}

func FuzzJSON(f *testing.F) {
	fuzzText(f, format.JSON, `{"id":1,"s":"a\u00e9\n","x":-1.5e3,"j":{"a":[null,true]}}`+"\n"+`{"ID":2,"_op":"-D"}`,
		"[\n{\"id\": 1, \"day\": \"2024-03-01\"},\n{\"x\": NaN, \"d\": \"1,5\"}\n]\n[]",
		`{"id":1,"l":[{"q":1,"at":"2024-03-01 10:00","tags":["a",null]},null,{}],"m":{"1":2.5}}`, `{"id":1,"l":[],"m":[[1,2],{"key":3,"value":null}]}`,
		`{"a":{"b":[1,2.5],"c":[[]],"d":["03/04/2024"]}} {"a":{"b":null,"":1,"d":[""]}} `)
}

// FuzzCapture holds that a bad message adds no row, and leaves the decoder sound.
func FuzzCapture(f *testing.F) {
	f.Add(`{"schema":{"fields":[{"field":"after","fields":[{"field":"d","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},` +
		`{"field":"at","name":"io.debezium.time.MicroTimestamp"}]}]},"payload":{"op":"c","after":{"id":1,"d":"+DE=","at":1},"source":{"lsn":1}}}`)
	f.Add(`{"op":"u","before":{"id":1,"day":1},"after":{"id":2,"x":{"scale":1,"value":"AQ=="},"new":1},"source":{"file":"b.1","pos":4,"table":"t"}}`)
	f.Add(`{"type":"UPDATE","es":1,"data":[{"id":"1","y":"ÿ","n":"1"}],"old":[{"id":"2"}],"mysqlType":{"n":"decimal(3,1)"}}` + "\n" + `{"type":"DELETE","es":2,"data":[{"id":"1"}]}`)
	f.Add(`{"database":"d","table":"t","type":"update","position":"m.1:4","data":{"id":1,"s":["a"],"j":{}},"old":{"id":2}}`)
	f.Add(`{"schema":{"fields":[{"field":"after","fields":[{"field":"new","type":"int32","default":7}]}]},"payload":{"op":"c","after":{"id":1,"new":1},"source":{"lsn":1}}}`)
	f.Add(nestedEvent)
	f.Add(`{"op":"c","after":{"id":1,"l":[{"at":1709287200000,"new":[1]}],"m":[[1,"+DE="]]},"source":{"lsn":1}}`)
	spec := specOf(fuzzed + ", ts string")
	f.Fuzz(func(t *testing.T, input string) {
		for _, maker := range []format.Format{format.Debezium, format.Canal, format.Maxwell} {
			d := must(format.NewDecoder(spec, format.Options{Format: maker, PositionColumn: "ts", Evolve: len(input)%2 == 0, ExactTypes: len(input)%4 == 0}))
			for message := range strings.Lines(input) {
				before := d.Rows()
				if err := d.Add([]byte(message)); err != nil && (d.Rows() != before || !errors.Is(err, table.ErrInvalid)) {
					t.Fatalf("%d rows were added with %v", d.Rows()-before, err)
				}
			}
			rows := d.Rows()
			if b, ok := d.Batch(); ok && len(show(spec, b)) != rows {
				t.Fatalf("%d rows, want %d", b.NumRows(), rows)
			}
		}
	})
}

func wantTheSameByteByByte(t *testing.T, o format.Options, spec table.Spec, input []byte) {
	synctest.Test(t, func(t *testing.T) { // on its clock, a slow machine does not look like a pipe that pauses
		whole, err := readSome(t, pipe(t, o, bytes.NewReader(input)), spec)
		trickled, other := readSome(t, pipe(t, o, iotest.OneByteReader(bytes.NewReader(input))), spec)
		if (err == nil) != (other == nil) || err == nil && !slices.Equal(whole, trickled) {
			t.Errorf("at once %q, %v; byte by byte %q, %v", whole, err, trickled, other)
		}
	})
}
