package main

import (
	"os"
	"path/filepath"
	"regexp"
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

func TestEveryCommandHasExamplesThatAreRightUsage(t *testing.T) {
	for _, cmd := range everyCommand(new(app).root()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			_, rest, ok := strings.Cut(line, cmd.CommandPath())
			if !ok {
				continue
			}
			args := strings.Fields(cmd.CommandPath())[1:]
			for _, word := range shellWords.FindAllString(rest, -1) {
				if word == "|" || word == "<" || word == ">" {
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
			if root.Execute() != nil {
				t.Errorf("the example %q is wrong usage", strings.TrimSpace(line))
			}
		}
	}
}
