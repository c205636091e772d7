package format_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

const everyType = "b bool, i int32, n int64, f float32, x float64, d decimal(38,10), e decimal(5,3), s string, y binary, day date, at timestamp, tz timestamptz, j json"

var (
	awkwardText = []string{"", " ", " a ", "\"", "\"\"", ",", ";", "\t", "|", "\n", "\r", "\r\n", "\x00", "\x1a", "\ufeff", "NULL", `\N`, "é", "😀", "\\", "{", "s", "# x", "1,234", "\ufffd"}
	awkwardJSON = []string{`null`, `""`, `"null"`, `" "`, `1.50`, `true`, `[]`, `{"a":[null,"\n\u00e9"]}`, `1e999`}
)

func appendRandom(r *rand.Rand, v *column.Vector) {
	pick := func(values ...int64) int64 { return values[r.IntN(len(values))] }
	whole := pick(0, -1, math.MinInt64, math.MaxInt64, r.Int64N(1e6), int64(r.Uint64())>>r.IntN(64))
	switch kind := v.Type.Kind; {
	case r.IntN(5) == 0:
		v.AppendNulls(1)
	case kind == schema.Bool:
		column.Append(v, whole&1 == 1)
	case kind == schema.Int32 || kind == schema.Date:
		v.AppendInt(pick(whole>>32, int64(int32(whole))))
	case v.Type.IsFloat():
		floats := []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), float64(whole%10000) / 1000, math.Float64frombits(r.Uint64()), r.Float64()}
		v.AppendFloat(floats[r.IntN(len(floats))])
	case kind == schema.Decimal && v.Type.Precision == 38:
		column.Append(v, column.Int128{Lo: uint64(whole), Hi: pick(whole>>63, whole>>2)})
	case kind == schema.Decimal:
		column.Append(v, column.Int128{Lo: uint64(whole % 1e5), Hi: whole % 1e5 >> 63})
	case kind == schema.JSON:
		must(0, text.Parse(v, []byte(awkwardJSON[r.IntN(len(awkwardJSON))]), text.Options{}))
	case v.Type.Width() == 0:
		v.AppendBytes([]byte(awkwardText[r.IntN(len(awkwardText))] + awkwardText[r.IntN(2)*r.IntN(len(awkwardText))]))
	default:
		v.AppendInt(whole)
	}
}

func randomBatch(r *rand.Rand, s *arrow.Schema, rows int) format.Batch {
	b := column.Batch{Rows: rows}
	for _, f := range s.Fields() {
		v := column.New(cast.Natural(f))
		for range rows {
			appendRandom(r, v)
		}
		b.Columns = append(b.Columns, v)
	}
	return format.Batch{RecordBatch: b.ToArrow(s)}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	all := must(table.ParseSchema(everyType)).Fields()
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		fields := slices.Clone(all)
		r.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
		fields = fields[:[]int{1, 2, len(all)}[seed%3]]
		if seed%2 == 0 {
			fields[0].Name = []string{"{a", "[1]", "a,b", "a;b", "a\"", "é", "1", "sep=;", "# a", "a b", "PAR1"}[r.IntN(11)]
		}
		spec := table.Spec{Schema: arrow.NewSchema(fields, nil)}
		batches := []format.Batch{randomBatch(r, spec.Schema, r.IntN(4)), randomBatch(r, spec.Schema, r.IntN(2)*r.IntN(200))}
		want := slices.Concat(show(spec, batches[0]), show(spec, batches[1]))
		for _, f := range []format.Format{format.CSV, format.JSONL, format.JSON, format.Parquet, format.Arrow} {
			var out bytes.Buffer
			w := must(format.NewWriter(&out, spec.Schema, format.WriterOptions{Format: f}))
			must(0, errors.Join(w.Write(batches[0]), w.Flush(), w.Write(batches[1]), w.Close()))
			got, err := readAll(t, pipe(t, format.Options{}, bytes.NewReader(out.Bytes())), spec)
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d, %s: %v\n%.300q reads as\n%.100q, want\n%.100q", seed, f, err, out.String(), got[:min(5, len(got))], want[:min(5, len(want))])
			}
		}
	}
}

