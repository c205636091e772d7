package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

const defaultMemory = 1 << 30

// access is what a command does with the lake.
type access int

const (
	reading   access = iota // changes nothing
	writing                 // changes it and soon exits
	creating                // writes, and makes the lake if there is none
	serving                 // writes for long enough to maintain it in the background
	mirroring               // serves, and makes the lake if there is none
)

func (a *app) lakeDir() string { return cmp.Or(a.lakeFlag, os.Getenv("TARN_LAKE"), "lake") }

// withLake opens the lake for the length of some work.
func (a *app) withLake(how access, work func(*table.Lake) error) (err error) {
	if os.Getenv("GOMEMLIMIT") == "" {
		const runtimeBytes = 32 << 20
		debug.SetMemoryLimit(max(a.memory, a.memory+a.memory/2+runtimeBytes))
	}
	lasting := how == serving || how == mirroring
	o := table.Options{Memory: a.memory, ReadOnly: how == reading, MustExist: how != creating && how != mirroring, NoMaintenance: !lasting}
	switch {
	case a.verbose:
		o.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	case lasting:
		o.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	lake, err := a.openLake(how, o)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, lake.Close()) }()
	return work(lake)
}

// withTable opens the lake and one of its tables for the length of some work.
func (a *app) withTable(ctx context.Context, how access, name string, work func(*table.Table) error) error {
	return a.withLake(how, func(lake *table.Lake) error {
		t, err := lake.Table(ctx, name)
		if err != nil {
			return err
		}
		return work(t)
	})
}

// onLake returns the RunE of a command that works on the whole lake.
func (a *app) onLake(how access, work func(ctx context.Context, lake *table.Lake, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.withLake(how, func(lake *table.Lake) error { return work(cmd.Context(), lake, args) })
	}
}

// onTable returns the RunE of a command whose first argument is a table. The work gets the other arguments.
func (a *app) onTable(how access, work func(ctx context.Context, t *table.Table, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.withTable(cmd.Context(), how, args[0], func(t *table.Table) error { return work(cmd.Context(), t, args[1:]) })
	}
}

// maintain does the maintenance that a change has made due, so that a table which only short commands write stays
// healthy. The change stands either way, so a failure is only a warning.
func (a *app) maintain(ctx context.Context, t *table.Table) {
	if err := t.Maintain(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, table.ErrNotFound) {
		a.say("tarn: warning: maintenance of %s failed, and will be tried again: %v", t.Name(), err)
	}
}
