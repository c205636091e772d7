package ship

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// largestBacklog bounds the memory in which a reader gathers the segments since a checkpoint.
const largestBacklog = 256 << 20

// keeper is what Round and Upkeep tell each other. Upkeep holds nothing that Round needs, so it delays no shipment.
type keeper struct {
	wake chan struct{} // signalled when there may be more to do

	mu  sync.Mutex
	due chores

	checkpointed atomic.Pointer[checkpointed]
	rejoin       atomic.Bool // the newest moment is damaged, or is another lake's
}

// chores are what upkeep goes by.
type chores struct {
	newest    layout.Header // the last segment that is known to be this lake's
	published published     // at that segment, or at an earlier one if the shipper has since joined and not yet shipped
	backlog   layout.Backlog
	oldest    int64     // as far as is known
	cleaning  time.Time // when the next is due, if there is any moment but the newest
	purge     uint64    // a request for one, from before the newest segment
}

// checkpointed are the files that a new checkpoint names.
type checkpointed struct {
	number int64
	files  map[manifest.FileID]bool
}

func (k *keeper) edit(change func(*chores)) chores {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.due)
	return k.due
}

func (k *keeper) notify(change func(*chores)) {
	k.edit(change)
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *keeper) reset(m *layout.Moment) {
	k.notify(func(c *chores) { c.newest, c.backlog = m.Header, m.Backlog })
}

func (k *keeper) add(s *layout.Segment, p published) {
	k.notify(func(c *chores) {
		if s.Number == 1 {
			*c = chores{oldest: 1}
		}
		c.newest, c.published = s.Header, p
		c.backlog.Add(s)
	})
}

func (k *keeper) requestPurge(request uint64) {
	k.notify(func(c *chores) { c.purge = request })
}

// Upkeep updates the Iceberg tables, purges the remote, writes a checkpoint and cleans, as far as each is due. It returns when it is
// next due if nothing more is shipped, which is zero for never.
func (s *Shipper) Upkeep(ctx context.Context) (time.Time, error) {
	now := func() chores { return s.keeper.edit(func(*chores) {}) }
	if c := now(); c.newest.Number == 0 || c.published.Number < c.newest.Number { // the first round since a join will wake it
		return time.Time{}, nil
	}
	next, icebergErr := s.updateIcebergIfDue(ctx, now())
	err := s.purge(ctx, now())
	if err == nil {
		err = s.checkpointIfDue(ctx, now())
	}
	if errors.Is(err, fault.ErrCorrupt) {
		s.keeper.rejoin.Store(true)
	}
	if err == nil {
		err = s.cleanIfDue(ctx, now())
	}
	if c := now(); s.Keep > 0 && c.oldest < c.newest.Number && (next.IsZero() || c.cleaning.Before(next)) {
		next = c.cleaning
	}
	if err = cmp.Or(err, icebergErr); errors.Is(err, fault.ErrFenced) {
		s.keeper.rejoin.Store(true) // so that Round finds it too, and ends the shipper
	}
	return next, s.report(ctx, &s.failures[1], err)
}

// updateIcebergIfDue rests after an update, for half an Interval for each object that it wrote and ten at most. So tables
// that publish all the time add few writes to the shipper's own. While it rests, it returns until when.
func (s *Shipper) updateIcebergIfDue(ctx context.Context, due chores) (time.Time, error) {
	if rest := time.Until(s.icebergRest); rest > 0 {
		return s.eng.Now().Add(rest), nil
	}
	s.iceberg.writes = 0
	err := s.iceberg.update(ctx, due.published)
	if err == nil {
		s.icebergRest = time.Now().Add(time.Duration(min(s.iceberg.writes, 20)) * s.Interval / 2)
	}
	return time.Time{}, err
}

func (s *Shipper) purge(ctx context.Context, due chores) error {
	if due.purge == 0 {
		return nil
	}
	if err := s.cleanBefore(ctx, due.newest.Number); err != nil {
		return err
	}
	if err := s.eng.Log.ReportRemote(ctx, journal.Report{URL: s.url(), Lake: due.newest.Lake, Purged: due.purge}); err != nil {
		return err
	}
	s.keeper.edit(func(c *chores) {
		c.oldest = due.newest.Number
		if c.purge == due.purge {
			c.purge = 0
		}
	})
	return nil
}

// checkpointIfDue writes one once the segments since the last outweigh it. That bounds the cost of both shipping and reading.
func (s *Shipper) checkpointIfDue(ctx context.Context, due chores) error {
	if due.backlog.Segments < min(max(due.backlog.Checkpoint, s.CheckpointAfter), largestBacklog) {
		return nil
	}
	checkpoint, err := writeCheckpoint(ctx, s.remote, due.newest.Number)
	if err != nil {
		return err
	}
	var written layout.Backlog
	written.Add(checkpoint)
	s.keeper.edit(func(c *chores) {
		c.backlog = layout.Backlog{Checkpoint: written.Checkpoint, Segments: max(c.backlog.Segments-due.backlog.Segments, 0)}
	})
	named := &checkpointed{checkpoint.Number, map[manifest.FileID]bool{}}
	for _, f := range checkpoint.Files {
		named.files[f.File.ID] = true
	}
	s.keeper.checkpointed.Store(named)
	return nil
}

// cleanIfDue keeps every moment that was the newest at some time within Keep.
func (s *Shipper) cleanIfDue(ctx context.Context, due chores) error {
	now := s.eng.Now()
	if s.Keep == 0 || due.oldest >= due.newest.Number || now.Before(due.cleaning) {
		return nil
	}
	oldest, err := s.remote.Oldest(ctx)
	if err != nil {
		return err
	}
	segments, err := s.remote.Store.List(ctx, string(layout.Segments), "")
	if err != nil {
		return err
	}
	keepFrom, unfinished, next := oldest, false, now.Add(s.Keep)
	for _, o := range segments {
		n, ours := layout.Segments.Number(o.Name)
		if unfinished = unfinished || ours && n < oldest; n <= oldest || n > due.newest.Number {
			continue
		}
		if expires := o.Modified.Add(s.Keep); expires.After(now) {
			next = expires
			break
		}
		keepFrom = n
	}
	if keepFrom > oldest || unfinished {
		if err := s.cleanBefore(ctx, keepFrom); err != nil {
			return err
		}
	}
	// A cleaning lists the whole remote and writes a checkpoint, so it waits until it is worth that.
	const cleaningsPerKeep = 8
	if earliest := now.Add(max(s.Keep/cleaningsPerKeep, s.Interval)); next.Before(earliest) {
		next = earliest
	}
	s.keeper.edit(func(c *chores) { c.oldest, c.cleaning = keepFrom, next })
	return nil
}
