package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal starts a command whose stdout and stderr are a terminal, and returns the other end of that.
func (s session) onTerminal(cmd *exec.Cmd) *os.File {
	screen, terminal, err := pty.Open()
	if err != nil {
		s.Skipf("there are no terminals here: %v", err)
	}
	s.Cleanup(func() { screen.Close() })
	defer terminal.Close()
	s.must(pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 80}))
	cmd.Stdout, cmd.Stderr = terminal, terminal
	s.must(cmd.Start())
	return screen
}

func (s session) shown(args ...string) string {
	cmd := s.command(args...)
	text, _ := io.ReadAll(s.onTerminal(cmd)) // the end of a terminal is an error
	_ = cmd.Wait()                           // the text tells
	return string(text)
}

func TestATerminalGetsAlignedRowsAndNoControlCharacters(t *testing.T) {
	s := newSession(t)
	s.run("id,note\n1,\x1b[2Jwiped\n", "write", "t", "-", "--evolve")
	rows := s.shown("scan", "t")
	s.matches(rows, `id\W+n\W+note`)
	if strings.ContainsAny(rows, ",\x1b") {
		t.Errorf("the rows are %q", rows)
	}
	s.matches(s.shown("tables"), `t\W+extensible\W+1\W`)
	s.matches(s.shown("scan", "t", "--format", "parquet"), "^tarn: parquet is not text")
}

func TestALongWriteShowsItsProgressOnATerminal(t *testing.T) {
	s := newSession(t)
	cmd := s.command("write", "t", "-")
	stdin, err := cmd.StdinPipe()
	s.must(err)
	screen := bufio.NewReader(s.onTerminal(cmd))
	_, err = io.WriteString(stdin, manyRows(3))
	s.must(err)
	bar, err := screen.ReadString('\n')
	s.must(err)
	s.matches(bar, `writing t.* B`)
	s.must(stdin.Close())
	rest, _ := io.ReadAll(screen) // the end of a terminal is an error
	s.must(cmd.Wait())
	s.matches(string(rest), "\x1b\\[.*wrote 3 rows to t as commit 1\r\n$")
}
