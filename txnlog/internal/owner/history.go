package owner

import (
	"bytes"
	"context"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

// The operations that read a table's history.
var (
	// History returns the blocks that a range of commits needs beyond those of one version of the table.
	History = tableStep(7, 0, (*step).history)
	// Commits returns the first records of a range of commits that have not expired.
	Commits = fromStore(8, 0, (*Owner).commits)
	// AtTime returns the commit that was the newest at some time.
	AtTime = tableStep(9, 0, (*step).atTime)
	// Inline returns the content of an inline file.
	Inline = fromStore(10, 0, func(o *Owner, _ context.Context, id manifest.TableID, q InlineRequest) (Content, error) {
		data, err := o.inline(id, q.File)
		return Content{data}, err
	})
)

// HistoryRequest names a range of commits, both ends included, and the version that the caller has pinned.
type HistoryRequest struct {
	Last    int64 `cbor:"Number,omitzero"`
	First   int64 `cbor:"From,omitzero"`
	Version int64 `cbor:"Version,omitzero"`
}

// RetiredBlocks are blocks that have left a table.
type RetiredBlocks struct {
	Blocks []manifest.Retired `cbor:"Retired,omitzero"`
}

// CommitsRequest names a range of commits, both ends included.
type CommitsRequest struct {
	Last  int64 `cbor:"Number,omitzero"`
	First int64 `cbor:"From,omitzero"`
}

// CommitRecords are the records of some commits, in order.
type CommitRecords struct {
	Newest  int64             `cbor:"Number,omitzero"` // the table's newest commit; set only by Commits
	Commits []manifest.Commit `cbor:"Commits,omitzero"`
}

// AtTimeRequest is a time in Unix microseconds.
type AtTimeRequest struct {
	Time int64 `cbor:"Number,omitzero"`
}

// CommitNumber is the number of a commit.
type CommitNumber struct {
	Commit int64 `cbor:"Number,omitzero"`
}

// InlineRequest names an inline file.
type InlineRequest struct {
	File manifest.FileID `cbor:"File,omitzero"`
}

// Content is the bytes of an inline file.
type Content struct {
	Data []byte `cbor:"Data,omitzero"`
}

const commitsPerAnswer = 1024

func lostCommit(t *manifest.Table, commit int64) error {
	return fault.Corruptf("the timeline has lost the record of commit %d of table %q", commit, t.Name)
}

// commitsAfter calls each for the records of all commits after one that must be within history.
func (o *Owner) commitsAfter(t *manifest.Table, after int64, each func(*manifest.Commit) error) error {
	if err := t.CheckInHistory(after); err != nil || after == t.Commit {
		return err
	}
	err := scan(o.Store, record.Commit(t.ID, after+1), record.Commit(t.ID, t.Commit+1), func(_ record.Key, c *manifest.Commit) (bool, error) {
		if c.Number != after+1 {
			return false, nil
		}
		after++
		return true, each(c)
	})
	if err == nil && after != t.Commit {
		return lostCommit(t, after+1)
	}
	return err
}

func (o *Owner) commits(_ context.Context, id manifest.TableID, q CommitsRequest) (r CommitRecords, err error) {
	table, err := o.table(id)
	if err != nil {
		return r, err
	}
	t := table.head.Load()
	o.awaitShown()
	first, last := max(q.First, t.Oldest), min(q.Last, t.Commit)
	r.Newest = t.Commit
	if first > last {
		return r, nil
	}
	err = scan(o.Store, record.Commit(t.ID, first), record.Commit(t.ID, last+1), func(_ record.Key, c *manifest.Commit) (bool, error) {
		r.Commits = append(r.Commits, *c)
		return len(r.Commits) < commitsPerAnswer, nil
	})
	return r, err
}

func (o *Owner) timeOf(t *manifest.Table, commit int64) (int64, error) {
	if commit == t.Commit {
		return t.Time, nil
	}
	c, err := get[manifest.Commit](o.Store, record.Commit(t.ID, commit))
	if err != nil {
		return 0, err
	} else if c == nil {
		return 0, lostCommit(t, commit)
	}
	return c.Time, nil
}

// newestBy returns the last commit within history that was made by some time, or else the oldest.
func (o *Owner) newestBy(t *manifest.Table, micros int64) (int64, error) {
	if t.Time <= micros {
		return t.Commit, nil
	}
	low, high := t.Oldest, t.Commit
	// Cleaning mostly finds that nothing is old enough, so the first probe is the lowest.
	for probe := low + 1; high-low > 1; probe = low + (high-low)/2 {
		at, err := o.timeOf(t, probe)
		if err != nil {
			return 0, err
		}
		if at <= micros {
			low = probe
		} else {
			high = probe
		}
	}
	return low, nil
}

func (s *step) atTime(t *table, q AtTimeRequest, a *CommitNumber) (err error) {
	a.Commit, err = s.commitAt(t.tip, q.Time)
	return err
}

// commitAt is newestBy, but refuses a time that is outside the table's history.
func (s *step) commitAt(state *manifest.Table, micros int64) (int64, error) {
	show := func(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
	if micros < state.Created {
		return 0, fault.NotFoundf("table %q did not exist at %s; it was made at %s", state.Name, show(micros), show(state.Created))
	}
	oldest, err := s.timeOf(state, state.Oldest)
	if err != nil {
		return 0, err
	}
	if micros < oldest {
		return 0, fault.Errorf(fault.ErrExpired, "table %q as of %s has expired; the oldest there is commit %d, of %s",
			state.Name, show(micros), state.Oldest, show(oldest))
	}
	return s.newestBy(state, micros)
}

func (s *step) history(t *table, q HistoryRequest, a *RetiredBlocks) error {
	return s.retiredFor(t.tip, q, a)
}

func (s *step) retiredFor(state *manifest.Table, q HistoryRequest, a *RetiredBlocks) error {
	if _, tagged := tagOn(state, q.First); !tagged || q.First != q.Last {
		if err := state.CheckInHistory(q.First); err != nil {
			return err
		}
	}
	if q.First >= state.LastRetired {
		return nil
	}
	// The caller's pin now keeps the records, so reading them need not delay other steps.
	s.then = func() error {
		from, to := record.Retired(state.ID, q.First+1, 0), record.All(state.ID, record.RetiredKind).End()
		return scan(s.Store, from, to, func(key record.Key, blocks *record.Retirement) (bool, error) {
			for _, r := range *blocks {
				if key.Number(0) <= q.Version && r.Block.First <= q.Last {
					a.Blocks = append(a.Blocks, r)
				}
			}
			return true, nil
		})
	}
	return nil
}

func (o *Owner) inline(id manifest.TableID, file manifest.FileID) ([]byte, error) {
	data, err := o.Store.Get(record.Inline(id, file))
	if err == nil && data == nil {
		err = fault.Corruptf("the timeline has lost the rows of %s", manifest.File{ID: file, Kind: manifest.Inline}.Name())
	}
	return data, err
}

const bytesPerExport = 4 << 20

// Export returns the next of the records that belong with one version of a table, which the caller has pinned
// with all its history. It leaves out the state, the edits and the inline files.
var Export = fromStore(12, 0, (*Owner).export)

// ExportRequest names a version of a table, its newest commit, and the last key that the caller has.
type ExportRequest struct {
	Commit  int64  `cbor:"Number,omitzero"`
	Version int64  `cbor:"Version,omitzero"`
	After   []byte `cbor:"Key,omitzero"`
}

// Exported are some records in the order of their keys. There are none after the last.
type Exported struct {
	Records []record.Pair `cbor:"Records,omitzero"`
}

func (o *Owner) export(_ context.Context, id manifest.TableID, q ExportRequest) (r Exported, err error) {
	from, size := record.Table(id), 0
	if len(q.After) > 0 {
		from = append(bytes.Clone(q.After), 0)
	}
	err = o.Store.Scan(from, record.Table(id).End(), func(key, value []byte) (bool, error) {
		belongs, err := belongsWith(key, value, q.Version, q.Commit)
		if belongs {
			r.Records = append(r.Records, record.Pair{Key: bytes.Clone(key), Value: bytes.Clone(value)})
			size += len(key) + len(value)
		}
		return size < bytesPerExport, err
	})
	return r, err
}

func belongsWith(key record.Key, value []byte, version, commit int64) (bool, error) {
	switch key.Kind() {
	case record.CommitKind:
		return key.Number(0) <= commit, nil
	case record.RetiredKind, record.ReferenceKind:
		return key.Number(0) <= version, nil
	case record.EpochKind:
		e, err := manifest.Decode[record.Epoch](value)
		return err == nil && e.Commit <= commit, err
	default:
		return false, nil
	}
}
