package main

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// widthOf returns the columns of a terminal, or 0 for any other file.
func widthOf(f *os.File) int {
	width, _, _ := term.GetSize(int(f.Fd()))
	return max(width, 0)
}

// say prints a line on stderr.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...), "\n\t"))
}

// printable escapes the control characters of some text, but for those allowed, so that data cannot steer a terminal.
func printable(text, allowed string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && !strings.ContainsRune(allowed, r) {
			b.WriteString(strings.Trim(fmt.Sprintf("%q", r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// sayUnless says what was done, unless it failed. It returns err.
func (a *app) sayUnless(err error, format string, args ...any) error {
	if err == nil {
		a.say(format, args...)
	}
	return err
}
