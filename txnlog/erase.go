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

// FinishErase deletes what an erase leaves in a table's records: the values that are in neither its blocks nor its
// commits within history.
func (l *Log) FinishErase(ctx context.Context, id manifest.TableID, finished manifest.FinishedErase) error {
	return do(ctx, l, owner.Forget, id, finished)
}

// Scrub leaves, in the timeline's files, nothing that was deleted from it. Commits go on meanwhile, but for a short pause.
func (l *Log) Scrub(ctx context.Context) error { return do(ctx, l, owner.Scrub, 0, owner.None{}) }
