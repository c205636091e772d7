package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// everyCommand returns the commands that do work, but for cobra's own.
func everyCommand(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		switch {
		case cmd.Name() == "help" || cmd.Name() == "completion":
		case cmd.HasSubCommands():
			all = append(all, everyCommand(cmd)...)
		default:
			all = append(all, cmd)
		}
	}
	return all
}

func readAll(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	var all []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, text...)
	}
	return string(all)
}

func TestEveryCommandAndFlagIsTestedAndDocumented(t *testing.T) {
	scripts, manual := readAll(t, "testdata/*.txtar"), readAll(t, "../../docs/cli.md")
	for _, cmd := range everyCommand(new(app).root()) {
		path := cmd.CommandPath()
		if !strings.Contains(scripts, path) {
			t.Errorf("no script runs %s", path)
		}
		if !strings.Contains(manual, "`"+strings.TrimPrefix(path, "tarn ")) {
			t.Errorf("docs/cli.md lacks %s", path)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !regexp.MustCompile(path + ` (.* )?--` + f.Name + `\b`).MatchString(scripts) {
				t.Errorf("no script gives %s --%s", path, f.Name)
			}
			if !strings.Contains(manual, "--"+f.Name) {
				t.Errorf("docs/cli.md lacks %s --%s", path, f.Name)
			}
		})
	}
}

var shellWords = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)

// isRightUsage reports whether tarn takes the arguments at the start of some shell text. It runs no command.
func isRightUsage(text string) bool {
	var args []string
	for _, word := range shellWords.FindAllString(text, -1) {
		if slices.Contains([]string{"|", "<", ">", "&", "#"}, word) {
			break
		}
		if word[0] == '\'' || word[0] == '"' {
			word = word[1 : len(word)-1]
		}
		args = append(args, word)
	}
	root := new(app).root()
	for _, idle := range everyCommand(root) {
		idle.RunE = func(*cobra.Command, []string) error { return nil }
	}
	root.SetArgs(args)
	return root.Execute() == nil
}

func TestEveryCommandHasExamplesThatAreRightUsage(t *testing.T) {
	for _, cmd := range everyCommand(new(app).root()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			if at := strings.Index(line, cmd.CommandPath()); at >= 0 && !isRightUsage(line[at+len("tarn"):]) {
				t.Errorf("the example %q is wrong usage", strings.TrimSpace(line))
			}
		}
	}
}

var (
	shellBlocks = regexp.MustCompile("(?ms)^```(?:sh|console)$.*?^```$")
	tarnCalls   = regexp.MustCompile(`(?m)(?:^|^\$ |\| )tarn (.*)`)
)

func TestTheCommandsInTheManualAreRightUsage(t *testing.T) {
	// The tutorial's need a shell, and are run by a test of their own.
	pages := strings.Replace(readAll(t, "../../docs/*.md"), readAll(t, "../../docs/tutorial.md"), "", 1)
	blocks := shellBlocks.FindAllString(pages, -1)
	calls := tarnCalls.FindAllStringSubmatch(strings.ReplaceAll(strings.Join(blocks, "\n"), "\\\n", ""), -1)
	if len(calls) == 0 {
		t.Fatal("the manual has no commands")
	}
	for _, call := range calls {
		if !isRightUsage(call[1]) {
			t.Errorf("tarn %s is wrong usage", call[1])
		}
	}
}
