package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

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

// failure is an error of a command's work. Any other error comes from reading the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func asFailure(err error) error {
	if _, usage := errors.AsType[usageError](err); usage || err == nil {
		return err
	}
	return failure{err}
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
	switch _, failed := errors.AsType[failure](err); {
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
