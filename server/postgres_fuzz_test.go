//go:build cgo

package server_test

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/server/internal/postgres/catalog"
	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/value"
)

func FuzzPostgresStatements(f *testing.F) {
	for _, seed := range []string{
		`COPY public.t (a, "b") FROM STDIN (FORMAT csv, NULL E'\x41', HEADER match, FORCE_NULL *); COPY (SELECT 1) TO STDOUT BINARY`,
		`SET LOCAL a.b TO -1, 'x'; SHOW ALL; FETCH FORWARD 2 IN c; DECLARE c CURSOR FOR VALUES ($1); ROLLBACK TO a; SELECT set_config('a', $$b$$, true)`,
		`WITH RECURSIVE x AS (FROM lake.public.t) SELECT DISTINCT ON (a) c.oid::pg_catalog.regclass, CAST(f(x)[1] AS regtype), current_user, i.indkey[0]
			FROM pg_class c, information_schema.tables WHERE a OPERATOR(pg_catalog.~) 'b' COLLATE "C" AND format_type(1, 2)::jsonb /* /* */ */`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		statements, _ := dialect.Split(text)
		for _, s := range statements {
			if again, err := dialect.Split(s.String()); err != nil || len(again) != 1 || len(again[0]) != len(s) {
				t.Errorf("%q is cut in another way the second time: %v", s, err)
			}
			_, _ = dialect.Parse(s)
			if s = dialect.Respell(s, "lake"); len(s) > 0 {
				dialect.ColumnNames(s)
				_, _, _ = catalog.Expand(s, catalog.Session{}, s.Params())
			}
		}
	})
}

func FuzzPostgresValues(f *testing.F) {
	for _, column := range pgValues {
		f.Add([]byte(column[len(column)-1]))
	}
	f.Add([]byte("\x00\x02\x00\x00\x40\x00\x00\x02\x00\x01\x13\x88"))
	f.Add([]byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x10\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01\x01"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		for _, t := range value.Types {
			for _, inBinary := range []bool{false, true} {
				if decoded, err := t.Decode(data, inBinary); err == nil {
					t.Cast(decoded)
				}
			}
		}
	})
}

// FuzzPostgresCopy holds that any input is read or refused, and that the rows which are read come back from each format.
func FuzzPostgresCopy(f *testing.F) {
	f.Add([]byte("a\\tb\t\\N\n\\.\n"))
	f.Add([]byte("\"a\"\"\n\",\r\n"))
	f.Add([]byte("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x01a\xff\xff\xff\xff\xff\xff"))
	columns := []value.Column{{Name: "a", Type: value.Text}, {Name: "b", Type: value.Text}}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range []string{"", "CSV", `CSV ESCAPE '\'`, "BINARY"} {
			statements, _ := dialect.Split("COPY t FROM STDIN " + format)
			command, _ := dialect.Parse(statements[0])
			options := command.(dialect.Copy).CopyOptions
			rewrite := func(data []byte) (out []byte, _ error) {
				r, _ := value.NewCopyReader(bytes.NewReader(data), options, columns, 1<<20)
				w, _ := value.NewCopyWriter(options, columns)
				for {
					b := value.NewBuilder(columns)
					cells, err := r.Next()
					if err == nil {
						err = b.Add(cells, false)
					}
					if err != nil {
						return w.AppendEnd(out), err
					}
					batch := b.Batch()
					out = w.AppendRow(out, []value.Vector{{Type: value.Text, Array: batch.Column(0)}, {Type: value.Text, Array: batch.Column(1)}}, 0)
				}
			}
			once, _ := rewrite(data)
			if twice, err := rewrite(once); err != io.EOF || !bytes.Equal(once, twice) { //nolint:errorlint // a reader returns it bare
				t.Errorf("%s: %q comes back as %q, %v", format, once, twice, err)
			}
		}
	})
}

type writerFunc func([]byte)

func (f writerFunc) Write(text []byte) (int, error) {
	f(text)
	return len(text), nil
}

// FuzzPostgresMessages sends the same bytes before a login and after one. The server logs a session that panics.
func FuzzPostgresMessages(f *testing.F) {
	encode := func(messages ...pgproto3.FrontendMessage) (data []byte) {
		for _, m := range messages {
			data, _ = m.Encode(data)
		}
		return data
	}
	f.Add(encode(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "ann"}},
		&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("n,,n=,r=a")}, &pgproto3.SASLResponse{Data: []byte("c=biws,r=a,p=AA==")}))
	f.Add(encode(&pgproto3.Parse{Query: "SELECT s FROM t WHERE id = $1", ParameterOIDs: []uint32{23}}, &pgproto3.Describe{ObjectType: 'S'},
		&pgproto3.Bind{Parameters: [][]byte{{'1'}}, ResultFormatCodes: []int16{1}}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Sync{}))
	f.Add(encode(&pgproto3.Query{String: "BEGIN; SHOW ALL; COPY t FROM STDIN"}, &pgproto3.CopyData{Data: []byte("1\ta\n")}, &pgproto3.CopyDone{}, &pgproto3.Close{ObjectType: 'P'}))
	logged := make(chan string, 100)
	lake := newPGLake(f, server.Options{Logger: slog.New(slog.NewTextHandler(writerFunc(func(line []byte) { logged <- string(line) }), nil))})
	lake.connect("ann").run("CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'a')")
	f.Fuzz(func(t *testing.T, data []byte) {
		stranger, err := net.Dial("tcp", lake.address)
		if err != nil {
			t.Fatal(err)
		}
		for _, conn := range []net.Conn{stranger, pgConnect(t, lake.url("ann")+"?sslmode=disable&statement_timeout=1000").PgConn().Conn()} {
			_, _ = conn.Write(data) // the server may hang up at any byte
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
		for len(logged) > 0 {
			if line := <-logged; strings.Contains(line, "panic") {
				t.Error(line)
			}
		}
	})
}
