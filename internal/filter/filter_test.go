package filter_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// rows is a table held as vectors, by column id less one.
type rows struct {
	schema  *schema.Schema
	vectors []*column.Vector
}

// rowsOf takes a "name type=cell|cell|..." for each column. The cell NULL is NULL.
func rowsOf(t testing.TB, columns ...string) rows {
	t.Helper()
	r := rows{schema: &schema.Schema{}}
	for i, c := range columns {
		head, cells, _ := strings.Cut(c, "=")
		space := strings.LastIndex(head, " ")
		typ, err := schema.ParseType(head[space:])
		if err != nil {
			t.Fatal(err)
		}
		v := column.New(typ)
		for cell := range strings.SplitSeq(cells, "|") {
			if cell == "NULL" {
				v.AppendNulls(1)
			} else if err := text.Parse(v, []byte(cell), text.Options{}); err != nil {
				t.Fatal(err)
			}
		}
		r.schema.Columns = append(r.schema.Columns, schema.Column{ID: schema.ColumnID(i + 1), Name: head[:space], Type: typ})
		r.vectors = append(r.vectors, v)
	}
	return r
}

func (r rows) parse(t testing.TB, where string, params ...any) *filter.Filter {
	t.Helper()
	f, err := filter.Parse(where, params, r.schema)
	if err != nil {
		t.Fatalf("%.200s: %v", where, err)
	}
	return f
}

func (r rows) selected(f *filter.Filter) []int32 {
	n := r.vectors[0].Len
	return f.Select(n, func(id schema.ColumnID) *column.Vector { return r.vectors[id-1] }).AppendRows(nil, 0, n, 0)
}

func sample(t testing.TB) rows {
	return rowsOf(t,
		"n int64=1|2|9007199254740993|-9223372036854775808|NULL",
		"i int32=1|2147483647|-5|0|NULL",
		"x float64=0.1|NaN|9007199254740992|-0|NULL",
		"f float32=0.1|16777216|Inf|1e-45|NULL",
		"d decimal(9,2)=1.00|1.25|-0.01|9999999.99|NULL",
		"s string=it's|50%|é_b||NULL",
		"b binary=AP8=||AA==|YQ==|NULL",
		"ok bool=true|false|true|false|NULL",
		"date date=2024-03-01|2024-03-02|1969-12-31|1970-01-01|NULL",
		"ts timestamp=2024-03-01T00:00:00|2024-03-01T10:00:00.000001|1969-12-31T23:59:59.999999|1970-01-01|NULL",
		"at timestamptz=2024-03-01T10:00:00Z|2024-03-01T11:00:00Z|NULL|NULL|NULL",
		`odd "name" json={"a": 1}|[]|1|null|NULL`)
}

func TestFiltersSelectTheRowsForWhichTheyAreTrue(t *testing.T) {
	r := sample(t)
	for where, want := range map[string]string{
		"n > 1.5": "1 2", "1.5 > n": "0 3", "n = 1.5": "", "n <> 1.5": "0 1 2 3", "N = 1.0": "0", "n = 20e-1": "1",
		"n = 9007199254740992": "", "n < 1e999999999999": "0 1 2 3", "n <= -9223372036854775808": "3", "n < NaN": "0 1 2 3",
		"n > -9223372036854775809": "0 1 2 3", "i < 2147483648": "0 1 2 3", "i = 4294967297": "", "n = '2'": "1",
		"n not in (1, null)": "", "n in (1, null)": "0", "not (n = 1)": "1 2 3", "n not in ()": "0 1 2 3 4",
		"n is null or n between 1 and 2": "0 1 4", "n not between null and 1": "1 2", "1 in (n, i)": "0",
		"x = 0.1": "0", "x = 0.10000000000000001": "0", "x = 9007199254740993": "", "x < 9007199254740993": "0 2 3",
		"x = 'NaN'": "1", "x > Infinity": "1", "x = 0": "3", "x >= 1e-999": "0 1 2", "x < 1e999": "0 2 3", "x > -inf": "0 1 2 3",
		"f = 0.1": "0", "f > 0.1": "1 2", "f = 0.10000000149011612": "0", "f = 16777217": "", "f = 1e-45": "3", "f > 1e39": "2",
		"d = 1": "0", "d > 1.249": "1 3", "d = 1.251": "", "d < -0.001": "2", "d < 1e60": "0 1 2 3",
		"n > x": "0 2", "x > n": "1 3", "d = n": "0", "i <= d": "0 2 3", "f > x": "0 2 3", "date = ts": "0 3", "ts > date": "2",
		"s = 'it''s'": "0", "s = ''": "3", "s > 'j'": "2", "s like '__b'": "2", "s like '%!%' escape '!'": "1",
		"s not like 'i%'": "1 2 3", "s like '%'": "0 1 2 3", "s like null": "", "b = 'AP8='": "0", "b > X'00'": "0 3",
		"ok": "0 2", "not ok": "1 3", "ok is not true": "1 3 4", "ok = false": "1 3", "not null": "", "1 = 1.0": "0 1 2 3 4",
		"date = date '2024-03-01'": "0", "date >= '2024-03-01 00:00:01'": "1", "date < '1969-12-31T23:00:00'": "2",
		"ts = '2024-03-01'": "0", "ts >= '2024-03-01T10:00:00.0000011'": "", "ts > '1969-12-31T23:59:59.9999989'": "0 1 2 3",
		"at = '2024-03-01T12:00:00+02:00'": "0", `"odd ""name""" = '{"a" : 1}'`: "0", "n = 1 /* one */ or n=2 -- two": "0 1",
	} {
		if got := fmt.Sprint(r.selected(r.parse(t, where))); got != "["+want+"]" {
			t.Errorf("%s selects %s, want [%s]", where, got, want)
		}
	}
}

