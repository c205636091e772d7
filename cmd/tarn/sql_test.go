//go:build cgo

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// typist is someone at the SQL prompt.
type typist struct {
	session
	screen *os.File
}

// types sends some keys, and waits until the screen has shown each of some texts in turn.
func (u typist) types(keys string, shown ...string) {
	u.Helper()
	_, err := io.WriteString(u.screen, keys)
	u.must(err)
	for _, text := range shown {
		var seen []byte
		for next := make([]byte, 1); !strings.HasSuffix(string(seen), text); seen = append(seen, next[0]) {
			_, err := u.screen.Read(next)
			u.must(err, text, string(seen))
		}
	}
}

func (s session) atPrompt(history string, use func(typist)) {
	cmd := s.command("sql")
	cmd.Env = append(os.Environ(), "TERM=xterm", "TARN_HISTORY="+history)
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 120})
	if err != nil {
		s.Skipf("there are no terminals here: %v", err)
	}
	defer screen.Close()
	u := typist{s, screen}
	u.types("", "tarn> ")
	use(u)
	s.must(cmd.Wait())
}

func TestThePromptOutlivesErrorsAndKeepsItsHistory(t *testing.T) {
	s, history := newSession(t), filepath.Join(t.TempDir(), "history")
	s.atPrompt(history, func(u typist) {
		u.types("insert into t -- a row\r", "... ")
		u.types("values (1, 42);\r", "INSERT t: 1 row, commit 1", "tarn> ")
		u.types("from nope;\r", "error: ", "tarn> ")
		u.types("drop table t\r", "... ")
		u.types("oops", "oops") // the editor shows its label before it takes over Ctrl-C
		u.types("\x03", "tarn> ")
		u.types("create table things as select 1; select max(range) from range(1000000000000000);\r", "CREATE TABLE things")
		u.types("\x03", "interrupted", "tarn> ")
		u.types("select n * 2 as twice from t, thi\t;\r", "twice\r\n-----\r\n   84\r\n", "tarn> ")
		u.types("\x04")
	})
	s.atPrompt(history, func(u typist) {
		u.types("\x1b[A\x1b[A\x1b[A\x1b[A\r", "INSERT t: 1 row, commit 2", "tarn> ")
		u.types("exit\r")
	})
}

func TestThePromptHoldsATransaction(t *testing.T) {
	s := newSession(t)
	s.atPrompt(filepath.Join(t.TempDir(), "history"), func(u typist) {
		u.types("begin;\r", "tarn*> ")
		u.types("insert into t values (1, 42);\r", "INSERT t: 1 row, not yet committed", "tarn*> ")
		u.types("from nope;\r", "rolled back", "tarn!> ")
		u.types("insert into t values (2, 42);\r", "end it with ROLLBACK", "tarn!> ")
		u.types("rollback; begin; insert into t values (3, 42);\r", "ROLLBACK: nothing was written", "tarn*> ")
		u.types("commit;\r", "COMMIT t: 1 row, commit 1", "tarn> ")
		u.types("exit\r")
	})
	s.matches(s.run("", "scan", "t"), "^id,n\n3,42\n$")
}
