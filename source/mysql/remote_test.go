package mysql_test

import (
	"testing"

	"github.com/tarnlake/tarn/source"
)

func TestTheMirrorOfARecoveredLakeGoesOnWithNoWaitForTheRemote(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE keyless (n int)", "INSERT INTO t VALUES (1)")
	f.Must(f.Once(source.Options{WaitForRemote: true}))
	f.ExpectSaid("--wait-for-remote changes nothing")
	heir := f.Recovered()
	f.Exec("INSERT INTO keyless VALUES (1)", "ALTER TABLE t ADD n int DEFAULT 7")
	f.CatchUp() // this is lost with the lake
	f.Exec("INSERT INTO keyless VALUES (1)", "INSERT INTO t VALUES (2, 2)")

	heir.CatchUp()
	heir.Expect("t", "1|7", "2|2")
	heir.Expect("keyless", "1", "1")
	if heir.Copies("t")+heir.Copies("keyless") > 0 {
		t.Fatal("a table was copied anew")
	}
}
