package mysql_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/source"
)

// typeCases have, for each type, the lake's type and then pairs of a literal and what the lake shows for it.
var typeCases = [][]string{
	{"vector(2)", "list<float32>", "STRING_TO_VECTOR('[1.5,-2]')", "[1.5,-2]"},
	{"tinyint", "int32", "-128", "-128", "127", "127"},
	{"year", "int32", "1901", "1901", "2155", "2155", "0", "0"},
	{"tinyint unsigned", "int32", "255", "255"},
	{"smallint", "int32", "-32768", "-32768"},
	{"smallint(5) zerofill", "int32", "65535", "65535", "7", "7"},
	{"mediumint", "int32", "-8388608", "-8388608"},
	{"mediumint unsigned", "int32", "16777215", "16777215"},
	{"int", "int32", "-2147483648", "-2147483648"},
	{"int unsigned", "int64", "4294967295", "4294967295"},
	{"bigint", "int64", "-9223372036854775808", "-9223372036854775808"},
	{"bigint unsigned", "decimal(20,0)", "18446744073709551615", "18446744073709551615"},
	{"bit", "bool", "1", "true", "0", "false"},
	{"bit(9)", "int64", "b'100000001'", "257"},
	{"bit(64)", "decimal(20,0)", "18446744073709551615", "18446744073709551615"},
	{"float", "float32", "1.2345678", "1.2345678", "-3.4e38", "-3.4e+38"},
	{"float(7,3)", "float32", "1.2346", "1.235"},
	{"double", "float64", "0.30000000000000004", "0.30000000000000004", "5e-324", "5e-324"},
	{"decimal(5,2)", "decimal(5,2)", "-0.05", "-0.05", "999.99", "999.99", "0", "0"},
	{"decimal(4,4)", "decimal(4,4)", "-0.1234", "-0.1234"},
	{"decimal(6,1) zerofill", "decimal(6,1)", "1.5", "1.5"},
	{"decimal(38,9)", "decimal(38,9)", "-1000000000000000001.000000001", "-1000000000000000001.000000001"},
	{"decimal(65,30)", "string", "-10000000000000000000000000000000001.5", "-10000000000000000000000000000000001.500000000000000000000000000000"},
	{"date", "date", "'1000-01-01'", "1000-01-01", "'9999-12-31'", "9999-12-31", "'0000-00-00'", "(null)", "'1987-06-00'", "(null)"},
	{"datetime", "timestamp", "'1969-12-31 23:59:59'", "1969-12-31T23:59:59", "'0000-00-00 00:00:00'", "(null)"},
	{"datetime(3)", "timestamp", "'9999-12-31 23:59:59.999'", "9999-12-31T23:59:59.999"},
	{"timestamp(6) NULL", "timestamptz", "'2024-03-01 05:45:00.000001'", "2024-03-01T00:00:00.000001Z", "0", "(null)"},
	{"timestamp(1) NULL", "timestamptz", "'2038-01-19 03:14:07.5+00:00'", "2038-01-19T03:14:07.5Z"},
	{"time", "string", "'-838:59:59'", "-838:59:59", "'00:00:00'", "00:00:00", "'25:01:02'", "25:01:02"},
	{"time(1)", "string", "'-00:00:00.1'", "-00:00:00.1", "'-01:02:03.9'", "-01:02:03.9"},
	{"time(4)", "string", "'-00:00:01.0001'", "-00:00:01.0001", "'100:00:00.5'", "100:00:00.5000"},
	{"time(6)", "string", "'-12:00:00.000001'", "-12:00:00.000001"},
	{"char(5)", "string", "'ab  '", "ab", "''", ""},
	{"char(255)", "string", "'😀 '", "😀"},
	{"varchar(9) CHARACTER SET latin1", "string", "'€é '", "€é ", "x'81'", "\u0081"},
	{"varchar(300) COLLATE utf8mb4_bin", "string", "'a\\0b'", "a\x00b"},
	{"char(4) CHARACTER SET utf16", "string", "'😀† '", "😀†"},
	{"text CHARACTER SET sjis", "string", "'表ｱa'", "表ｱa"},
	{"longtext", "string", "'x'", "x"},
	{"enum('a','it''s','é') CHARACTER SET latin1", "string", "'it''s'", "it's", "'é'", "é", "'wrong'", ""},
	{"enum('x','y') CHARACTER SET binary", "string", "'y'", "y"},
	{"set('a','b','c','d','e','f','g','h','😀')", "string", "'😀,a'", "a,😀", "''", ""},
	{"binary(4)", "binary", "x'6100'", "YQAAAA==", "''", "AAAAAA=="},
	{"varbinary(4)", "binary", "x'6100'", "YQA="},
	{"tinyblob", "binary", "x'ff'", "/w=="},
	{"point", "binary", "POINT(1, 2)", "AAAAAAEBAAAAAAAAAAAA8D8AAAAAAAAAQA=="},
	{"json", "json", `'{"b": [1, 2.0, null], "a": "é\\n"}'`, `{"a":"é\n","b":[1,2.0,null]}`, "'null'", "(null)"},
	{"varchar(3) CHARACTER SET koi8r", "string", "'Жук'", "Жук"},
	{"int AS (id * 0 + 5) VIRTUAL", "int32", "DEFAULT", "5"},
	{"varchar(9) AS (CONCAT('v', id * 0)) STORED", "string", "DEFAULT", "v0"},
	{"int INVISIBLE", "int32", "3", "3"},
}

