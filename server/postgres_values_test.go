//go:build cgo

package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/server"
)

// pgValues has a column of each type, with the text of its values.
var pgValues = [][]string{
	{"bool", "t", "f"},
	{"int4", "-2147483648", "0"},
	{"int8", "9223372036854775807", "-1"},
	{"float4", "0.1", "1e+06", "123456", "0.0001", "NaN", "-Infinity", "1.5e-05"},
	{"float8", "0.1", "1e+15", "123456789012345", "0.0001", "-0", "Infinity", "1.2345e-300"},
	{"numeric(38,10)", "0", "-0.0000000001", "9999999999999999999999999999.9999999999", "10000", "1.5", "0.00001"},
	{"numeric(9,0)", "100000000", "-7"},
	{"text", "", "é\t\"a\",\\\n\r", `\N`, "NULL", `\.`, "{a}", " x "},
	{"bytea", `\x`, `\x00ff5c`},
	{"date", "2024-02-29", "infinity", "-infinity", "0044-03-15 BC", "0001-01-01", "12345-01-01"},
	{"time", "00:00:00", "24:00:00", "14:05:00.00005"},
	{"timestamp", "1969-12-31 23:59:59.999999", "infinity", "0044-03-15 10:00:00 BC", "2024-03-01 00:00:00"},
	{"timestamptz", "2024-03-01 10:00:00.5+02", "-infinity", "1900-01-01 00:00:00-03:30", "0044-03-15 10:00:00+00 BC"},
	{"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
	{"json", `{"a":[1,"é\n"]}`, `"text"`},
	{"int4[]", "{}", "{1,NULL}"},
	{"bool[]", "{t,f}"},
	{"float8[]", "{NaN,-Infinity,0.5}"},
	{"text[]", `{"","NULL",NULL,"a b","\"\\",é}`},
	{"bytea[]", `{"\\x00"}`},
	{"numeric(9,2)[]", "{1.5,-100}"},
	{"date[]", "{2024-03-01,infinity}"},
	{"timestamptz[]", `{"2024-03-01 10:00:00+00"}`},
	{"uuid[]", "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"},
	{"json[]", `{"{\"a\":1}"}`},
}

func TestPostgresValuesAreThoseOfPostgreSQLByteForByte(t *testing.T) {
	t.Parallel()
	peer, err := testserver.Postgres("fsync=off", "timezone=UTC")
	if errors.Is(err, testserver.ErrNoPrograms) {
		t.Skip(err)
	}
	f := newPGLake(t, server.Options{})
	f.must(err)
	defer peer.Close()
	ours, theirs := f.connect("ann"), pgConnect(t, peer.PostgresURL("postgres"))

	create, insert, rows := "CREATE TABLE t (id int PRIMARY KEY", "INSERT INTO t VALUES ($1", make([][][]byte, 8)
	for i := range rows {
		rows[i] = [][]byte{fmt.Append(nil, i)}
	}
	for c, column := range pgValues {
		create, insert = create+fmt.Sprintf(", c%d %s", c, column[0]), insert+fmt.Sprintf(", $%d", c+2)
		for i := range rows {
			if rows[i] = append(rows[i], nil); i+1 < len(column) {
				rows[i][c+1] = []byte(column[i+1])
			}
		}
	}
	fill := func(c pgClient, rows [][][]byte, format int16) {
		for _, row := range rows {
			f.must(c.PgConn().ExecParams(t.Context(), insert+")", row, nil, []int16{format}, nil).Read().Err)
		}
	}
	read := func(c pgClient, query string, format int16) *pgconn.Result {
		r := c.PgConn().ExecParams(t.Context(), query, nil, nil, nil, []int16{format}).Read()
		f.must(r.Err)
		for i := range r.FieldDescriptions {
			r.FieldDescriptions[i].TableOID, r.FieldDescriptions[i].TableAttributeNumber = 0, 0
		}
		return r
	}
	const all = "SELECT * FROM t ORDER BY id"
	wantSame := func(after, query string) {
		for format := range int16(2) {
			got, want := read(ours, query, format), read(theirs, query, format)
			if !reflect.DeepEqual(got.FieldDescriptions, want.FieldDescriptions) || len(got.Rows) != len(want.Rows) {
				t.Fatalf("after %s there are %d rows of\n%v, not\n%v", after, len(got.Rows), got.FieldDescriptions, want.FieldDescriptions)
			}
			for i, row := range want.Rows {
				for c := range row {
					if !reflect.DeepEqual(got.Rows[i][c], row[c]) && !strings.Contains(string(rows[i][c]), "NaN") { // which has many encodings
						t.Errorf("after %s, %s in format %d is %q, not %q", after, pgValues[c-1][0], format, got.Rows[i][c], row[c])
					}
				}
			}
		}
	}
	for _, c := range []pgClient{ours, theirs} {
		c.run(create + ")")
		fill(c, rows, 0)
	}
	wantSame("parameters as text", all)
	wantSame("a lookup", "SELECT * FROM t WHERE id = 0")
	ours.run("TRUNCATE t")
	fill(ours, read(theirs, all, 1).Rows, 1)
	wantSame("parameters in binary", all)

	for _, options := range []string{"", "BINARY", "CSV HEADER", `(FORMAT csv, DELIMITER ';', NULL 'NULL', QUOTE '''', ESCAPE '\')`, "(DELIMITER ',', NULL '?')"} {
		var got, want bytes.Buffer
		_, err := theirs.PgConn().CopyTo(t.Context(), &want, "COPY ("+all+") TO STDOUT "+options)
		f.must(err)
		ours.run("TRUNCATE t")
		tag, err := ours.PgConn().CopyFrom(t.Context(), bytes.NewReader(want.Bytes()), "COPY t FROM STDIN "+options)
		f.must(err)
		wantSame("COPY "+options, all)
		_, err = ours.PgConn().CopyTo(t.Context(), &got, "COPY ("+all+") TO STDOUT "+options)
		if err != nil || tag.String() != "COPY 8" || got.Len() != want.Len() || options != "BINARY" && got.String() != want.String() {
			t.Errorf("%s with %s gives %v and\n%q, not\n%q", tag, options, err, &got, &want)
		}
	}
}

func TestPostgresNestedValuesAndPgxsOwnTypes(t *testing.T) {
	t.Parallel()
	f := newPGLake(t, server.Options{})
	c := f.connect("ann")
	c.run("CREATE TABLE t (id bigint PRIMARY KEY, ts timestamptz, who struct<name string, tags list<string>>, grid list<list<int32>>, n map<string,int64>)")
	type who struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	type row struct {
		ID   int64
		TS   time.Time
		Who  who
		Grid [][]int32
		N    map[string]int64
	}
	want := row{1, time.UnixMicro(1709287200000001), who{"a\n\"", []string{"x"}}, [][]int32{{1}, {}, {2, 3}}, map[string]int64{"k": 7}}
	_, err := c.Exec(t.Context(), "INSERT INTO t VALUES ($1, $2, $3, $4, $5)", want.ID, want.TS, want.Who, want.Grid, want.N)
	f.must(err)
	_, err = c.CopyFrom(t.Context(), pgx.Identifier{"public", "t"}, []string{"id", "ts", "who", "grid", "n"}, pgx.CopyFromRows([][]any{{2, want.TS, want.Who, want.Grid, want.N}}))
	f.must(err)
	rows, _ := c.Query(t.Context(), "SELECT * FROM t WHERE id = ANY($1) AND ts > now() - $2 AND id * $3 > 0 ORDER BY id LIMIT $4", []int64{1, 2}, 200*365*24*time.Hour, 2, 5)
	got, err := pgx.CollectRows(rows, pgx.RowToStructByPos[row])
	if second := want; err != nil || len(got) != 2 || !reflect.DeepEqual(got[0], want) || !reflect.DeepEqual(got[1].Who, second.Who) {
		t.Errorf("got %v, %v", got, err)
	}
	var digits string
	if err := c.QueryRow(t.Context(), "SELECT ($1::numeric)::text", "0.123456789012345").Scan(&digits); digits != "0.123456789012345" {
		t.Errorf("a numeric comes back as %s, %v", digits, err)
	}
	c.want(`SELECT who, grid, n FROM t WHERE id = 2 => {"name":"a\n\"","tags":["x"]}|[[1],[],[2,3]]|{"k":7}`)
}

func TestPostgresCopyTakesAllRowsOrNone(t *testing.T) {
	t.Parallel()
	c := newPGLake(t, server.Options{}).connect("ann")
	c.run("CREATE TABLE t (id int PRIMARY KEY, s text, day date)")
	many := strings.Repeat("1\ta\n", 40_000) // more than a batch
	for _, k := range []struct{ statement, data, code, message string }{
		{"t (id, s) FROM STDIN", many + "x\ta\n", "22P02", `line 40001, column "id"`},
		{"t (id, s) FROM STDIN", many + "\\N\ta\n", "23502", `line 40001, column "id"`},
		{"t FROM STDIN CSV HEADER", "h\n1,,soon\n", "22007", `line 2, column "day"`},
		{"t FROM STDIN", "1\ta\n", "22P04", `no value for the column "day"`},
		{"t (id) FROM STDIN CSV", "1,2\n", "22P04", "more values"},
		{"t (id, s) FROM STDIN CSV", "1,\"a\n", "22P04", "never closed"},
		{"t (id, s) FROM STDIN (FORMAT csv, HEADER match)", "s,id\n", "22P04", "header"},
		{"t (id) FROM STDIN", "1\n\\.\n2\n", "22P04", "more follows"},
		{"t (id, s) FROM STDIN", "1\t\xff\n", "22021", "UTF-8"},
		{"t FROM STDIN BINARY", "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x00", "22P04", "ends within"},
		{"t (id, nothing) FROM STDIN", "", "42703", "nothing"},
		{"nothing FROM STDIN", "", "42P01", "nothing"},
	} {
		if _, err := c.PgConn().CopyFrom(t.Context(), strings.NewReader(k.data), "COPY "+k.statement); pgCode(err) != k.code || !strings.Contains(err.Error(), k.message) {
			t.Errorf("%s gave %v, not %s with %s", k.statement, err, k.code, k.message)
		}
	}
	c.want("SELECT count(*) FROM t; BEGIN => 0; BEGIN *")
	if _, err := c.PgConn().CopyFrom(t.Context(), strings.NewReader("1,\"\"\r\n2,\r\n\\.\r\n"), "COPY T (ID, s) FROM STDIN CSV"); err != nil {
		t.Error(err)
	}
	var out strings.Builder
	if _, err := c.PgConn().CopyTo(t.Context(), &out, "COPY t (s) TO STDOUT CSV HEADER"); err != nil || !strings.HasPrefix(out.String(), "s\n") {
		t.Errorf("one column comes as %q, %v", &out, err)
	}
	c.want("SELECT id, s FROM t ORDER BY 1; ROLLBACK; SELECT count(*) FROM t => 1| 2|NULL; ROLLBACK; 0")
}
