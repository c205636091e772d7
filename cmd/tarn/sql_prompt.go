//go:build cgo

package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/peterh/liner"

	"github.com/tarnlake/tarn/table/sql"
)

const promptHelp = `End a statement with a semicolon. SHOW TABLES; lists the tables, and DESCRIBE name; their columns.
Tab completes a name, the arrows and Ctrl-R recall statements, Ctrl-C stops one, and Ctrl-D leaves.
After BEGIN the prompt is tarn*>, until COMMIT or ROLLBACK.`

// promptLabels show the state of the transaction, as psql's do.
var promptLabels = map[sql.State]string{sql.Idle: "tarn> ", sql.InTransaction: "tarn*> ", sql.Failed: "tarn!> "}

// prompt runs what is typed, until the input ends. An interrupt stops only the running statement.
func (s *sqlSession) prompt(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	stray := make(chan os.Signal, 1) // an interrupt between statements must not kill, with the terminal left raw
	signal.Notify(stray, os.Interrupt)
	defer signal.Stop(stray)
	editor := liner.NewLiner()
	defer editor.Close()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetWordCompleter(func(line string, at int) (string, []string, string) { return s.completeName(ctx, line, at) })
	history := loadSQLHistory(editor)
	s.say("%s", promptHelp)
	for {
		script, err := awaitInput(ctx, func() (string, error) { return readStatements(editor, promptLabels[s.conn.State()]) })
		switch word := strings.ToLower(strings.Trim(script, ".\\; \t\n")); {
		case errors.Is(err, liner.ErrPromptAborted):
		case errors.Is(err, io.EOF) && script != "":
			s.say("\ntarn: the last statement had no semicolon, and was not run")
			return nil
		case errors.Is(err, io.EOF):
			s.say("")
			return nil
		case err != nil, slices.Contains(quitWords, word):
			return err
		case word == "help":
			s.say("%s", promptHelp)
		case word != "":
			history.add(script)
			s.runTyped(ctx, script)
		}
	}
}

var quitWords = []string{"q", "quit", "exit"}

// readStatements reads lines until they end a statement, or are a word for the prompt itself.
func readStatements(editor *liner.State, label string) (script string, err error) {
	for ; ; label = "  ... " {
		line, err := editor.Prompt(label)
		if err != nil {
			return script, err
		}
		script += line + "\n"
		if word := strings.ToLower(strings.Trim(script, ".\\ \t\n")); sql.Complete(script) || word == "help" || slices.Contains(quitWords, word) {
			return script, nil
		}
	}
}

func (s *sqlSession) runTyped(ctx context.Context, script string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	s.printed = false
	if err := s.run(ctx, script); errors.Is(err, context.Canceled) {
		s.say("interrupted")
	} else if err != nil {
		s.say("error: %v", err)
	}
	if s.conn.State() == sql.Failed {
		s.say("the transaction has failed, and wrote nothing; type ROLLBACK; to go on")
	}
}

// completeName offers the tables, and the columns of those that the line names.
func (s *sqlSession) completeName(ctx context.Context, line string, at int) (head string, names []string, tail string) {
	inName := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	before, tail := string([]rune(line)[:at]), string([]rune(line)[at:])
	head = strings.TrimRightFunc(before, inName)
	if head == before { // a tab that indents, as in pasted text
		return head, []string{" "}, tail
	}
	tables, _ := s.lake.Tables(ctx) // with none there is nothing to offer
	names = append(names, tables...)
	for _, name := range tables {
		if !strings.Contains(line, name) {
			continue
		}
		if t, err := s.lake.Table(ctx, name); err == nil {
			columns, _ := columnNames(ctx, t)
			names = append(names, columns...)
		}
	}
	slices.Sort(names)
	names, _ = startingWith(before[len(head):], "", slices.Compact(names))
	return head, names, tail
}

// sqlHistory keeps what was typed at the prompt, a statement to a line, for later prompts too. A prompt works without
// it, so a file that cannot be read or written is passed over.
type sqlHistory struct {
	editor *liner.State
	path   string
}

func loadSQLHistory(editor *liner.State) sqlHistory {
	h := sqlHistory{editor: editor}
	if home, err := os.UserHomeDir(); err == nil {
		h.path = filepath.Join(home, ".tarn_history")
	}
	h.path = cmp.Or(os.Getenv("TARN_HISTORY"), h.path)
	text, _ := os.ReadFile(h.path)
	for line := range strings.Lines(string(text)) {
		editor.AppendHistory(strings.TrimSpace(line))
	}
	return h
}

func (h sqlHistory) add(script string) {
	line := sql.OneLine(script)
	h.editor.AppendHistory(line)
	if f, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = f.WriteString(line + "\n")
		f.Close()
	}
}
