package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"text/tabwriter"
)

// printer writes a report as aligned text or as Markdown.
type printer struct {
	out      io.Writer
	markdown bool
}

func (p printer) preamble(rows int) {
	fmt.Fprintf(p.out, "%d rows; %d cores of %s; %s/%s; %s\n", rows, runtime.GOMAXPROCS(0), processor(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if rows != fullRows {
		fmt.Fprintf(p.out, "The targets are set for %d rows.\n", fullRows)
	}
}

func processor() string {
	if name, ok := procField("/proc/cpuinfo", "model name"); ok {
		return name
	}
	return "an unknown processor"
}

// procField returns a value from one of Linux's files of "name: value" lines.
func procField(path, name string) (string, bool) {
	text, _ := os.ReadFile(path) // other systems have no such file, and so no such field
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}

func (p printer) section(s *section) {
	if p.markdown {
		fmt.Fprintf(p.out, "\n### %s\n", s.title)
	} else {
		fmt.Fprintf(p.out, "\n== %s\n", s.title)
	}
	p.table(s.details)
	rows := [][]string{{"", "tarn", "against", "", "ratio", "target", ""}}
	for _, f := range s.figures {
		rows = append(rows, f.cells())
	}
	p.table(rows)
}

// table prints rows under a header, or nothing if there are none.
func (p printer) table(rows [][]string) {
	if len(rows) < 2 {
		return
	}
	fmt.Fprintln(p.out)
	if p.markdown {
		for i, row := range rows {
			fmt.Fprintf(p.out, "| %s |\n", strings.Join(row, " | "))
			if i == 0 {
				fmt.Fprintf(p.out, "|%s\n", strings.Repeat("---|", len(row)))
			}
		}
		return
	}
	aligned := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	aligned.Flush()
}
