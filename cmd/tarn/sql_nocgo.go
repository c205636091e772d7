//go:build !cgo

package main

import (
	"context"
	"errors"
)

func (a *app) sql(context.Context, []string, sqlFlags) error {
	return errors.New("this tarn was built without cgo, which SQL needs; install a C++ compiler, and build it again with\n" +
		"  CGO_ENABLED=1 go install ./cmd/tarn    (in the clone)\n" +
		"Every other command works as it is, and tarn scan takes --columns and --where")
}
