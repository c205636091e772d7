package txnlog

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// Retired returns the blocks that had left a table by some version, and are not yet cleaned. Of those that serve no commit,
// whose Until is 0, only the files are known.
func (l *Log) Retired(ctx context.Context, id manifest.TableID, version int64) ([]manifest.Retired, error) {
	r, err := call(ctx, l, owner.Retired, id, owner.HeadRequest{Version: version})
	return r.Blocks, err
}

// Scrub leaves, in the timeline's files, nothing that was deleted from it, and none of the values that the records of some
// tables have beside their blocks and their commits within history. Commits go on meanwhile, but for a short pause.
func (l *Log) Scrub(ctx context.Context, tables []manifest.TableID) error {
	for _, id := range tables {
		if err := do(ctx, l, owner.Forget, id, owner.None{}); err != nil {
			return err
		}
	}
	return do(ctx, l, owner.Scrub, 0, owner.None{})
}