// bothWays mirrors a table with some rows that are copied, and the same ones again that come by the log. It wants each pair
// to be the same, and returns the values of the first.
func (f fixture) bothWays(o source.Options, columns []string, rows [][]string) (values [][]string) {
	f.Helper()
	var definitions, names []string
	for i, c := range columns {
		definitions, names = append(definitions, fmt.Sprintf("c%d %s", i, c)), append(names, fmt.Sprint("c", i))
	}
	f.Exec("CREATE TABLE t (id int PRIMARY KEY, " + strings.Join(definitions, ", ") + ", INDEX ((id + 1)))")
	for _, first := range []int{10000, 20000} {
		var tuples []string
		for i, row := range rows {
			tuples = append(tuples, fmt.Sprintf("(%d, %s)", first+i, strings.Join(row, ", ")))
		}
		f.Exec("SET sql_mode = ''; INSERT INTO t (id, " + strings.Join(names, ", ") + ") VALUES " + strings.Join(tuples, ", "))
		f.Must(f.Once(o))
	}
	f.Exec("UPDATE t SET id = id + 10000 WHERE id >= 20000")
	f.CatchUp()
	values = make([][]string, len(rows))
	for i, name := range names {
		lines, err := f.Rows("t", "id", name)
		if f.Must(err); len(lines) != 2*len(rows) || f.Copies("t") != 1 {
			f.Fatalf("there are %d rows after %d copies", len(lines), f.Copies("t"))
		}
		for row := range rows {
			copied, logged := lines[row][len("10000|"):], lines[len(rows)+row][len("30000|"):]
			if values[row] = append(values[row], copied); copied != logged {
				f.Errorf("%s %.200s is %.200q by the copy, and %.200q by the log", columns[i], rows[row][i], copied, logged)
			}
		}
	}
	f.ExpectNoDifference()
	return values
}