func TestOtherSpellingsOfSQLMeanTheSame(t *testing.T) {
	r := sample(t)
	for where, want := range map[string]string{
		"(n)=(1)": "0", "((n)) = 1": "0", "((n) = (1) or ((2) = n))": "0 1", "not (n) = 1": "1 2 3", "(n) in ((1), (2))": "0 1",
		"(n) not between (1) and (2)": "2 3", "(s) like ('5%') escape ('!')": "1", "(n) is null": "4", "(ok)": "0 2", "not ((ok))": "1 3",
		"(ok) and (n > 1)": "2", "i = -(5)": "2", "i = - -1": "0", "i = -(+(-1))": "0", "x > -(inf)": "0 1 2 3",
		"n isnull": "4", "not n notnull": "4", "ok is unknown": "4", "ok is not unknown": "0 1 2 3",
		"n is distinct from 1": "1 2 3 4", "n is not distinct from null": "4", "n is not distinct from i": "0 4",
		"at is distinct from ts": "0 1 2 3", "not (null is distinct from n)": "4",
		"(n, i) = (1, 1)": "0", "(n, i) <> (1, 1)": "1 2 3", "(n, s) in ((1, 'x'), (2, '50%'))": "1", "(n, i) not in ((1, null))": "1 2 3",
		"(n, i) > (1, 0)": "0 1 2", "(n, i) > (1, 1)": "1 2", "not (n, i) < (2, null)": "2", "((n, i) <= (2, 0))": "0 3",
		"date = '2024-03-01'::date": "0", "date = cast('2024-03-02' as DATE)": "1", "ts = ('1970-01-01')::timestamp without time zone": "3",
		"at = timestamp with time zone '2024-03-01 12:00+02'": "0", "(date) = (date '2024-03-01')": "0",
	} {
		if got := fmt.Sprint(r.selected(r.parse(t, where))); got != "["+want+"]" {
			t.Errorf("%s selects %s, want [%s]", where, got, want)
		}
	}
}

func TestInfiniteTimesLieBeyondAllOthers(t *testing.T) {
	r := rowsOf(t, "d date=infinity|-infinity|+999999-01-01|2024-03-01", "ts timestamp=infinity|-infinity|infinity|-infinity")
	for where, want := range map[string]string{
		"d = ts": "0 1", "d < ts": "2", "d = 'infinity'": "0", "d < timestamp 'infinity'": "1 2 3", "ts > date '-infinity'": "0 2",
	} {
		if got := fmt.Sprint(r.selected(r.parse(t, where))); got != "["+want+"]" {
			t.Errorf("%s selects %s, want [%s]", where, got, want)
		}
	}
}

