package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tarnlake/tarn/internal/testserver"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"tarn": main}) }

// TestScripts runs the files in testdata. Besides testscript's commands they have:
//
//	exits N PROGRAM ARG...  runs a program that must end with status N
//	kafka                   starts a broker with the topic clicks, whose URL is $TOPIC
//	produce KEY VALUE...    sends messages to that topic
//	lines FILE LINE...      writes a file
//	prints LINE...          checks stdout
//	postgres                starts a server, whose URL is $SOURCE
//	rows HEADER LINE...     checks stdout, taking the lines after the header in any order
//
// The condition [sql] holds if the binary has SQL, and [servers] if there are database servers to start. $TESTDATA is
// the folder of the scripts.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			testdata, err := filepath.Abs("testdata")
			env.Setenv("TESTDATA", testdata)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"postgres": startPostgres,
			"kafka":    startKafka,
			"produce":  produce,
			"exits":    exits,
			"lines":    func(ts *testscript.TestScript, _ bool, args []string) { writeLines(ts, args[0], args[1:]) },
			"prints":   func(ts *testscript.TestScript, _ bool, args []string) { checkLines(ts, args, false) },
			"rows":     func(ts *testscript.TestScript, _ bool, args []string) { checkLines(ts, args, true) },
		},
		Condition: func(name string) (bool, error) {
			if name == "servers" {
				return os.Getenv(testserver.Variable) != "", nil
			}
			if name != "sql" {
				return false, errors.New("unknown condition")
			}
			return exec.Command("tarn", "--lake", t.TempDir(), "sql", "select 1").Run() == nil, nil
		},
	})
}

func startPostgres(ts *testscript.TestScript, _ bool, _ []string) {
	server, err := testserver.Postgres("fsync=off")
	ts.Check(err)
	ts.Defer(func() { _ = server.Close() })
	ts.Setenv("SOURCE", server.PostgresURL("postgres"))
	ts.Setenv("PATH", ts.Getenv("PATH")+":"+os.Getenv(testserver.Variable))
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("the exit status is %d, not %s", got, args[0])
	}
}

func writeLines(ts *testscript.TestScript, name string, lines []string) {
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(strings.Join(lines, "\n")+"\n"), 0o666))
}

func checkLines(ts *testscript.TestScript, want []string, anyOrder bool) {
	got := strings.Split(strings.TrimSuffix(ts.ReadFile("stdout"), "\n"), "\n")
	if anyOrder {
		slices.Sort(got[1:])
		slices.Sort(want[1:])
	}
	if !slices.Equal(got, want) {
		ts.Fatalf("stdout is\n%s\nand not\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
