package remote

import (
	"context"
	"path/filepath"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/remote/internal/ship"
)

// RecoverOptions say what to recover.
type RecoverOptions struct {
	// At chooses the last shipped moment whose commits were all made by then. The default is the newest.
	At time.Time
	// Progress, if set, is told how many bytes of the data files are in place. Its calls do not overlap.
	Progress func(done, total int64)
}

// Recovered describes the lake that [Recover] has made.
type Recovered struct {
	Moment time.Time // since when the old lake was like this. Given as At, it chooses the same moment
	Newest bool      // it is the remote's newest moment, so the lake may take the remote over
	Files  int       // data files
	Bytes  int64     // of those
	// Published is how many tables are published. They go on in the remotes that the lake ships to. To be read from its folder,
	// they must be published again.
	Published int
}

// Recover makes a lake in dir from a remote, which it does not change. The lake has the history, tags, streams, consumers, views
// and users of one moment. It ships nothing until [Ship] or [Replicate] is called.
//
// The folder must be new or empty, or else is [table.ErrExists]. It cannot be opened as a lake until it is whole. After a call
// that failed or was cut off, another goes on with the files that are there.
//
// Every byte is checked, and a missing or damaged object is [table.ErrCorrupt]. A remote with nothing in it is
// [table.ErrNotFound], and a time before its oldest moment is [table.ErrExpired].
func Recover(ctx context.Context, from Store, dir string, o RecoverOptions) (Recovered, error) {
	if dir == "" {
		return Recovered{}, fault.Invalidf("the recovered lake's folder is not named")
	}
	if err := disk.RefuseURL("the recovered lake", dir); err != nil {
		return Recovered{}, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Recovered{}, err
	}
	made, err := (&ship.Recovery{From: from, FS: disk.OS{}, Dir: dir, At: o.At, Patience: patience, Progress: o.Progress}).Run(ctx)
	if err != nil {
		return Recovered{}, err
	}
	return Recovered{Moment: time.UnixMicro(made.Time).UTC(), Newest: made.Newest, Files: made.Files, Bytes: made.Bytes, Published: made.Published}, nil
}