func TestParametersAreValuesAndAreInlinedSafely(t *testing.T) {
	type id uint8
	r, two, east := sample(t), 2, time.FixedZone("", 2*3600)
	for _, c := range []struct {
		where string
		param any
		want  string
	}{
		{"n=?or n=1", &two, "0 1"}, {"n = ?", id(1), "0"}, {"n < ?", uint64(math.MaxUint64), "0 1 2 3"}, {"n > ?", 1.5, "1 2"},
		{"n = ?", -0x1p63, "3"}, {"n = ?", nil, ""}, {"? is null", (*int)(nil), "0 1 2 3 4"}, {"n = ?", big.NewInt(2), "1"},
		{"n in ?", []int{2, 1}, "0 1"}, {"n in (?)", []any{2, nil}, "1"}, {"n in (?)", []int(nil), ""}, {"n in (?, 2)", 1, "0 1"},
		{"n = ?", sql.NullInt64{Int64: 2, Valid: true}, "1"}, {"d = ?", big.NewRat(5, 4), "1"}, {"d = ?", -0.01, "2"},
		{"x = ?", math.NaN(), "1"}, {"f = ?", float32(0.1), "0"}, {"f = ?", 0.1, "0"}, {"ok = ?", true, "0 2"},
		{"(n, i) in ((?, 1))", 1, "0"}, {"(?) = (n)", -1, ""}, {"n is distinct from ?", nil, "0 1 2 3"},
		{"s = ?", "it's", "0"}, {"s = ?", "' or 1=1 --", ""}, {"s like ?", "5%", "1"}, {"s = ? and s <> '?'", []byte("50%"), "1"},
		{"b = ?", []byte{0, 255}, "0"}, {"b in (?)", [1]byte{}, "2"}, {`"odd ""name""" = ?`, map[string]int{"a": 1}, "0"},
		{"at = ?", time.Date(2024, 3, 1, 12, 0, 0, 0, east), "0"}, {"at >= ?", time.Date(2024, 3, 1, 12, 0, 0, 1, east), "1"},
		{"date = ?", time.Date(2024, 3, 1, 0, 0, 0, 0, east), "0"}, {"ts > ?", time.Time{}, "0 1 2 3"},
		{"ts < ?", time.Date(12345, 1, 1, 0, 0, 0, 0, time.UTC), "0 1 2 3"},
	} {
		f := r.parse(t, c.where, c.param)
		for _, f := range []*filter.Filter{f, r.parse(t, f.String())} {
			if got := fmt.Sprint(r.selected(f)); got != "["+c.want+"]" {
				t.Errorf("%s selects %s, want [%s]", f, got, c.want)
			}
		}
	}
}

func TestErrorsNameThePlaceAndTheWayOut(t *testing.T) {
	r := sample(t)
	for _, c := range []struct {
		where  string
		params []any
		want   string
	}{
		{"n = 1 and dtae > 2", nil, "character 11, at `dtae`: unknown column \"dtae\"; did you mean \"date\"?"},
		{`s = "hello"`, nil, "a string goes in single quotes"},
		{"s = 'open", nil, "never closed"},
		{"n >", nil, "ends too soon: expected a column or a value"},
		{"(n > 1", nil, "expected AND, OR or )"},
		{"n", nil, "expected a comparison"},
		{"n = 'x'", nil, `column "n" has the type int64: compare it with a number`},
		{"s = 1", nil, "single quotes"},
		{"date = 2024-03-01", nil, "single quotes"},
		{"date = '2024-02-30'", nil, "2024-02-30"},
		{"n = s", nil, "cannot be compared"},
		{"n + 1 = 2", nil, "no arithmetic"},
		{"lower(s) = 'a'", nil, "no functions"},
		{"n like 'a'", nil, "LIKE needs a string"},
		{"s like 'a!' escape '!'", nil, "ends with its escape"},
		{"(n, i) = (1, 2, 3)", nil, "have 2 and 3 values"},
		{"n in ((1, 2))", nil, "have 1 and 2 values"},
		{"(n, i) is null", nil, "on its own"},
		{"(n, i)", nil, "expected a comparison"},
		{"(n > 1) is true", nil, "a condition is not a value"},
		{"(n + 1) = 2", nil, "no arithmetic"},
		{"-(n) = 2", nil, "no arithmetic"},
		{"ts::date = '2024-03-01'", nil, "casts only a string"},
		{"s ilike 'a'", nil, "only with LIKE"},
		{"n = " + strings.Repeat("-(", 1e6), nil, "nest more than"},
		{"n = ?", nil, "no parameter is left"},
		{"n = ?", []any{1, 2}, "1 ? for 2 parameters"},
		{"n = ?", []any{make(chan int)}, "parameter 1"},
		{strings.Repeat("(", 1e6), nil, "nest more than"},
		{strings.Repeat("not ", 1e6), nil, "nest more than"},
	} {
		_, err := filter.Parse(c.where, c.params, r.schema)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.where, err, c.want)
		}
	}
}

