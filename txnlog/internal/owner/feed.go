package owner

import (
	"bytes"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// The operations that give a shipper the timeline. Only a lake that has a remote may be followed.
var (
	// Follow returns the changes since the caller's last call.
	Follow = Op[journal.Poll, journal.Changes]{30, slow, follow}
	// Records returns the records after a key, while they change.
	Records = fromStore(31, 0, (*Owner).records)
)

// RecordsRequest has the last key that the caller has.
type RecordsRequest struct {
	After []byte `cbor:"Key,omitzero"`
}

// feedLimit is how many bytes of batches are kept for a follower. One that is further behind, or dead, is forgotten.
const feedLimit = 64 << 20

// feed keeps the latest batches in memory, for as long as some follower has not asked beyond them.
type feed struct {
	followers map[uint64]uint64 // the batch that each has
	batches   []fedBatch        // only appended to, or replaced, so that a part can be read without the lock
	bytes     int
	edited    map[manifest.TableID]uint64 // the last of those batches that edited each table
}

type fedBatch struct {
	number   uint64
	contents store.Contents
}

func (f *feed) add(number uint64, s *step) {
	if len(f.followers) == 0 {
		return
	}
	contents := bytes.Clone(s.batch.Contents())
	f.batches, f.bytes = append(f.batches, fedBatch{number, contents}), f.bytes+len(contents)
	for _, e := range s.edits {
		f.edited[e.table.id] = number
	}
	for _, t := range s.made {
		f.edited[t.id] = number
	}
	for f.bytes > feedLimit {
		maps.DeleteFunc(f.followers, func(_, has uint64) bool { return has < f.batches[0].number })
		f.trim()
	}
}

// after returns the batches that follow one.
func (f *feed) after(number uint64) []fedBatch {
	at := slices.IndexFunc(f.batches, func(b fedBatch) bool { return b.number > number })
	if at < 0 {
		return nil
	}
	return f.batches[at:]
}

// trim drops what every follower has.
func (f *feed) trim() {
	lowest := uint64(math.MaxUint64)
	for _, has := range f.followers {
		lowest = min(lowest, has)
	}
	f.batches, f.bytes = slices.Clone(f.after(lowest)), 0
	for _, b := range f.batches {
		f.bytes += len(b.contents)
	}
	maps.DeleteFunc(f.edited, func(_ manifest.TableID, number uint64) bool { return number <= lowest })
}

// move gives a follower its place, and reports whether all after that is kept.
func (f *feed) move(q journal.Poll, newest uint64) bool {
	if f.followers == nil {
		f.followers, f.edited = map[uint64]uint64{}, map[manifest.TableID]uint64{}
	}
	defer f.trim()
	switch has, known := f.followers[q.After.Follower]; {
	case q.Start:
		f.followers[q.After.Follower] = newest
	case q.Stop || !known || q.After.Batch < has:
		delete(f.followers, q.After.Follower)
		return false
	default:
		f.followers[q.After.Follower] = q.After.Batch
	}
	return true
}

func follow(ctx context.Context, o *Owner, _ wire.Header, q journal.Poll) (a journal.Changes, _ error) {
	if q.Start {
		for id := range o.tables() {
			_, _ = o.Head(id) // loads the table while commits go on; the step reports a failure
		}
	}
	var batches []fedBatch
	var tips []*manifest.Table
	// The step ends once all that it saw is durable.
	err := o.enterAndDecide(ctx, false, func(s *step) (err error) {
		if a.Missed = !s.feed.move(q, s.Store.Applied()); a.Missed {
			return nil
		}
		a.Tables = s.catalog.Load().byID.Keys()
		edited := a.Tables
		if !q.Start {
			batches, edited = s.feed.after(q.After.Batch), slices.Collect(maps.Keys(s.feed.edited))
		}
		for _, id := range edited {
			if t := s.listed(id); t != nil {
				if err := s.loadOnce(t); err != nil {
					return err
				}
				tips = append(tips, new(*t.tip))
			}
		}
		return s.describeMoment(q.Gone, &a)
	})
	if err != nil {
		return a, err
	}
	files := record.Files{}
	for _, t := range tips {
		files.Add(t.ID, t.Files())
		a.Publications = append(a.Publications, journal.PublicationOf(t))
	}
	var net journal.Overlay
	for _, b := range batches {
		for c := range b.contents.All() {
			if !record.Key(c.Key).Local() {
				net.Add(c)
			}
		}
	}
	a.List = net.Changes()
	for _, c := range a.List {
		if err := files.AddRetired(c); err != nil {
			return a, err
		}
	}
	a.Files = files.List()
	return a, nil
}

// describeMoment says which moment the tips are at, and which of some files it needs.
func (s *step) describeMoment(gone []journal.TableFile, a *journal.Changes) error {
	if err := s.findClock(); err != nil {
		return err
	}
	a.Moment, a.Format = journal.Shipment{Batch: s.Store.Applied(), Clock: s.clock, Taken: s.Now().UnixMicro()}, s.Store.Format()
	byTable := map[manifest.TableID]map[manifest.FileID]manifest.File{}
	for _, f := range gone {
		if byTable[f.Table] == nil {
			byTable[f.Table] = map[manifest.FileID]manifest.File{}
		}
		byTable[f.Table][f.File.ID] = f.File
	}
	for id, unnamed := range byTable {
		if t := s.listed(id); t != nil {
			if err := s.dropNamed(t.tip, unnamed, nil); err != nil {
				return err
			}
		}
	}
	for _, f := range gone {
		if _, unnamed := byTable[f.Table][f.File.ID]; !unnamed {
			a.Lost = append(a.Lost, f)
		}
	}
	return nil
}

func (o *Owner) records(_ context.Context, _ manifest.TableID, q RecordsRequest) (page journal.Page, err error) {
	files, size := record.Files{}, 0
	err = o.Store.Scan(append(bytes.Clone(q.After), 0), nil, func(key, value []byte) (bool, error) {
		if record.Key(key).Local() {
			return true, nil
		}
		c := journal.Change{Key: bytes.Clone(key), Value: bytes.Clone(value)}
		page.Records, size = append(page.Records, c), size+c.Size()
		return size < bytesPerExport, files.AddRetired(c)
	})
	page.Files = files.List()
	return page, err
}
