package cast_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/column/columntest"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

func rowsAsJSON(v *column.Vector) string {
	var all []byte
	for row := range v.Len {
		all = text.AppendJSON(append(all, ' '), v, row)
	}
	return strings.TrimSpace(string(all))
}

func TestNestedValuesSurviveKernelsTextAndArrow(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		typ := columntest.Nested(r, 4)
		v := columntest.Vector(r, typ, 70)
		check := func(how string, got *column.Vector, err error, rows []int32) {
			t.Helper()
			if err != nil || got.Len != len(rows) {
				t.Fatalf("%s of %s: %v", how, typ, err)
			}
			for i, row := range rows {
				if row < 0 && !got.IsNull(i) || row >= 0 && !column.Same(got, i, v, int(row)) {
					t.Fatalf("%s of %s: row %d is %s", how, typ, i, text.AppendJSON(nil, got, i))
				}
			}
		}
		picks := []int32{69, -1, 3, 3, 0, -1, 40}
		own := column.Get(typ)
		own.AppendRange(v, 5, 60)
		own.Truncate(20)
		own.AppendRows(v, picks)
		check("appending", own, nil, append(column.AppendCount(nil, 5, 20), picks...))
		own.Keep([]int32{1, 20, 21})
		check("keeping", own, nil, []int32{6, 69, -1})
		own.Free()

		json, err := cast.Vector(v, schema.Of(schema.JSON), false)
		if err == nil {
			json, err = cast.Vector(json, typ, false)
		}
		check("JSON", json, err, column.AppendCount(nil, 0, v.Len))
		whole := json.ToArrow(typ.Arrow())
		if err := array.ValidateFull(whole); err != nil {
			t.Fatal(typ, err)
		}
		back, err := cast.Array(array.NewSlice(whole, 9, 50), typ, false)
		check("Arrow", back, err, column.AppendCount(nil, 9, 41))
		for row := range v.Len {
			if got, want := text.AppendJSON(nil, v, row), text.AppendJSON(nil, v, 0); column.Same(v, row, v, 0) != (string(got) == string(want)) {
				t.Fatalf("Same is wrong of %s and %s", got, want)
			}
		}
	}
}

func TestArrowBecomesNestedByName(t *testing.T) {
	int8s, strs := arrow.PrimitiveTypes.Int8, arrow.BinaryTypes.LargeString
	item := arrow.StructOf(arrow.Field{Name: "qty", Type: strs, Nullable: true}, arrow.Field{Name: "x", Type: int8s, Nullable: true})
	for _, c := range []struct {
		from           arrow.DataType
		rows, to, want string
	}{
		{arrow.LargeListOf(int8s), `[[1,null],null,[]]`, "list<int64>", `[1,null] null []`},
		{arrow.ListViewOf(int8s), `[[1],[2,3]]`, "list<string>", `["1"] ["2","3"]`},
		{arrow.FixedSizeListOf(2, int8s), `[[1,2],null,[3,4]]`, "list<float64>", `[1,2] null [3,4]`},
		{item, `[{"qty":"2"},null,{}]`, "struct<new date, qty int32>", `{"new":null,"qty":2} null {"new":null,"qty":null}`},
		{item, `[{"qty":"2","x":1}]`, "map<string,int32>", `{"qty":2,"x":1}`},
		{arrow.Null, `[null]`, "list<bool>", `null`},
		{strs, `["[[1,2]]"]`, "map<int32,int32>", `{"1":2}`},
		{item, `[{},{"x":1}]`, "struct<qty int32>", `row 1, column "c": unknown field "x"`},
		{arrow.ListOf(item), `[[{}],null,[{},{},{"qty":"many"}]]`, "list<struct<qty int32>>", `row 2, column "c[2].qty": "many" is not an int32`},
		{strs, `["[{},{\"qty\":[1]}]"]`, "list<struct<qty int32>>", `row 0, column "c[1].qty": "[1]" is nested`},
		{strs, `["{\"qty\":1,\"qty\":2}"]`, "struct<qty int32>", `the field "qty" twice`},
		{strs, `["{\"1\":1,\"01\":2}"]`, "map<int32,int32>", `the key "1" twice`},
		{strs, `["[[null,1]]"]`, "map<int32,int32>", `key cannot be NULL`},
		{arrow.MapOf(strs, strs), `[[{"key":"k","value":"v"}]]`, "map<string,date>", `column "c["k"]": "v" is not a date`},
		{arrow.MapOf(strs, strs), `[[],[{"key":"k"},{"key":"k"}]]`, "map<string,date>", `row 1, column "c": the map has the key "k" twice`},
		{int8s, `[1]`, "list<int32>", `1 is an int32, which cannot become a list<int32>`},
	} {
		a, _, err := array.FromJSON(memory.DefaultAllocator, c.from, strings.NewReader(c.rows))
		if err != nil {
			t.Fatal(c.rows, err)
		}
		v, err := cast.Field(arrow.Field{Name: "c", Type: c.from}, a, columntest.Parse(c.to), false)
		if err == nil && rowsAsJSON(v) != c.want {
			t.Errorf("%s as %s is %s, want %s", c.rows, c.to, rowsAsJSON(v), c.want)
		} else if err != nil && (!errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s as %s: got %v, want %s", c.rows, c.to, err, c.want)
		}
	}
}

func TestWhatIsUnderANullIsNotChecked(t *testing.T) {
	texts, _, _ := array.FromJSON(memory.DefaultAllocator, arrow.BinaryTypes.String, strings.NewReader(`["1","junk","3"]`))
	valid, offsets := memory.NewBufferBytes([]byte{0b101}), memory.NewBufferBytes(arrow.GetBytes([]int32{0, 1, 2, 3}))
	children := []arrow.ArrayData{texts.Data()}
	for to, c := range map[string]struct {
		data *array.Data
		want string
	}{
		"list<int32>": {array.NewData(arrow.ListOf(texts.DataType()), 3, []*memory.Buffer{valid, offsets}, children, 1, 0), "[1] null [3]"},
		"struct<a int32>": {
			array.NewData(arrow.StructOf(arrow.Field{Name: "a", Type: texts.DataType()}), 3, []*memory.Buffer{valid}, children, 1, 0),
			`{"a":1} null {"a":3}`,
		},
	} {
		if v, err := cast.Array(array.MakeFromData(c.data), columntest.Parse(to), false); err != nil || rowsAsJSON(v) != c.want {
			t.Errorf("%s: %v", to, err)
		}
	}
}