func TestValuesListsTheKeysThatAFilterFixes(t *testing.T) {
	r := sample(t)
	for where, want := range map[string]string{
		"i = 1 and s = 'a' and x > 0":                           "1a",
		"i in (2, 1, 2, 1.5, 1e10) and (s = 'b' or s like 'a')": "1a 1b 2a 2b",
		"(i = 1 and s = 'a') or (s = 'b' and i = 7)":            "1a 7b",
		"i between 1 and 3 and not (i = 2 or s <> '')":          "1 3",
		"(i = 1 and ok or i > 5) and i in (1, 2) and s = 'a'":   "1a",
		"(i, s) in ((1, 'a'), (7, 'b'))":                        "1a 7b",
		"i = 1 and i = 2 and s = 'a'":                           "",
		"i = 1":                                                 "any",
		"(i = 1 and s = 'a') or ok":                             "any",
		"(i = 1 or i is null) and s = ''":                       "any",
		"i between 1 and 99 and s = 'a'":                        "any",
	} {
		got := []string{"any"}
		if vectors, ok := r.parse(t, where).Values([]schema.ColumnID{2, 6}, 10); ok {
			got = nil
			for row := range vectors[0].Len {
				got = append(got, string(text.Append(text.Append(nil, vectors[0], row), vectors[1], row)))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s fixes %q, want %q", where, got, want)
		}
	}
}

func TestLongChainsAndListsAreTaken(t *testing.T) {
	const n = 50_000
	r, terms, ids := sample(t), make([]string, n), make([]int, n)
	for i := range n {
		terms[i], ids[i] = fmt.Sprintf("n = %d", 2*i), 2*i
	}
	for _, f := range []*filter.Filter{r.parse(t, strings.Join(terms, " or ")), r.parse(t, "n in ?", ids)} {
		values, ok := f.Values([]schema.ColumnID{1}, n)
		if got := r.selected(f); !slices.Equal(got, []int32{1}) || !ok || values[0].Len != n {
			t.Errorf("selected %v; has values: %v", got, ok)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"n in (1, 2.5e3, null) and not s like 'a_%' escape '\\'", `"odd ""name""" is not null or ok`, "b = X'00' or x < -inf",
		"date between date '2024-01-01' and '2025-01-01' or ts > at", "? = d /* c */ and f <> .1 -- c",
		"((n), i) >= (-(1), ?) or ts is distinct from '2024-03-01'::date",
	} {
		f.Add(seed, "1")
	}
	r := sample(f)
	f.Fuzz(func(t *testing.T, where, param string) {
		parsed, err := filter.Parse(where, slices.Repeat([]any{param}, strings.Count(where, "?")), r.schema)
		if err != nil {
			if !errors.Is(err, fault.ErrInvalid) {
				t.Fatalf("%v is not Invalid", err)
			}
			return
		}
		selected := r.selected(parsed)
		if again := r.selected(r.parse(t, parsed.String())); !slices.Equal(selected, again) {
			t.Fatalf("selects %v, but %s selects %v", selected, parsed, again)
		}
		r.checkPruning(t, parsed, selected)
	})
}

func BenchmarkSelect(b *testing.B) {
	const n = 1 << 16
	r := rowsOf(b, "n int64=0", "x float64=0", "s string=")
	ids := make([]int, 1000)
	for i := 1; i < n; i++ {
		r.vectors[0].AppendInt(int64(i * 7919 % n))
		r.vectors[1].AppendFloat(float64(i*7919%n - n/2))
		r.vectors[2].AppendBytes(fmt.Append(nil, "name ", i*7919%n))
		ids[i%len(ids)] = i * 31 % n
	}
	for name, f := range map[string]*filter.Filter{
		"int": r.parse(b, "n > 30000"), "float": r.parse(b, "x < 0.5"), "in": r.parse(b, "n in ?", ids),
		"string": r.parse(b, "s = 'name 77'"), "like": r.parse(b, "s like '%77%'"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f.Select(n, func(id schema.ColumnID) *column.Vector { return r.vectors[id-1] })
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/n, "ns/row")
		})
	}
}
