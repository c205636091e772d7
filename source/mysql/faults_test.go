package mysql_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/mysql"
)

// These share a server of their own, since one takes seconds to make.
func TestAServerThatChanges(t *testing.T) {
	s := ownServer(t, "--lower-case-table-names=1", "--loose-innodb-native-foreign-keys=ON")
	all := source.Options{Recopy: []string{"*"}}

	t.Run("the statements that it is said to lack are enough", func(t *testing.T) {
		f := fixtureOn(t, s, simple, filled, "CREATE TABLE keyless (n int) ENGINE = MyISAM", "CREATE USER reader IDENTIFIED BY 'p@ss/word'",
			"CREATE TABLE child (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)")
		f.URL = strings.Replace(f.URL, "root", url.UserPassword("reader", "p@ss/word").String(), 1)
		f.refuses(f.Once(source.Options{}), "GRANT SELECT ON `"+f.Schema+"`.*")
		f.Exec("GRANT SELECT ON "+f.Schema+".* TO reader", "SET GLOBAL binlog_row_metadata = MINIMAL, GLOBAL binlog_row_image = MINIMAL")
		err := f.Once(source.Options{})
		f.refuses(err, "binlog_row_metadata = 'FULL'", "binlog_row_image = 'FULL'", "REPLICATION SLAVE", "REPLICATION CLIENT", "LOCK TABLES", "ENGINE = InnoDB")
		f.Exec(strings.Split(err.Error(), "\n")[1:]...)
		f.CatchUp()
		f.follows("t", 0, "UPDATE t SET n = 0")
		f.ExpectSaid("ON DELETE CASCADE, and the server does not log")
		f.ExpectNoDifference()

		f.Exec("INSERT INTO child VALUES (1, 1)", "DELETE FROM t")
		found, err := mysql.Check(t.Context(), f.Lake, f.URL, "")
		if f.Must(err); found[0].Table != "child" || found[0].Difference == "" {
			t.Errorf("after a cascade the check found %+v", found)
		}
		if stored, _ := f.Rows(source.StateTable); strings.Contains(fmt.Sprint(stored, f.Said()), "word") {
			t.Error("the password was stored or printed")
		}
		f.Must(mysql.Drop(t.Context(), f.Lake, f.URL, ""))
	})

	t.Run("names may be in any case", func(t *testing.T) {
		f := fixtureOn(t, s, "CREATE TABLE Big (id int PRIMARY KEY)", "INSERT INTO BIG VALUES (1)")
		f.Must(f.Once(source.Options{Tables: []string{strings.ToUpper(f.Schema) + ".B*"}}))
		f.follows("bigger", 0, "TRUNCATE bIG", "ALTER TABLE BIG ADD n int DEFAULT 2", "RENAME TABLE Big TO Bigger", "INSERT INTO Bigger (id) VALUES (3)")
	})

	t.Run("a setting that is taken back stops the mirror", func(t *testing.T) {
		f := fixtureOn(t, s, simple)
		ended := f.Start(source.Options{})
		f.Expect("t")
		f.Exec("SET GLOBAL binlog_row_value_options = PARTIAL_JSON")
		defer f.Exec("SET GLOBAL binlog_row_value_options = ''")
		f.refuses(<-ended, "SET PERSIST binlog_row_value_options = ''")
	})

	t.Run("a restart is waited for, and another server is not taken for it", func(t *testing.T) {
		f := fixtureOn(t, s, simple)
		ended := f.Start(source.Options{})
		f.Expect("t")
		s.Stop()
		f.Must(s.Start())
		f.session("INSERT INTO t VALUES (1, 1, 'a')")
		f.Expect("t", "1|1|a")
		s.Stop()
		f.Must(os.Remove(filepath.Join(s.Dir, "data", "auto.cnf")))
		f.Must(s.Start())
		f.refuses(<-ended, "is not the one that was mirrored", "--recopy")
		f.Must(f.Once(all))
	})

	for checksum, refusal := range map[string]string{"NONE": "an event of type 23", "CRC32": "fails its checksum"} {
		t.Run("an event that cannot be read is not skipped, with the checksum "+checksum, func(t *testing.T) {
			f := fixtureOn(t, s, simple, "SET GLOBAL binlog_checksum = "+checksum)
			f.CatchUp()
			f.Exec("FLUSH BINARY LOGS", filled)
			files := f.Query("SHOW BINARY LOGS")
			name, _, _ := strings.Cut(files[len(files)-1], "|")
			file, err := os.OpenFile(filepath.Join(s.Dir, "data", name), os.O_WRONLY, 0)
			f.Must(err)
			defer file.Close()
			for _, event := range f.Query("SHOW BINLOG EVENTS IN '" + name + "'") {
				if fields := strings.Split(event, "|"); fields[2] == "Write_rows" {
					const typeOffset, oldWriteRows = 4, 23
					start, _ := strconv.ParseInt(fields[1], 10, 64)
					_, err = file.WriteAt([]byte{oldWriteRows}, start+typeOffset)
					f.Must(err)
				}
			}
			f.refuses(f.Once(source.Options{}), refusal, name, "--recopy")
			f.Must(f.Once(all))
			f.ExpectEqual("t")
		})
	}

	reset := "RESET BINARY LOGS AND GTIDS"
	for _, mode := range []string{"ON", "OFF"} {
		t.Run("a purged or reset log names the way out, with GTIDs "+mode, func(t *testing.T) {
			f := fixtureOn(t, s, simple, filled)
			if strings.HasPrefix(f.Query("SELECT VERSION()")[0], "8.0") {
				reset = "RESET MASTER"
			}
			if mode == "OFF" {
				f.Exec("SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = OFF_PERMISSIVE", "SET GLOBAL gtid_mode = OFF")
			}
			f.CatchUp()
			f.Exec("UPDATE t SET n = 1", "FLUSH BINARY LOGS")
			f.Eventually(func() error { // a reader that has left may still hold a file
				files := f.Query("SHOW BINARY LOGS")
				f.Exec("PURGE BINARY LOGS TO '" + strings.Split(files[len(files)-1], "|")[0] + "'")
				if len(files) > 1 {
					return fmt.Errorf("the server keeps %v", files)
				}
				return nil
			})
			f.refuses(f.Once(source.Options{}), "purged", "--recopy")
			f.Must(f.Once(all))
			f.ExpectEqual("t")
			f.Exec(reset, "UPDATE t SET n = 2")
			f.refuses(f.Once(source.Options{}), "--recopy")
			f.Must(f.Once(all))
			f.follows("t", 0, "UPDATE t SET n = 3")

			time.Sleep(time.Second) // files are told apart by the second in which they were made
			f.Exec(reset)
			f.Exec(slices.Repeat([]string{"UPDATE t SET n = n + 1"}, 9)...)
			f.refuses(f.Once(source.Options{}), "was reset", "--recopy")
		})
	}
}

