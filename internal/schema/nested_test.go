package schema_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column/columntest"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

func TestNestedTypesHaveSeveralSpellings(t *testing.T) {
	for given, want := range map[string]string{
		"LIST< Decimal(9, 2) >":                   "list<decimal(9,2)>",
		"varchar[][]":                             "list<list<string>>",
		"array<text>":                             "list<string>",
		"MAP(VARCHAR, STRUCT(a INTEGER[]))[]":     "list<map<string,struct<a list<int32>>>>",
		`struct<"a,>b" json, "q""" date,c:int64>`: `struct<"a,>b" json, "q""" date, c int64>`,
		"struct<a.b bool, list list<bool>>":       `struct<"a.b" bool, list list<bool>>`,
	} {
		columns, err := schema.ParseColumns("x " + given + ", y bool")
		if err != nil || len(columns) != 2 || columns[0].Type.String() != want || columns[0].Type != columntest.Parse(want) {
			t.Errorf("%s is %v (%v), want %s", given, columns, err, want)
		}
	}
}

func TestBadNestedTypesAreRefused(t *testing.T) {
	for given, want := range map[string]string{
		"list":                              "such as list<string>",
		"list<int32, int32>":                "such as list<string>",
		"list<int32":                        "such as list<string>",
		"int32[3]":                          "no fixed length",
		"map<string>":                       "such as map<",
		"map<list<bool>,bool>":              "key cannot be",
		"struct<>":                          "such as struct<",
		"struct<a>":                         `field "a" has no type`,
		"struct<a bool, a bool>":            `already a field "a"`,
		"struct<a struct<b strin>>":         `field "a": field "b": unknown type`,
		"bool" + strings.Repeat("[]", 5000): "levels deep",
		"bool" + strings.Repeat("[]", limit.TypeDepth+1): "levels deep",
	} {
		if _, err := schema.ParseType(given); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", given, err, want)
		}
	}
}

func TestNestedTypesSurviveTextArrowAndStorage(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	types := []schema.Type{columntest.Parse("bool" + strings.Repeat("[]", limit.TypeDepth))}
	for range 200 {
		types = append(types, columntest.Nested(r, 4))
	}
	for _, typ := range types {
		if back, err := schema.ParseType(typ.String()); back != typ {
			t.Fatalf("%s as text is %s (%v)", typ, back, err)
		}
		if back, err := schema.TypeOf(typ.Field("x")); back != typ {
			t.Fatalf("%s through Arrow is %s (%v)", typ, back, err)
		}
		if plain, err := schema.TypeOf(arrow.Field{Name: "x", Type: typ.Arrow()}); plain.Kind != schema.JSON {
			t.Fatalf("%s without its mark is %s (%v)", typ, plain, err)
		}
		s, err := schema.Define(schema.Definition{Columns: []schema.Column{{Name: "x", Type: typ}}})
		if err != nil {
			t.Fatal(err)
		}
		stored, _ := manifest.Encode(s)
		back, err := manifest.Decode[schema.Schema](stored)
		if numbered := s.Columns[0].Type; err != nil || back.Columns[0].Type != numbered || numbered == typ || numbered.Bare() != typ {
			t.Fatalf("%s stored is %v (%v)", typ, back, err)
		}
	}
}

func TestNestedColumnsAreRefusedWhereValuesAreOrdered(t *testing.T) {
	columns, _ := schema.ParseColumns("id int64, x list<int64>")
	for _, d := range []schema.Definition{
		{Key: []string{"x"}}, {Partition: []string{"x"}}, {Key: []string{"id"}, OrderBy: "x"},
		{Key: []string{"id"}, Aggregates: map[string]string{"x": "min"}}, {Key: []string{"id"}, Aggregates: map[string]string{"x": "sum"}},
	} {
		d.Columns = columns
		if _, err := schema.Define(d); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "list<int64>") {
			t.Errorf("%+v: %v", d, err)
		}
	}
	s, _ := schema.Define(schema.Definition{Columns: columns})
	for _, setting := range []string{"bloom", "cluster-by"} {
		if _, err := schema.DefaultSettings().With(s, map[string]string{setting: "x"}); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

func FuzzNestedType(f *testing.F) {
	for _, seed := range []string{`struct<"a b" list<map<string,json>>, c decimal(9,2)[]>`, "MAP(DATE, STRUCT(a: bool))"} {
		stored, _ := columntest.Parse(seed).Nested.MarshalBinary()
		f.Add(seed)
		f.Add(string(stored))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if typ, err := schema.ParseType(text); err == nil {
			if back, err := schema.ParseType(typ.String()); back != typ {
				t.Fatalf("%s is read back as %s (%v)", typ, back, err)
			}
		}
		var n, again schema.Nested
		if n.UnmarshalBinary([]byte(text)) == nil {
			if stored, _ := n.MarshalBinary(); again.UnmarshalBinary(stored) != nil || again != n {
				t.Fatalf("%q is not stored as it was read", text)
			}
		}
	})
}
