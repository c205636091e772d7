package table

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// LakeSnapshot is all of a lake's tables at one moment, under the names that they had then. They stay readable until Close,
// whatever is written, renamed, dropped or cleaned meanwhile.
type LakeSnapshot handle.LakeSnapshot

func (s *LakeSnapshot) handle() *handle.LakeSnapshot { return (*handle.LakeSnapshot)(s) }

// Snapshot pins the lake's newest moment, or with [AtTime] the last by then, at a cost that does not depend on the number of
// tables. The caller must Close the snapshot, which until then keeps the later history of every table.
func (l *Lake) Snapshot(ctx context.Context, at At) (*LakeSnapshot, error) {
	var by *time.Time
	if at.kind == atTime {
		by = &at.time
	} else if at.kind != atNewest {
		return nil, fault.Invalidf("a commit's number or a tag belongs to one table; name a moment of the lake by its time")
	}
	return engine.Call(ctx, l.eng(), func(ctx context.Context) (*LakeSnapshot, error) {
		moment, err := l.eng().Log.PinMoment(ctx, by)
		if err != nil {
			return nil, err
		}
		return (*LakeSnapshot)((*handle.Lake)(l).Snapshot(moment)), nil
	})
}

// Table returns a snapshot of one table, or ErrNotFound. At a time whose commit was cleaned before the lake's snapshot was
// taken, it is ErrExpired. The caller must Close the table's snapshot, which may outlast the lake's.
func (s *LakeSnapshot) Table(ctx context.Context, name string) (*Snapshot, error) {
	snapshot, err := s.handle().Table(ctx, name)
	return (*Snapshot)(snapshot), err
}

// Tables returns the names of the tables, sorted.
func (s *LakeSnapshot) Tables(ctx context.Context) ([]string, error) {
	return s.handle().TablesLike(ctx, "")
}

// Close lets the moment expire. Later calls give ErrClosed. It is safe to repeat.
func (s *LakeSnapshot) Close() error {
	s.handle().Close()
	return nil
}
