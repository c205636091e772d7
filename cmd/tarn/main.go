package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func main() { os.Exit(run(os.Args[1:])) }

// run runs one command line and returns its exit status.
func run(args []string) int {
	// A closed pipe then fails the write instead of killing the process, which can still close its lake.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	a := &app{life: ctx, stdin: os.Stdin, stdout: standardOutput{os.Stdout, ctx.Done()}, stderr: os.Stderr}
	root := a.root()
	root.SetArgs(escapeComments(root, escapeNegativeKeys(root, args)))
	cmd, err := root.ExecuteContextC(ctx)
	return a.report(cmd, err)
}

// The exit statuses.
const (
	statusDone     = 0
	statusFailed   = 1
	statusUsage    = 2
	statusConflict = 3
)

// usageError is a command line that is wrong whatever the lake holds.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// workError is an error of a command's work. Any other error comes from reading the command line.
type workError struct{ error }

func (f workError) Unwrap() error { return f.error }

func asWorkError(err error) error {
	if _, usage := errors.AsType[usageError](err); usage || err == nil {
		return err
	}
	return workError{err}
}

// report prints a command's error, if any, and returns the exit status.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil || errors.Is(err, errClosedPipe) {
		return statusDone
	}
	message := strings.TrimSpace(err.Error())
	if errors.Is(err, context.Canceled) {
		message = strings.ReplaceAll(message, context.Canceled.Error(), "interrupted")
	}
	a.say("tarn: %s", message)
	switch _, failed := errors.AsType[workError](err); {
	case !failed:
		if cmd.Runnable() && !cmd.HasSubCommands() {
			a.say("Usage: %s", cmd.UseLine())
		}
		a.say("See '%s --help'.", cmd.CommandPath())
		return statusUsage
	case errors.Is(err, table.ErrConflict), errors.Is(err, table.ErrFenced):
		return statusConflict
	}
	return statusFailed
}
