package remote

import (
	"context"
	"io"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/store"
)

// Store is where a remote keeps its objects. [Folder] and package s3 make one. A program may wrap one, or bring its own.
//
// The objects' names are paths with slashes. An object appears whole or not at all, and is durable once its write has
// returned. One that is not there is [table.ErrNotFound]. An error that matches [ErrUnavailable] may pass, and a write
// that fails so may have taken effect; every other error lasts. A Store is safe for concurrent use.
type Store interface {
	// URL names the store, in messages and among a lake's remotes. It holds no secret.
	URL() string
	// Create writes an object unless there is one of that name, which is [table.ErrExists]. Of several calls for one
	// name, from any machines, at most one may succeed: that is what keeps two lakes from shipping to one remote.
	Create(ctx context.Context, name string, data []byte) error
	// Put writes an object of any size, and replaces any of that name.
	Put(ctx context.Context, name string, content io.ReaderAt, size int64) error
	// Get returns all of an object.
	Get(ctx context.Context, name string) ([]byte, error)
	// ReadAt fills p from an offset in an object. An object that is too short is [table.ErrCorrupt].
	ReadAt(ctx context.Context, name string, p []byte, offset int64) error
	// List returns the objects whose names start with prefix and sort after the name after, in order.
	List(ctx context.Context, prefix, after string) ([]Object, error)
	// Delete removes objects, in no set order. One that is not there is no error.
	Delete(ctx context.Context, names ...string) error
}

// Object is an entry of a [Store]'s listing. Its fields are Name (a string), Size (an int64, in bytes) and Modified (a
// time.Time, by the store's clock).
type Object = store.Object

// ErrUnavailable is an outage, throttling or a timeout of the store. The same call may succeed later.
var ErrUnavailable = store.ErrUnavailable

// Folder returns the store at a URL of the form file:///PATH. The first shipment makes the folder.
func Folder(url string) (Store, error) {
	folder, err := store.NewFolder(disk.OS{}, url)
	if err != nil {
		return nil, err
	}
	return folder, nil
}
