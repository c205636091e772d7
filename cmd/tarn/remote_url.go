package main

import (
	"context"
	"strings"

	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/s3"
)

// isRemote reports whether an argument is a remote's URL, and not a path.
func isRemote(name string) bool {
	return strings.HasPrefix(name, "s3:/") || strings.HasPrefix(name, "file:/")
}

// checkRemote refuses an argument that is no remote's URL. It does not repeat it, since it may hold a secret.
func checkRemote(argument, url string) error {
	if !isRemote(url) {
		return usagef("%s: a remote is s3://BUCKET/PREFIX or file:///PATH", argument)
	}
	return nil
}

// openStore returns the store at a URL that passes isRemote.
func openStore(ctx context.Context, url string) (remote.Store, error) {
	if strings.HasPrefix(url, "s3:") {
		return s3.Open(ctx, url)
	}
	return remote.Folder(url)
}
