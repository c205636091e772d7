package filter_test

import (
	"bytes"
	"cmp"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/schema"
)

// Truth values, ordered so that AND is min and OR is max.
const (
	no = iota
	unknown
	yes
)

// condition is a filter's text, and its value for a row of cells.
type condition struct {
	text  string
	value func(row []string) int
}

// Every number here that a float column holds is one exactly.
var domains = []struct {
	column string
	cells  []string
}{
	{"a int32", strings.Fields("NULL -2147483648 -3 -1 0 1 2 3 5 7 9 2147483647")},
	{"b int64", strings.Fields("NULL -9223372036854775808 -1 0 1 2 4 6 8 9223372036854775807")},
	{"c float32", strings.Fields("NULL -Inf -1.5 -0 0 0.25 1 2 Inf NaN")},
	{"d float64", strings.Fields("NULL -Inf -3 -0 0.5 1 9007199254740992 NaN")},
	{"e decimal(30,2)", strings.Fields("NULL -99999999999999999999.99 -0.01 0 0.25 1 2 18446744073709551616")},
	{"s string", []string{"NULL", "", "a", "a\x00", "ab", "aab", "abab", "b", "é", "aéb", "ba"}},
	{"t string", []string{"NULL", "", "a", "b", "bb", "éé"}},
}

const firstString = 5

func compareCells(a, b string, isString bool) int {
	if isString {
		return strings.Compare(a, b)
	}
	rank := map[string]int{"-Inf": -1, "Inf": 1, "NaN": 2}
	if rank[a] != 0 || rank[b] != 0 {
		return cmp.Compare(rank[a], rank[b])
	}
	x, _ := new(big.Rat).SetString(a)
	y, _ := new(big.Rat).SetString(b)
	return x.Cmp(y)
}

func truthOf(is bool, cells ...string) int {
	if slices.Contains(cells, "NULL") {
		return unknown
	} else if is {
		return yes
	}
	return no
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func randomOperand(r *rand.Rand, isString, isColumn bool) (string, func([]string) string) {
	c := r.IntN(firstString)
	if isString {
		c = firstString + r.IntN(len(domains)-firstString)
	}
	if isColumn {
		return domains[c].column[:1], func(row []string) string { return row[c] }
	}
	cell := pick(r, domains[c].cells)
	if isString && cell != "NULL" {
		return "'" + cell + "'", func([]string) string { return cell }
	}
	return cell, func([]string) string { return cell }
}

func randomCondition(r *rand.Rand, depth int) condition {
	if depth == 0 {
		return randomPredicate(r)
	}
	a, b := randomCondition(r, r.IntN(depth)), randomCondition(r, depth-1)
	return pick(r, []condition{
		{"not (" + b.text + ")", func(row []string) int { return yes - b.value(row) }},
		{"(" + a.text + ") and (" + b.text + ")", func(row []string) int { return min(a.value(row), b.value(row)) }},
		{a.text + " or " + b.text, func(row []string) int { return max(a.value(row), b.value(row)) }},
	})
}

func randomPredicate(r *rand.Rand) condition {
	isString := r.IntN(3) == 0
	name, left := randomOperand(r, isString, r.IntN(8) > 0)
	against := func(orders ...int) (string, func([]string) int) {
		text, right := randomOperand(r, isString, r.IntN(8) == 0)
		return text, func(row []string) int {
			a, b := left(row), right(row)
			return truthOf(a != "NULL" && b != "NULL" && slices.Contains(orders, compareCells(a, b, isString)), a, b)
		}
	}
	switch r.IntN(7) {
	case 0:
		return condition{name + " is null", func(row []string) int { return truthOf(left(row) == "NULL") }}
	case 1:
		low, above := against(0, 1)
		high, below := against(-1, 0)
		return condition{name + " between " + low + " and " + high, func(row []string) int { return min(above(row), below(row)) }}
	case 2, 3:
		items, in := make([]string, 1+r.IntN(12)), func([]string) int { return no }
		for i := range items {
			text, equal := against(0)
			before := in
			items[i], in = text, func(row []string) int { return max(before(row), equal(row)) }
		}
		return condition{name + " in (" + strings.Join(items, ",") + ")", in}
	case 4:
		name, left := randomOperand(r, true, true)
		var pattern string
		for range r.IntN(6) {
			pattern += pick(r, []string{"a", "b", "é", "%", "%", "_"})
		}
		re := regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(pattern) + "$")
		return condition{name + " like '" + pattern + "'", func(row []string) int { return truthOf(re.MatchString(left(row)), left(row)) }}
	default:
		operator := pick(r, []string{"=", "<>", "<", "<=", ">", ">="})
		text, value := against(map[string][]int{"=": {0}, "<>": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}[operator]...)
		return condition{name + operator + text, value}
	}
}

