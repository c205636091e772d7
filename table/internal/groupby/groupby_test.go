package groupby

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

func sales(t testing.TB) *schema.Schema {
	items, _ := schema.ListOf(schema.Of(schema.Int64)) // Define checks it
	s, err := schema.Define(schema.Definition{Columns: []schema.Column{
		{Name: "shop", Type: schema.Of(schema.String)}, {Name: "amount", Type: schema.Of(schema.Int32)},
		{Name: `a "b", (c)`, Type: schema.Of(schema.Float32)}, {Name: "extra", Type: schema.Of(schema.JSON)},
		{Name: "items", Type: items},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestASelectListGivesNamesAndTypes(t *testing.T) {
	for list, want := range map[string]string{
		"count(*), SUM( Amount ), avg(amount) mean": "shop string, count int64, sum_amount decimal(38,0), mean float64, _state binary",
		`shop as store, max("a ""b"", (c)") AS ","`: "store string, , float32, _state binary",
		"count(1) as _state, count(extra)":          "shop string, _state int64, count_extra int64, _state_ binary",
	} {
		q, err := Compile([]string{"shop"}, list, sales(t))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, c := range q.Outputs {
			got = append(got, c.Name+" "+c.Type.String())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s gives %q, want %s", list, got, want)
		}
	}
}

func TestABadSelectListIsRefusedWithTheReason(t *testing.T) {
	for list, want := range map[string]string{
		"":                       "item 1: expected an aggregate",
		"count(*),":              "item 2: expected an aggregate",
		"count(*) as":            "expected a name",
		"count(*) + 1":           "expected a comma",
		"median(amount)":         `cannot keep "median"`,
		"count(distinct amount)": "distinct",
		"sum(amount * 2)":        "no expression",
		"sum(*)":                 "expected a column",
		`sum("amount)`:           "expected a column",
		"sum(amont)":             `did you mean "amount"`,
		"sum(shop)":              "which is a string",
		"max(extra)":             "which is a json",
		"amount":                 "neither grouped by nor inside an aggregate",
		"count(*) as shop":       `two columns would be named "shop"`,
	} {
		if _, err := Compile([]string{"shop"}, list, sales(t)); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", list, err, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`shop, count(*) as n, min("a ""b"", (c)") least`)
	s := sales(f)
	f.Fuzz(func(t *testing.T, list string) {
		if _, err := Compile([]string{"shop"}, list, s); err != nil && !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%q gives %v", list, err)
		}
	})
}

func FuzzState(f *testing.F) {
	aggregates := []aggregate{{function: count}, {function: sum}, {function: least}}
	empty := func() *state { return &state{accumulators: make([]accumulator, len(aggregates))} }
	seed := empty()
	seed.accumulators[1].addFloat(0.1, 1)
	seed.accumulators[2].add([]byte("x"), 1, 0, 1)
	f.Add(seed.encode(nil, aggregates))
	f.Fuzz(func(t *testing.T, state []byte) {
		if g := empty(); g.load(state, aggregates) && g.rows != (&stateReader{rest: g.encode(nil, aggregates)}).number() {
			t.Errorf("%x does not come back", state)
		}
	})
}

func TestAFloatSumIsTheNearestToTheExactOne(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for _, spread := range []uint64{1, 60, 2047} {
		var got exactSum
		var terms []float64
		want := new(big.Float).SetPrec(2200)
		for range 2000 {
			x, sign := math.Float64frombits(r.Uint64()&^(2047<<52)|r.Uint64N(spread)<<52), int64(1)
			if len(terms) > 0 && r.IntN(2) == 0 {
				x, sign, terms = terms[0], -1, terms[1:]
			} else {
				terms = append(terms, x)
			}
			got.addFloat(x, sign)
			if r.IntN(10) == 0 {
				got.carry()
			}
			nearest, _ := want.Add(want, big.NewFloat(float64(sign)*x)).Float64()
			if sum := got.dividedBy(big.NewInt(1)); sum != nearest {
				t.Fatalf("got %g, want %g", sum, nearest)
			}
		}
	}
}

func TestExtremesAreRightOrExhausted(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	var e extremes
	var held []string
	refills := 0
	for step := range 20_000 {
		if rising := step/500%2 == 0; len(held) == 0 || rising == (r.IntN(4) > 0) {
			value := fmt.Sprintf("%03d%*s", r.IntN(300), r.IntN(20)/19*900, "")
			e.add([]byte(value), 1, int64(len(held)), 1)
			held = append(held, value)
		} else {
			at := r.IntN(min(len(held), 20))
			e.add([]byte(held[at]), -1, int64(len(held)), 1)
			held = slices.Delete(held, at, at+1)
		}
		slices.Sort(held)
		if len(held) > 0 && len(e.values) == 0 {
			refills++
			for i, at := range r.Perm(len(held)) {
				e.add([]byte(held[at]), 1, int64(i), 1)
			}
		}
		if len(held) > 0 && string(e.values[0].value) != held[0] {
			t.Fatalf("step %d: got %.3s, want %.3s", step, e.values[0].value, held[0])
		}
	}
	if refills == 0 {
		t.Error("the reserve never ran out")
	}
}
