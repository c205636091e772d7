package remote

import (
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/store"
)

// Store is where a remote keeps its objects. [Folder] and package s3 make one, and a program may wrap one to watch
// its requests.
type Store = store.Store

// Object is an entry of a [Store]'s listing.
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
