//go:build cgo

package sql_test

import (
	"fmt"
	"testing"
)

func TestADeleteWithoutAKeyTakesAnyCondition(t *testing.T) {
	for condition, left := range map[string]string{
		"where who = 'a'":                                                "2 4 5",
		"where upper(who) = 'A'":                                         "2 4 5",
		"where n > 1 and upper(who) = 'A'":                               "1 1 2 4 5",
		"e where e.n % 2 = 0":                                            "1 1 3 5",
		"e where e::varchar like '%''who'': b%'":                         "1 1 3 4 5",
		"where who is distinct from 'a' and len(tags) = 0":               "1 1 2 3 5",
		"where n = (select max(n) from log)":                             "1 1 2 3 4",
		"using (values ('a'), ('a'), ('b')) gone(name) where who = name": "4 5",
		"using unnest(tags) u(tag) where tag = 'y'":                      "1 1 3 4 5",
		"where signbit(f)":                                               "1 1 3 4 5",
		"where 1 = 1":                                                    "",
		"where 1 = 0":                                                    "1 1 2 3 4 5",
		"where random() < 0":                                             "1 1 2 3 4 5",
		"where random() < 1 and n < 5":                                   "5",
	} {
		t.Run(condition, func(t *testing.T) {
			f := newFixture(t, `create table log (who varchar, n int, tags varchar[], f double);
				insert into log values ('a', 1, ['x'], 0), ('a', 1, ['x'], 0), ('b', 2, ['x', 'y'], '-0'), ('a', 3, null, 'nan'), (null, 4, [], 0);
				insert into log values ('c', 5, [null], null)`)
			f.exec("delete from log " + condition)
			f.gives("select n from log", left)
		})
	}
}

func TestADeleteWithoutAKeyFindsRowsOfEveryTypeAgain(t *testing.T) {
	f := newFixture(t, `create table log (n int, doc json, id uuid, clock time, tz timestamptz, ts timestamp, day date, bin blob, d decimal(30,2), f float,
			who struct(name varchar, seen timestamptz[], id uuid), counts map(varchar, int), ok boolean);
		insert into log select n, '{"a": 1.50}', uuid(), '10:00:00.000001', now(), '2024-03-01', 'infinity', '\xFF', 1.25, 0.1,
			{'name': 'a', 'seen': [now(), null], 'id': uuid()}, map {'b': 1, 'a': null}, true from range(4) r(n);
		insert into log (n) values (4)`)
	if c := f.exec("delete from log where n % 2 = 0 and random() < 1"); c.Rows != 3 {
		t.Errorf("it deleted %d rows, want 3", c.Rows)
	}
	f.gives("select n from log", "1 3")
}

func TestADeleteWithoutAKeySeesTheWritesOfItsTransaction(t *testing.T) {
	for end, left := range map[string]string{"commit": "a,4 c,5", "rollback": "a,1 b,2"} {
		f := newFixture(t, "create table log (who varchar, n int); insert into log values ('a', 1), ('b', 2)")
		f.exec(fmt.Sprintf(`begin; insert into log values ('a', 3), ('c', 5); delete from log where upper(who) = 'A';
			insert into log values ('a', 4); delete from log where n = 2; %s`, end))
		f.gives("from log", left)
	}
}