func TestEveryTypeIsTheSameByTheCopyAndByTheLog(t *testing.T) {
	for _, asText := range []bool{false, true} {
		t.Run(fmt.Sprint("as text: ", asText), func(t *testing.T) {
			f, cases := newFixture(t), typeCases
			if strings.HasPrefix(f.Query("SELECT VERSION()")[0], "8.") {
				cases = cases[1:]
			}
			o, rows, types := source.Options{Types: map[string]string{}}, make([][]string, 5), "id int32"
			var columns []string
			for i, c := range cases {
				columns, types = append(columns, c[0]), fmt.Sprintf("%s, c%d %s", types, i, c[1])
				for row := range rows {
					rows[row] = append(rows[row], append(slices.Clone(c), slices.Repeat([]string{"DEFAULT"}, 10)...)[2+2*row])
				}
				if asText {
					o.Types[fmt.Sprint("t.c", i)] = "string"
				}
			}
			values := f.bothWays(o, columns, rows)
			if asText {
				if !slices.Contains(values[3], "1987-06-00") || !slices.Contains(values[0], "0x61000000") {
					t.Errorf("the texts are %q", values)
				}
				return
			}
			if got := f.Columns("t"); got != types {
				t.Errorf("the columns are\n%s, want\n%s", got, types)
			}
			for i, c := range cases {
				for row := range len(c)/2 - 1 {
					if got, want := values[row][i], c[3+2*row]; got != want {
						t.Errorf("%s %s is %q, want %q", c[0], c[2+2*row], got, want)
					}
				}
			}
			f.ExpectSaid("has a date with a zero month or day")
			f.ExpectSaid("lands as its text, since no type of tarn's holds every time(4)")
		})
	}
}

func TestJSONFromTheLogIsTheServersText(t *testing.T) {
	values := []string{
		"JSON_ARRAY(1, -1, 70000, -70000, 5000000000, 18446744073709551615, CAST(65535 AS UNSIGNED), true, false, JSON_OBJECT(), JSON_ARRAY())",
		"JSON_ARRAY(1.50, -0.001, 0.0, 12345678901234567890.0123456789, DATE '2020-02-29', TIME '-838:00:01.5', TIMESTAMP '1999-12-31 23:59:59.25')",
		"JSON_ARRAY(x'00ff', b'101', CAST(REPEAT('a', 57) AS BINARY), CAST(REPEAT('b', 200) AS BINARY), POINT(1, 2))",
		"JSON_OBJECT('', CONVERT(x'01081f7f225c2f0c0d09' USING utf8mb4), 'long', REPEAT('😀', 20000), 'n', 70000, 'in', JSON_ARRAY(-70000, null))",
		"'[-0.0, 1e14, 1e15, 1e16, 1234567890123456.7, 1234567890123456.0, 1e-15, 9e-16, 1.5e300, 123456789012345678e0]'", `'"text"'`, "'7'",
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		x := (r.Float64() - 0.5) * math.Pow(10, float64(r.IntN(50)-25))
		values = append(values, fmt.Sprintf("JSON_ARRAY(%.16e, %.3e, %.14e)", x, x, x))
	}
	var rows [][]string
	for _, value := range values {
		rows = append(rows, []string{value})
	}
	newFixture(t).bothWays(source.Options{Types: map[string]string{"t.c0": "string"}}, []string{"json"}, rows)
}

func TestEveryCharacterSetIsConvertedAsTheServerDoes(t *testing.T) {
	f := newFixture(t)
	var columns, row []string
	for _, name := range f.Query("SELECT character_set_name FROM information_schema.character_sets") {
		columns = append(columns, "varchar(60) CHARACTER SET "+name)
		row = append(row, "CONVERT('a\\\\~[ é€ßŁőЖΩאعกաა中文體表ｱ한丂①😀 ' USING "+name+")")
	}
	if values := f.bothWays(source.Options{}, columns, [][]string{row}); len(values[0]) < 40 {
		t.Errorf("only %d character sets were tried", len(values[0]))
	}
}

func TestAValueLongerThanAPacketComesWhole(t *testing.T) {
	values := newFixture(t).bothWays(source.Options{}, []string{"longtext"}, [][]string{{"REPEAT('0123456789', 1700000)"}})
	if values[0][0] != strings.Repeat("0123456789", 1700000) {
		t.Error("the value differs")
	}
}

func TestADayOutsideTheCalendarNamesTheWayOut(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, d date)")
	f.CatchUp()
	f.session("SET sql_mode = 'ALLOW_INVALID_DATES'", "INSERT INTO t VALUES (1, '2021-02-31')")
	f.refuses(f.Once(source.Options{}), "2021-02-31", "--type "+f.Schema+".t.d=string")
	f.Must(f.Once(source.Options{Types: map[string]string{"t.d": "string"}}))
	f.Expect("t", "1|2021-02-31")
}
