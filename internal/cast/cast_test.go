package cast_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

var (
	ints  = arrow.PrimitiveTypes
	fixed = arrow.FixedWidthTypes
	str   = arrow.BinaryTypes.String
)

func typeNamed(t *testing.T, name string) schema.Type {
	t.Helper()
	typ, err := schema.ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func arrayOf(t *testing.T, typ arrow.DataType, values string) arrow.Array {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(values))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func show(v *column.Vector) string {
	cells := make([]string, v.Len)
	for i := range cells {
		cells[i] = "NULL"
		if !v.IsNull(i) {
			cells[i] = string(text.Append(nil, v, i))
		}
	}
	return strings.Join(cells, " ")
}

func TestArraysKeepTheirValues(t *testing.T) {
	for _, c := range []struct {
		from             arrow.DataType
		values, to, want string
	}{
		{ints.Int8, `[-128, null, 127]`, "int64", "-128 NULL 127"},
		{ints.Uint64, `[0, 18446744073709551615]`, "decimal(22,2)", "0.00 18446744073709551615.00"},
		{ints.Uint64, `[7, null]`, "int32", "7 NULL"},
		{ints.Int64, `[0, 1]`, "bool", "false true"},
		{ints.Int64, `[-9007199254740992, 5]`, "float64", "-9007199254740992 5"},
		{ints.Int32, `[12, null]`, "string", "12 NULL"},
		{ints.Float64, `[3, -2e9]`, "int32", "3 -2000000000"},
		{ints.Float64, `[0.1, "NaN"]`, "float32", "0.1 NaN"},
		{ints.Float64, `[-19.99, 0, 1e20]`, "decimal(38,2)", "-19.99 0.00 100000000000000000000.00"},
		{fixed.Float16, `[1.5, -2]`, "float64", "1.5 -2"},
		{&arrow.Decimal128Type{Precision: 9, Scale: 4}, `["-1.2500", "3"]`, "decimal(5,2)", "-1.25 3.00"},
		{&arrow.Decimal128Type{Precision: 38, Scale: 30}, `["-7", null]`, "int32", "-7 NULL"},
		{&arrow.Decimal256Type{Precision: 60, Scale: 3}, `["-0.120", "0"]`, "decimal(9,2)", "-0.12 0.00"},
		{&arrow.Decimal32Type{Precision: 5, Scale: 1}, `["1.5", null]`, "float64", "1.5 NULL"},
		{fixed.Timestamp_s, `[1, null]`, "timestamptz", "1970-01-01T00:00:01Z NULL"},
		{fixed.Timestamp_ns, `[1999, -1]`, "timestamp", "1970-01-01T00:00:00.000001 1969-12-31T23:59:59.999999"},
		{fixed.Date64, `[86400000, null]`, "date", "1970-01-02 NULL"},
		{fixed.Date32, `[-1, 0]`, "timestamp", "1969-12-31T00:00:00 1970-01-01T00:00:00"},
		{fixed.Time32ms, `[36000500, 0]`, "string", "10:00:00.5 00:00:00"},
		{fixed.MonthDayNanoInterval, `[{"months":1,"days":2,"nanoseconds":30500000000}, {}]`, "string", "P1M2DT30.5S PT0S"},
		{arrow.Null, `[null, null]`, "date", "NULL NULL"},
		{str, `["é", "12"]`, "string", "é 12"},
		{arrow.BinaryTypes.LargeString, `["12", null]`, "int64", "12 NULL"},
		{arrow.BinaryTypes.StringView, `["longer-than-twelve-bytes", ""]`, "string", "longer-than-twelve-bytes "},
		{&arrow.FixedSizeBinaryType{ByteWidth: 2}, `["aGk=", null]`, "string", "hi NULL"},
		{&arrow.DictionaryType{IndexType: ints.Int8, ValueType: str}, `["a", null, "b", "a"]`, "string", "a NULL b a"},
		{arrow.RunEndEncodedOf(ints.Int16, ints.Int64), `[1, 1, null, 2]`, "int32", "1 1 NULL 2"},
		{arrow.ListOf(ints.Float64), `[[1], [], null, [null, "NaN"]]`, "json", `[1] [] NULL [null,"NaN"]`},
		{arrow.FixedSizeListOf(1, fixed.Date32), `[[0], [1]]`, "json", `["1970-01-01"] ["1970-01-02"]`},
		{arrow.MapOf(ints.Int32, str), `[[], [{"key":1,"value":"a\n"}]]`, "json", `{} {"1":"a\n"}`},
		{arrow.StructOf(arrow.Field{Name: "a", Type: arrow.ListOf(str)}), `[null, {"a":["x"]}]`, "json", `NULL {"a":["x"]}`},
		{arrow.DenseUnionOf([]arrow.Field{{Name: "n", Type: ints.Int32}, {Name: "s", Type: str}}, []arrow.UnionTypeCode{0, 1}),
			`[[0, 1], [1, "a"]]`, "json", `1 "a"`},
	} {
		whole := arrayOf(t, c.from, c.values)
		_, wantTail, _ := strings.Cut(c.want, " ")
		for want, a := range map[string]arrow.Array{c.want: whole, wantTail: array.NewSlice(whole, 1, int64(whole.Len()))} {
			v, err := cast.Array(a, typeNamed(t, c.to), false)
			if err != nil {
				t.Errorf("%s to %s: %v", c.from, c.to, err)
			} else if got := show(v); got != want || v.Type != typeNamed(t, c.to) {
				t.Errorf("%s to %s: got %s %s, want %s", c.from, c.to, v.Type, got, want)
			}
		}
	}
}

func TestALossIsRefusedWithItsRow(t *testing.T) {
	for _, c := range []struct {
		from       arrow.DataType
		values, to string
	}{
		{ints.Int64, `[1, 2147483648]`, "int32"},
		{ints.Int64, `[1, 9007199254740993]`, "float64"},
		{ints.Int64, `[1, 9223372036854775807]`, "float64"},
		{ints.Int64, `[1, 2]`, "bool"},
		{ints.Int64, `[99, 100]`, "decimal(4,2)"},
		{ints.Int64, `[null, 5]`, "date"},
		{ints.Uint64, `[1, 9223372036854775808]`, "int64"},
		{ints.Float64, `[1, 1.5]`, "int64"},
		{ints.Float64, `[1, 9223372036854775808]`, "int64"},
		{ints.Float64, `[1, 1e39]`, "float32"},
		{ints.Float64, `[1, 0.001]`, "decimal(9,2)"},
		{ints.Float64, `[1, 1e300]`, "decimal(38,0)"},
		{&arrow.Decimal128Type{Precision: 9, Scale: 2}, `["1", "-100"]`, "decimal(4,2)"},
		{fixed.Timestamp_ns, `[1000, 1001]`, "timestamp"},
		{fixed.Timestamp_s, `[1, 9223372036855]`, "timestamp"},
		{fixed.Timestamp_ms, `[0, 1]`, "date"},
		{str, `["1", "x"]`, "int32"},
		{str, `["{}", "{"]`, "json"},
		{arrow.BinaryTypes.Binary, `["", "ww==", "qQ=="]`, "string"}, // one character, cut in two
	} {
		_, err := cast.Array(arrayOf(t, c.from, c.values), typeNamed(t, c.to), true)
		if bad, ok := errors.AsType[*fault.Row](err); !ok || bad.Row != 1 {
			t.Errorf("%s %s to %s: got %v, want an error in row 1", c.from, c.values, c.to, err)
		}
	}
}

func TestMatchingTypesShareMemory(t *testing.T) {
	a := arrayOf(t, str, `["abc"]`)
	v, err := cast.Array(a, schema.Of(schema.String), false)
	if err != nil || &v.Data[0] != &a.Data().Buffers()[2].Bytes()[0] {
		t.Errorf("the bytes were copied, or refused: %v", err)
	}
}

func TestMalformedArraysAreRefused(t *testing.T) {
	strings := func(offsets ...int32) arrow.Array {
		cuts := memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets))
		return array.MakeFromData(array.NewData(str, 2, []*memory.Buffer{nil, cuts, memory.NewBufferBytes([]byte("abc"))}, nil, 0, 0))
	}
	dictionary := &arrow.DictionaryType{IndexType: ints.Int8, ValueType: str}
	for name, a := range map[string]arrow.Array{
		"nil":                nil,
		"descending offsets": strings(0, 3, 1),
		"negative offset":    strings(-1, 1, 2),
		"stray index":        array.NewDictionaryArray(dictionary, arrayOf(t, ints.Int8, `[-1]`), arrayOf(t, str, `["a"]`)),
	} {
		if _, err := cast.Array(a, schema.Of(schema.String), false); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAListThatCannotFitAValueIsRefusedBeforeItIsLoaded(t *testing.T) {
	const n = 1 << 30
	offsets := memory.NewBufferBytes(arrow.Int32Traits.CastToBytes([]int32{0, 1, 1 + n}))
	list := array.NewData(arrow.ListOf(arrow.Null), 2, []*memory.Buffer{nil, offsets}, []arrow.ArrayData{array.NewNull(1 + n).Data()}, 0, 0)
	const want = "row 1: as JSON a list of 1073741824 values is over the limit of 64 MiB"
	if _, err := cast.Array(array.MakeFromData(list), schema.Of(schema.JSON), false); !errors.Is(err, fault.ErrInvalid) || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestGoValues(t *testing.T) {
	type id uint16
	seven, tokyo := 7, time.FixedZone("", 9*3600)
	var loop any
	loop = &loop
	for _, c := range []struct {
		value    any
		to, want string // an empty want is a refusal
	}{
		{nil, "int64", "NULL"},
		{(*int)(nil), "int64", "NULL"},
		{&seven, "int32", "7"},
		{id(7), "decimal(3,1)", "7.0"},
		{7.0, "int64", "7"},
		{"7", "int64", "7"},
		{big.NewInt(7), "int64", "7"},
		{big.NewRat(1, 4), "decimal(3,2)", "0.25"},
		{uint64(math.MaxUint64), "decimal(20,0)", "18446744073709551615"},
		{[2]byte{'h', 'i'}, "binary", "aGk="},
		{netip.MustParseAddr("::1"), "string", "::1"},
		{time.Date(2024, 3, 1, 0, 0, 0, 0, tokyo), "date", "2024-03-01"},
		{time.Date(2024, 3, 1, 9, 0, 0, 0, tokyo), "timestamptz", "2024-03-01T00:00:00Z"},
		{map[string][]int{"a": {1}}, "json", `{"a":[1]}`},
		{json.RawMessage(`[1]`), "json", "[1]"},
		{1 << 40, "int32", ""},
		{7.5, "int64", ""},
		{"\xff", "string", ""},
		{time.Unix(0, 1), "timestamp", ""},
		{time.Unix(1, 0), "date", ""},
		{time.Unix(1<<50, 0), "timestamp", ""},
		{struct{}{}, "int64", ""},
		{make(chan int), "json", ""},
		{loop, "int64", ""},
	} {
		v := column.New(typeNamed(t, c.to))
		err := cast.Value(v, c.value, true)
		if got := show(v); got != c.want || errors.Is(err, fault.ErrInvalid) != (c.want == "") {
			t.Errorf("%T to %s: got %q, %v; want %q", c.value, c.to, got, err, c.want)
		}
	}
}
