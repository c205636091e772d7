package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() { os.Exit(run(os.Args[1:])) }

// run runs one command line and returns its exit status.
func run(args []string) int {
	// A closed pipe then fails the write instead of killing the process, which can still close its lake.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	a := &app{stdin: os.Stdin, stdout: standardOutput{os.Stdout, ctx.Done()}, stderr: os.Stderr}
	root := a.root()
	root.SetArgs(shieldComments(root, shieldNegativeKeys(root, args)))
	cmd, err := root.ExecuteContextC(ctx)
	return a.report(cmd, err)
}