func TestRandomFiltersAgreeWithANaiveEvaluator(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		cells, columns := make([][]string, pick(r, []int{1, 2, 3, 64, 70})), make([]string, len(domains))
		for c, d := range domains {
			values := make([]string, len(cells))
			for row := range cells {
				values[row] = pick(r, d.cells)
				cells[row] = append(cells[row], values[row])
			}
			columns[c] = d.column + "=" + strings.Join(values, "|")
		}
		table, c := rowsOf(t, columns...), randomCondition(r, r.IntN(5))
		table.schema.Partition = []schema.ColumnID{6, 1, 4}
		var want []int32
		for i, row := range cells {
			if c.value(row) == yes {
				want = append(want, int32(i))
			}
		}
		f := table.parse(t, c.text)
		if got := table.selected(f); !slices.Equal(got, want) {
			t.Fatalf("seed %d: %q selects %v, want %v, of %q", seed, c.text, got, want, cells)
		}
		table.checkPruning(t, f, want)
	}
}

func (r rows) encode(ids []schema.ColumnID, row int) (tuple []byte) {
	for _, id := range ids {
		tuple = column.AppendOrderedOrNull(tuple, r.vectors[id-1], row)
	}
	return tuple
}

// stats describes a whole column, with a minimum that is cut short.
func (r rows) stats(id schema.ColumnID) (column.Stats, bool) {
	v := r.vectors[id-1]
	var values [][]byte
	for row := range v.Len {
		if !v.IsNull(row) {
			values = append(values, column.AppendOrdered(nil, v, row))
		}
	}
	s := column.Stats{Rows: v.Len, Nulls: v.Nulls()}
	if len(values) > 0 {
		s.Min, s.Max = slices.MinFunc(values, bytes.Compare), slices.MaxFunc(values, bytes.Compare)
		s.Min = s.Min[:min(len(s.Min), 12)]
	}
	return s, true
}

// checkPruning checks that no way of pruning loses a selected row.
func (r rows) checkPruning(t *testing.T, f *filter.Filter, selected []int32) {
	t.Helper()
	if len(selected) > 0 && !f.Possible(r.stats) {
		t.Fatalf("%q: statistics rule out rows %v", f, selected)
	}
	exact := !slices.ContainsFunc(f.Columns(), func(id schema.ColumnID) bool { return !slices.Contains(r.schema.Partition, id) })
	for row := range r.vectors[0].Len {
		possible, is := f.PossibleIn(string(r.encode(r.schema.Partition, row))), slices.Contains(selected, int32(row))
		if possible != is && (is || exact) {
			t.Fatalf("%q: row %d is selected: %v, but its partition is possible: %v", f, row, is, possible)
		}
	}
	for _, ids := range [][]schema.ColumnID{{1}, {2}, {3}, {4}, {5}, {6}, {7}, {6, 1}, {1, 2}} {
		vectors, ok := f.Values(ids, 30)
		if !ok {
			continue
		}
		listed := map[string]bool{}
		for row := range vectors[0].Len {
			listed[string(rows{vectors: vectors}.encode([]schema.ColumnID{1, 2}[:len(ids)], row))] = true
		}
		for _, row := range selected {
			if !listed[string(r.encode(ids, int(row)))] {
				t.Fatalf("%q: the values of columns %v lack row %d", f, ids, row)
			}
		}
	}
}

func TestStatisticsRuleOutWhatLiesBeyondThem(t *testing.T) {
	r := rowsOf(t, "n int32=10|20", "s string=kiwi|lime", "x float64=NULL|NULL")
	for _, where := range []string{
		"n > 20", "n < 10", "n in (9, 21)", "n = 10.5", "n is null", "not n between 10 and 20", "s like 'm%z'", "s < 'kiwi'",
		"x is not null", "x < n", "n = 9 or s = 'zebra'",
	} {
		if r.parse(t, where).Possible(r.stats) {
			t.Errorf("%s is not ruled out", where)
		}
	}
}
