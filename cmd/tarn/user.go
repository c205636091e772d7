package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tarnlake/tarn/table"
)

func (a *app) userCommand() *cobra.Command {
	return commandSet("user", "Say who may connect to tarn service", a.userAddCommand(), a.userListCommand(), a.userDropCommand())
}

func (a *app) userAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user, with a password from stdin",
		Long: `Add a user of tarn service --postgres and --http, who may read every table. The password is
asked for on a terminal, and is otherwise the one line of stdin.`,
		Example: `  tarn user add ann
  tarn user add loader --write < password.txt`,
	}
	var o table.UserOptions
	cmd.Flags().BoolVar(&o.Write, "write", false, "let the user change the lake too")
	cmd.Flags().BoolVar(&o.Replace, "replace", false, "take the place of any user of that name, to change a password or --write")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		password, err := a.readPassword(cmd.Context())
		if err != nil {
			return err
		}
		return a.withLake(creating, func(lake *table.Lake) error {
			err := lake.AddUser(cmd.Context(), args[0], password, o)
			if errors.Is(err, table.ErrExists) {
				return fmt.Errorf("%w; change it with --replace", err)
			}
			return a.sayOnSuccess(err, "added user %s, who may %s", args[0], rights(o.Write))
		})
	}
	return cmd
}

func rights(write bool) string {
	if write {
		return "read and write"
	}
	return "read"
}

// longestPassword is what PostgreSQL's clients take.
const longestPassword = 1024

func (a *app) readPassword(ctx context.Context) (string, error) {
	if isTerminal(a.stdin) {
		password, err := a.askHidden(ctx, "Password: ")
		if err != nil {
			return "", err
		}
		again, err := a.askHidden(ctx, "Again: ")
		if err == nil && again != password {
			err = errors.New("the two passwords differ")
		}
		return password, err
	}
	data, err := io.ReadAll(io.LimitReader(a.stdin, longestPassword+1))
	password := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	if err == nil && (len(data) > longestPassword || strings.ContainsAny(password, "\r\n")) {
		err = fmt.Errorf("stdin must hold the password alone, as one line of up to %d bytes", longestPassword)
	}
	return password, err
}

// askHidden reads a line from the terminal without showing it. An interrupt leaves the terminal as it was.
func (a *app) askHidden(ctx context.Context, prompt string) (string, error) {
	before, err := term.MakeRaw(int(a.stdin.Fd()))
	if err != nil {
		return "", err
	}
	restore := func() { _ = term.Restore(int(a.stdin.Fd()), before) } // it fails only if the terminal has gone
	defer restore()
	defer context.AfterFunc(ctx, restore)()
	line, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{a.stdin, a.stderr}, "").ReadPassword(prompt)
	if errors.Is(err, io.EOF) { // Ctrl-C or Ctrl-D
		err = context.Canceled
	}
	return line, err
}

func (a *app) userListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the users", Example: "  tarn user list"}
	l := listFlags(a, cmd, "user string, may string", func(u table.User) []any { return []any{u.Name, rights(u.Write)} })
	cmd.RunE = a.onLake(reading, func(ctx context.Context, lake *table.Lake, _ []string) error { return l.printAll(lake.Users(ctx)) })
	return cmd
}

func (a *app) userDropCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "drop NAME",
		Short:   "Remove a user, and end that user's sessions",
		Example: "  tarn user drop ann",
		RunE: a.onLake(writing, func(ctx context.Context, lake *table.Lake, args []string) error {
			return a.sayOnSuccess(lake.DropUser(ctx, args[0]), "dropped user %s", args[0])
		}),
	}
}
