package journal

import (
	"iter"

	"github.com/tarnlake/tarn/internal/manifest"
)

// Origin is one moment of a lake, of which another lake is to be made.
type Origin struct {
	Format  int
	Clock   int64
	Records iter.Seq2[Change, error] // in the order of their keys
	Remotes []Remote                 // those that the new lake starts with
	// Publication returns what a published table has published in the new lake.
	Publication func(*manifest.Table) (*manifest.Publication, error)
	// Fetch puts data files into their folders in the new lake, and syncs each. Some may be there already, whole or in part.
	Fetch func([]TableFile) error
}
