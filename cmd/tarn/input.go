package main

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table/format"
)

// attachInput has an input read the program's stdin, and warn on its stderr.
func (a *app) attachInput(o *format.Options) {
	o.Stdin = a.stdin
	o.OnWarning = func(message string) { a.say("tarn: warning: %s", message) }
}

// inferSchema returns the columns of a table that can take a file.
func (a *app) inferSchema(ctx context.Context, path string, o format.Options) (*arrow.Schema, error) {
	in, err := format.Open([]string{path}, o)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	defer a.showProgress("reading "+path, func() progress { return progressOf(in) })()
	return in.Schema(ctx)
}

func progressOf(in *format.Input) progress {
	read, size := in.Progress()
	if size < 0 {
		return progress{done: read, note: bytesText(read)}
	}
	return progress{read, size, fmt.Sprintf("%s of %s", bytesText(read), bytesText(size))}
}
