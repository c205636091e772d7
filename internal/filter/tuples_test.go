package filter_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
)

func TestALongListOfTuplesSelectsWhatItsTuplesDoOneByOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	cells := map[string][]string{
		"i int32":        {"-1", "0", "1", "2147483647", "NULL"},
		"n int64":        {"-9223372036854775808", "0", "7", "9223372036854775807", "NULL"},
		"s string":       {"", "a", "a\x00", "ab", "NULL"},
		"f float64":      {"-0", "0", "1.5", "NaN", "NULL"},
		"g float32":      {"-0", "0.1", "1.5", "Inf", "NULL"},
		"d decimal(9,2)": {"-1", "0", "1.25", "NULL"},
		"b bool":         {"true", "false", "NULL"},
		"t date":         {"1969-12-31", "2024-03-01", "NULL"},
	}
	var heads, columns []string
	for head := range cells {
		heads = append(heads, head)
	}
	slices.Sort(heads)
	for _, head := range heads {
		values := make([]string, 300)
		for i := range values {
			values[i] = pick(random, cells[head])
		}
		columns = append(columns, head+"="+strings.Join(values, "|"))
	}
	r := rowsOf(t, columns...)
	coded := rows{r.schema, slices.Clone(r.vectors)}
	text := slices.Index(heads, "s string")
	coded.vectors[text] = column.New(r.vectors[text].Type)
	coded.vectors[text].StartCoding()
	coded.vectors[text].AppendStrings(r.vectors[text])
	for round := range 100 {
		random.Shuffle(len(heads), func(a, b int) { heads[a], heads[b] = heads[b], heads[a] })
		left := fmt.Sprintf("(%.1s, %.1s, %.1s, %.1s)", heads[0], heads[1], heads[2], heads[3])
		tuples := make([]string, 60)
		in, notIn := make([]bool, 300), slices.Repeat([]bool{true}, 300)
		for i := range tuples {
			var values []string
			for _, head := range heads[:4] {
				known := cells[head][:len(cells[head])-min(i, 1)] // only the first tuple may have a NULL
				values = append(values, strings.Replace("'"+pick(random, known)+"'", "'NULL'", "NULL", 1))
			}
			tuples[i] = "(" + strings.Join(values, ", ") + ")"
			equal, differs := r.selected(r.parse(t, left+" = "+tuples[i])), r.selected(r.parse(t, left+" <> "+tuples[i]))
			for row := range in {
				in[row] = in[row] || slices.Contains(equal, int32(row))
				notIn[row] = notIn[row] && slices.Contains(differs, int32(row))
			}
		}
		for op, want := range map[string][]bool{" in ": in, " not in ": notIn} {
			where := left + op + "(" + strings.Join(tuples, ", ") + ")"
			got := make([]bool, len(want))
			for _, row := range []rows{r, coded}[round%2].selected(r.parse(t, where)) {
				got[row] = true
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%s selects other rows", where)
			}
		}
	}
}

func TestALongListOfTuplesIsNotTestedTupleByTuple(t *testing.T) {
	r := rowsOf(t, "a int64=1|2|3", "b string=x|y|z")
	tuples := make([]string, 5000)
	for i := range tuples {
		tuples[i] = fmt.Sprintf("(%d, 'y')", i)
	}
	for op, want := range map[string][]int32{"in": {1}, "not in": {0, 2}} {
		f := r.parse(t, "(a, b) "+op+" ("+strings.Join(tuples, ", ")+")")
		var got []int32
		if allocations := testing.AllocsPerRun(1, func() { got = r.selected(f) }); allocations > 20 || !slices.Equal(got, want) {
			t.Errorf("%s selects %v, with %.0f allocations", op, got, allocations)
		}
	}
}
