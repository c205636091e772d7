package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// stage runs the demo's commands as processes of their own, and shows them. After an error it does nothing more.
type stage struct {
	ctx context.Context
	app app
	dir string // of the input files
	err error
}

func (s *stage) show(format string, args ...any) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.app.stdout, format+"\n", args...)
	}
}

func (s *stage) tell(format string, args ...any) { s.show("\n"+format, args...) }

// file writes a CSV file, and returns its text.
func (s *stage) file(name, header string, rows int, row func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range rows {
		text.WriteString(row(i) + "\n")
	}
	s.err = cmp.Or(s.err, os.WriteFile(filepath.Join(s.dir, name), []byte(text.String()), 0o600))
	return text.String()
}

// command shows a command line, and returns its process unless the demo has failed.
func (s *stage) command(args []string) *exec.Cmd {
	s.show("\n   $ tarn %s", strings.Join(each(args, shellWord), " "))
	self, err := os.Executable()
	if s.err = cmp.Or(s.err, err); s.err != nil {
		return nil
	}
	cmd := exec.CommandContext(s.ctx, self, append([]string{"--memory", fmt.Sprint(s.app.memory)}, args...)...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "TARN_LAKE="+s.app.lakeDir())
	return cmd
}

func shellWord(word string) string {
	if strings.ContainsAny(word, " *()<>") {
		return "'" + word + "'"
	}
	return word
}

func (s *stage) run(args ...string) {
	cmd := s.command(args)
	if cmd == nil {
		return
	}
	began := time.Now()
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.err = fmt.Errorf("the demo's tarn %s failed: %w: %s", args[0], err, out)
	}
	s.show("   %s\n   (%d ms)", strings.ReplaceAll(strings.TrimRight(string(out), "\n"), "\n", "\n   "), time.Since(began).Milliseconds())
}

// crash gives a command some input that does not end, and kills it once it has printed so many lines.
func (s *stage) crash(input string, lines int, args ...string) {
	cmd := s.command(args)
	if cmd == nil {
		return
	}
	cmd.Stderr = s.app.stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if s.err = cmp.Or(inErr, outErr); s.err != nil {
		return
	}
	if s.err = cmd.Start(); s.err != nil {
		return
	}
	_, s.err = io.WriteString(stdin, input)
	for printed := bufio.NewScanner(stdout); lines > 0 && s.err == nil && printed.Scan(); lines-- {
		s.show("   %s", printed.Text())
	}
	_ = cmd.Process.Kill() // if it has exited, Wait says how
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		s.err = fmt.Errorf("the demo's tarn %s ended early: %w", args[0], err)
	}
	s.show("   (killed with SIGKILL)")
}
