package disk

// Distant is a file system whose data files are in a remote. Each read that its cache cannot serve takes tens of
// milliseconds, but many can be under way at once.
type Distant interface {
	FS
	// Prefetch starts to fetch some ranges of a file, and does not wait. It is a hint, whose failure shows at a read.
	Prefetch(path string, ranges ...Range)
	// Evict has the next reads of a file go to the remote.
	Evict(path string)
	// URL returns where the remote has a file.
	URL(path string) string
}

// Range is the bytes of a file in [From, To).
type Range struct{ From, To int64 }

// Name returns what to call a file in a message.
func Name(fsys FS, path string) string {
	if distant, ok := fsys.(Distant); ok {
		return distant.URL(path)
	}
	return path
}
