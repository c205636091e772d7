package main

import (
	"context"
	"errors"
	"strings"

	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/s3"
)

// isRemote reports whether an argument is a remote's URL, and not a path.
func isRemote(name string) bool {
	return strings.HasPrefix(name, "s3:/") || strings.HasPrefix(name, "file:/")
}

// openStore returns the store at a remote's URL.
func openStore(ctx context.Context, url string) (remote.Store, error) {
	switch {
	case !isRemote(url):
		return nil, errors.New("a remote is s3://BUCKET/PREFIX or file:///PATH")
	case strings.HasPrefix(url, "s3:"):
		return s3.Open(ctx, url)
	default:
		return remote.Folder(url)
	}
}
