package schema_test

import (
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

const testColumns = "id int64, day date, ts int64, n int32, x float64, doc json, price decimal(9,2)"

func define(t *testing.T, d schema.Definition) (*schema.Schema, error) {
	t.Helper()
	var err error
	if d.Columns == nil {
		if d.Columns, err = schema.ParseColumns(testColumns); err != nil {
			t.Fatal(err)
		}
	}
	return schema.Define(d)
}

func wantInvalid(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want an invalid-input error with %q", err, text)
	}
}

func TestOrderingColumnJoinsItsGroup(t *testing.T) {
	s, err := define(t, schema.Definition{
		Key: []string{"id"}, OrderBy: "day",
		Groups: []schema.GroupDefinition{{Name: "stats", Columns: []string{"n"}, OrderBy: "ts"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := s.Names(s.Members(1 << 1)); !reflect.DeepEqual(got, []string{"ts", "n"}) {
		t.Errorf("stats has %v", got)
	}
	if got := s.Names([]schema.ColumnID{s.Groups[0].Order, s.Groups[1].Order}); !reflect.DeepEqual(got, []string{"day", "ts"}) {
		t.Errorf("the ordering columns are %v", got)
	}
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	id, integer := []string{"id"}, schema.Of(schema.Int64)
	type groups = []schema.GroupDefinition
	for text, d := range map[string]schema.Definition{
		"at least one column":      {Columns: []schema.Column{}},
		"reserved":                 {Columns: []schema.Column{{Name: "_op", Type: integer}}},
		"already a column":         {Columns: []schema.Column{{Name: "a", Type: integer}, {Name: "a", Type: integer}}},
		"control character":        {Columns: []schema.Column{{Name: "a\x1b", Type: integer}}},
		"the limit is 255":         {Columns: []schema.Column{{Name: strings.Repeat("a", 256), Type: integer}}},
		`did you mean "price"`:     {Key: []string{"prise"}},
		"named twice":              {Key: []string{"id", "id"}},
		"float64":                  {Key: []string{"x"}},
		"json":                     {Key: []string{"doc"}},
		"which has no hour":        {Key: id, Partition: []string{"hour(day)"}},
		"need a table with a key":  {OrderBy: "ts"},
		"is part of the key":       {Key: id, OrderBy: "id"},
		`ordering column "x"`:      {Key: id, OrderBy: "x"},
		`already in group "a"`:     {Key: id, OrderBy: "ts", Groups: groups{{Name: "a", Columns: []string{"ts"}}}},
		"declared twice":           {Key: id, Groups: groups{{Name: "a", OrderBy: "ts"}, {Name: "a", OrderBy: "n"}}},
		"has no columns":           {Key: id, Groups: groups{{Name: "a"}}},
		"which is ordered":         {Key: id, OrderBy: "ts", Aggregates: map[string]string{"x": "sum"}},
		"sum takes int64":          {Key: id, Aggregates: map[string]string{"n": "sum"}},
		"cannot be an aggregate":   {Key: id, Aggregates: map[string]string{"id": "max"}},
		`unknown aggregate "mean"`: {Key: id, Aggregates: map[string]string{"x": "mean"}},
	} {
		_, err := define(t, d)
		wantInvalid(t, err, text)
	}
}

func TestAlterationsKeepIDsAndTheOldSchema(t *testing.T) {
	first, _ := define(t, schema.Definition{Key: []string{"id"}})
	s, _ := first.Rename("n", "count")
	s, _ = s.Widen("count", schema.Of(schema.Int64))
	s, _ = s.Drop("price")
	s, _ = s.Add("price", schema.Of(schema.String), "")
	if c := s.ByID(4); c.Name != "count" || c.Type.Kind != schema.Int64 {
		t.Errorf("column 4 is %v", c)
	}
	if c, _ := s.ByName("price"); c.ID != 8 {
		t.Errorf("a column added again has id %d", c.ID)
	}
	if same, _ := define(t, schema.Definition{Key: []string{"id"}}); !reflect.DeepEqual(first, same) {
		t.Errorf("the first schema became %v", first)
	}
}

func TestBadAlterationsAreRefused(t *testing.T) {
	s, _ := define(t, schema.Definition{Key: []string{"id"}, OrderBy: "ts"})
	summed, _ := define(t, schema.Definition{Key: []string{"id"}, Aggregates: map[string]string{"n": "max"}})
	logs, _ := define(t, schema.Definition{Partition: []string{"day"}})
	failure := func(_ *schema.Schema, err error) error { return err }
	for text, err := range map[string]error{
		"part of the key":       failure(s.Drop("id")),
		"ordering column":       failure(s.Drop("ts")),
		"partitions the table":  failure(logs.Drop("day")),
		"from int64 to int32":   failure(s.Widen("ts", schema.Of(schema.Int32))),
		"to decimal(12,3)":      failure(s.Widen("price", schema.Type{Kind: schema.Decimal, Precision: 12, Scale: 3})),
		"is an aggregate":       failure(summed.Widen("n", schema.Of(schema.Int64))),
		`already a column "x"`:  failure(s.Rename("n", "x")),
		`unknown group "stats"`: failure(s.Add("y", schema.Of(schema.Bool), "stats")),
	} {
		wantInvalid(t, err, text)
	}
}

func TestSettingsReadBackWhatTheyPrint(t *testing.T) {
	s, _ := define(t, schema.Definition{})
	given := map[string]string{
		"retain": "7d", "bucket-size": "64MiB", "tombstone-ttl": "1h30m", "cluster-by": "day,n", "bloom": "id",
		"auto-publish": "true", "auto-compact": "false", "expire-by": "day", "expire-after": "30d",
	}
	settings, err := schema.DefaultSettings().With(s, given)
	if err != nil || settings.Retain != 7*24*time.Hour || settings.BucketSize != 64<<20 {
		t.Fatalf("got %+v, %v", settings, err)
	}
	if got := settings.Text(s); !maps.Equal(got, given) {
		t.Errorf("got %v", got)
	}
	s, _ = s.Drop("n")
	if got := settings.Text(s)["cluster-by"]; got != "day" {
		t.Errorf("after a drop, cluster-by is %q", got)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	s, _ := define(t, schema.Definition{Key: []string{"id"}})
	for setting, text := range map[string]string{
		"retian=1h": `did you mean "retain"`, "retain=-1h": "not a duration", "retain=999999999d": "not a duration",
		"bucket-size=0": "not a size", "bucket-size=3 cups": "not a size", "auto-compact=maybe": "neither true nor false",
		"bloom=nope": "unknown column", "cluster-by=n": "sorted by its key",
	} {
		name, value, _ := strings.Cut(setting, "=")
		_, err := schema.DefaultSettings().With(s, map[string]string{name: value})
		wantInvalid(t, err, text)
	}
}

func FuzzParseColumns(f *testing.F) {
	for _, seed := range []string{testColumns, `"a ""b"", c" string`, "a", `"a int64`, "a decimal(9", "a int64,,", " ", `a uuid default 'it''s, ', b time DEFAULT -1, c struct<default int32>`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		columns, err := schema.ParseColumns(text)
		if err != nil {
			wantInvalid(t, err, "")
			return
		}
		var printed []string
		for _, c := range columns {
			printed = append(printed, schema.Quote(c.Name)+" "+c.Type.String())
			if c.Default.Set {
				printed[len(printed)-1] += " default " + lex.QuoteString(c.Default.Text)
			}
		}
		if again, err := schema.ParseColumns(strings.Join(printed, ",")); err != nil || !reflect.DeepEqual(again, columns) {
			t.Errorf("%q reads back as %v, %v", printed, again, err)
		}
	})
}

func FuzzSettings(f *testing.F) {
	for _, seed := range [][2]string{{"retain", "1.5d2h"}, {"bucket-size", "1.5GB"}, {"bloom", `"id", n`}, {"tombstone-ttl", "0s"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		s, _ := define(t, schema.Definition{})
		settings, err := schema.DefaultSettings().With(s, map[string]string{name: value})
		if err != nil {
			wantInvalid(t, err, "")
			return
		}
		if again, err := schema.DefaultSettings().With(s, settings.Text(s)); err != nil || !reflect.DeepEqual(again, settings) {
			t.Errorf("%+v reads back as %+v, %v", settings, again, err)
		}
	})
}