func TestASliceIsWrittenWithNoByteOfItsNeighbours(t *testing.T) {
	s := must(table.ParseSchema(everyType))
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		whole, from := randomBatch(r, s, 300), r.IntN(2)*r.IntN(100)
		alone := column.Batch{Rows: 1 + r.IntN(1+r.IntN(150))}
		for i, f := range s.Fields() {
			v := column.New(cast.Natural(f))
			v.AppendRange(column.Borrow(whole.Column(i), v.Type), from, from+alone.Rows)
			alone.Columns = append(alone.Columns, v)
		}
		batches := []arrow.RecordBatch{whole.NewSlice(int64(from), int64(from+alone.Rows)), alone.ToArrow(s)}
		for _, f := range []format.Format{format.Arrow, format.Parquet} {
			var out [2]bytes.Buffer
			for i, batch := range batches {
				w := must(format.NewWriter(&out[i], s, format.WriterOptions{Format: f}))
				must(0, errors.Join(w.Write(batch), w.Close()))
			}
			if !bytes.Equal(out[0].Bytes(), out[1].Bytes()) {
				t.Fatalf("seed %d, %s: a slice is not written as a copy of its rows is", seed, f)
			}
		}
	}
}

func TestTextAsItIsWritten(t *testing.T) {
	const columns, input = "n int64, x float64, s string", "n,x,s\n-1,0.5,=1+1\n9007199254740993,,\"\"\n,1,\"00501\"\n2,NaN,\"a,\x1b[2J\"\n"
	for f, want := range map[format.Format]string{
		format.CSV: "n,x,s\n-1,0.5,=1+1\n9007199254740993,,\"\"\n,1,00501\n2,NaN,\"a,\x1b[2J\"\n",
		format.JSONL: lines(`{"n":-1,"x":0.5,"s":"=1+1"}`, `{"n":9007199254740993,"x":null,"s":""}`, `{"n":null,"x":1,"s":"00501"}`,
			`{"n":2,"x":"NaN","s":"a,\u001b[2J"}`, ""),
		format.Spreadsheet: "\ufeffn,x,s\r\n-1,0.5,'=1+1\r\n'9007199254740993,,\"\"\r\n,1,'00501\r\n2,NaN,\"a,\x1b[2J\"\r\n",
		format.Table: lines(
			`               n     x  s`,
			`----------------  ----  ---------`,
			`              -1   0.5  =1+1`,
			`9007199254740993  NULL`,
			`            NULL     1  00501`,
			`               2   NaN  a,\x1b[2J`, ""),
	} {
		if got := convert(t, columns, input, f); got != want {
			t.Errorf("%s is\n%s\nwant\n%s", f, got, want)
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("no space")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestAWriterHoldsBackItsHeaderAndKeepsItsError(t *testing.T) {
	s := must(table.ParseSchema(everyType))
	r := rand.New(rand.NewPCG(1, 1))
	for _, f := range []format.Format{format.CSV, format.JSONL, format.JSON, format.Parquet, format.Arrow, format.Table, format.Spreadsheet} {
		var out bytes.Buffer
		w := must(format.NewWriter(&out, s, format.WriterOptions{Format: f}))
		if err := w.Write(randomBatch(r, s, 0)); err != nil || out.Len() > 0 {
			t.Errorf("%s: before a row: %q, %v", f, out.String(), err)
		}
		wantRefusal(t, w.Write(randomBatch(r, must(table.ParseSchema("a bool")), 1)), "13 columns")
		if err := errors.Join(w.Close(), w.Close()); err != nil || !errors.Is(w.Write(randomBatch(r, s, 1)), table.ErrClosed) {
			t.Errorf("%s: closing: %v", f, err)
		}
		w = must(format.NewWriter(fullDisk{}, s, format.WriterOptions{Format: f}))
		_ = w.Write(randomBatch(r, s, 10))
		if err := w.Close(); !errors.Is(err, errFull) {
			t.Errorf("%s: on a full disk: %v", f, err)
		}
	}
}

func TestInfiniteTimesAreWrittenAsSuch(t *testing.T) {
	const columns, input = "d date, t timestamp, z timestamptz", "d,t,z\n+Infinity,-infinity,INFINITY\n"
	for f, want := range map[format.Format]string{
		format.CSV:         "d,t,z\ninfinity,-infinity,infinity\n",
		format.JSONL:       `{"d":"infinity","t":"-infinity","z":"infinity"}` + "\n",
		format.Spreadsheet: "\ufeffd,t,z\r\ninfinity,'-infinity,infinity\r\n",
		format.Table:       lines("d         t          z", "--------  ---------  --------", "infinity  -infinity  infinity", ""),
	} {
		if got := convert(t, columns, input, f); got != want {
			t.Errorf("%s is %q, want %q", f, got, want)
		}
	}
	for _, f := range []format.Format{format.Parquet, format.Arrow} {
		typed, want := convert(t, columns, input, f), "infinity|-infinity|infinity"
		check(t, "d timestamp, t date, z timestamp", []reading{
			{name: "as other types", input: typed, rows: want},
			{name: "in a zone", options: format.Options{TimeZone: time.FixedZone("", 3600)}, input: typed, rows: want},
		})
	}
}
