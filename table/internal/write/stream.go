package write

import (
	"cmp"
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Stream is one opening of a stream.
type Stream struct {
	Name  string
	Fence int64
}

// OpenStream fences a stream's earlier writer. With claim it claims the named groups, or all if none is named.
func OpenStream(ctx context.Context, eng *engine.Engine, id manifest.TableID, name string, groups []string, claim bool) (Stream, error) {
	// A stream that could not write must not fence or claim, so a writer's own checks come first.
	w, err := New(ctx, eng, id, Options{Groups: groups})
	if err != nil {
		return Stream{}, err
	}
	defer w.Close()
	var claims schema.GroupSet
	if claim {
		claims = cmp.Or(w.bound, w.schema.AllGroups())
	}
	var stream manifest.Stream
	err = w.call(ctx, func(ctx context.Context) error {
		stream, err = eng.Log.OpenStream(ctx, id, name, claims)
		return err
	})
	return Stream{name, stream.Fence}, err
}