func TestTLSIsAsTheURLAsks(t *testing.T) {
	f := newFixture(t, simple, filled, "CREATE USER secure REQUIRE SSL", "GRANT ALL ON *.* TO secure")
	base, authority := strings.Replace(f.URL, "root", "secure", 1), "ssl-ca="+filepath.Join(f.server.Dir, "data", "ca.pem")
	for parameters, refusal := range map[string]string{
		"": "", "ssl-mode=REQUIRED": "", authority: "", "ssl-mode=DISABLED": "Access denied", "ssl-mode=VERIFY_CA": "unknown authority",
		"ssl-mode=VERIFY_IDENTITY&" + authority: "127.0.0.1", "ssl-mode=maybe": "ssl-mode must be", "sslmode=require": "takes only",
	} {
		if f.URL = base + "?" + parameters; refusal == "" {
			f.CatchUp()
		} else {
			f.refuses(f.Once(source.Options{}), refusal)
		}
	}
}

func TestNoErrorShowsThePassword(t *testing.T) {
	f := newFixture(t)
	for _, credentials := range []string{"root:secret", "root:secret/1", "root:secret#1", "root:secret%zz", "root:1?secret", "root:1/secret"} {
		f.URL = strings.Replace(f.server.MySQLURL(f.Schema), "root", credentials, 1)
		if err := f.Once(source.Options{}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave the error %v", credentials, err)
		}
	}
}
