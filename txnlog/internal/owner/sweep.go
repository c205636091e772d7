package owner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// rememberedSwept bounds Owner.swept, which only has to outlast the requests that are under way.
const rememberedSwept = 1 << 16

var errSwept = errors.New("the writer gave up before its commit arrived, and its files were removed")

// checkUnswept refuses a request that lay in a socket while its sender died or gave up.
func (o *Owner) checkUnswept(blocks []manifest.Block) error {
	for i := 0; len(o.swept) > 0 && i < len(blocks); i++ {
		if o.swept[blocks[i].File.ID] || o.swept[blocks[i].Bloom.ID] {
			return errSwept
		}
	}
	return nil
}

// Sweep removes the files of a table, or with the id 0 of every table, that were never committed, and what is left of
// dropped tables and ended sessions. It is safe to repeat, so its answer is not stored.
var Sweep = Op[SweepRequest, Cleaned]{82, slow, func(ctx context.Context, o *Owner, h wire.Header, q SweepRequest) (a Cleaned, err error) {
	// This comes first since it notices the processes that have died. It can fail on a full disk, which the rest frees.
	forgetting := o.enterAndDecide(ctx, false, (*step).forgetAnswers)
	err = o.sweep(ctx, h.Table, q, &a)
	return a, cmp.Or(err, forgetting, o.Session.RemoveEndedLocks())
}}

// SweepRequest may narrow a sweep of every table.
type SweepRequest struct {
	OnlyDue bool `cbor:"OnlyDue,omitzero"` // leave out the folders in which there is no reason to expect leftovers
}

// sweepAllEvery is how long a leftover may last that nothing hints at, such as the file of a writer that could not remove it.
const sweepAllEvery = time.Hour

func (o *Owner) sweep(ctx context.Context, only manifest.TableID, q SweepRequest, a *Cleaned) (err error) {
	ids := []manifest.TableID{only}
	if only == 0 {
		if ids, err = o.foldersToSweep(q.OnlyDue); err != nil {
			return err
		}
	}
	for _, id := range ids {
		o.setUnswept(id, false)
		failure := ctx.Err()
		if failure == nil {
			failure = o.sweepTable(ctx, id, a)
		}
		if failure != nil {
			o.setUnswept(id, true)
			err = cmp.Or(err, failure)
		}
	}
	return err
}

func (o *Owner) setUnswept(id manifest.TableID, unswept bool) {
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	if unswept {
		o.unswept[id] = true
	} else {
		delete(o.unswept, id)
	}
}

// foldersToSweep returns the tables that have a folder, or only those that are due. All are due for a new owner and
// after a process has died, since nobody knows which it was writing.
func (o *Owner) foldersToSweep(onlyDue bool) ([]manifest.TableID, error) {
	o.sweeping.Lock()
	defer o.sweeping.Unlock()
	now, deaths := o.Now(), o.Session.Deaths()
	if onlyDue && deaths == o.sweptDeaths && now.Sub(o.sweptAll) < sweepAllEvery {
		o.headsMu.Lock()
		defer o.headsMu.Unlock()
		return slices.Sorted(maps.Keys(o.unswept)), nil
	}
	folders, err := o.list(filepath.Dir(manifest.TableID(0).Dir(o.Lake)))
	if err != nil {
		return nil, err
	}
	o.sweptAll, o.sweptDeaths = now, deaths
	var ids []manifest.TableID
	for _, folder := range folders {
		if n, err := strconv.ParseUint(folder, 10, 64); err == nil {
			ids = append(ids, manifest.TableID(n))
		}
	}
	return ids, nil
}

// list returns the names in a folder that need not exist.
func (o *Owner) list(dir string) ([]string, error) {
	names, err := o.FS.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return names, err
}

// sweepTable sweeps one folder. Commits go on while it is listed, and while the files that the table names are set aside.
func (o *Owner) sweepTable(ctx context.Context, id manifest.TableID, a *Cleaned) error {
	names, err := o.list(id.Dir(o.Lake))
	if err != nil {
		return err
	}
	files := map[manifest.FileID]manifest.File{}
	for _, name := range names {
		if f, ok := manifest.ParseName(name); ok {
			files[f.ID] = f
		}
	}
	if t := o.listed(id); t != nil {
		if err := o.dropNamedByHead(t, files); err != nil || len(files) == 0 {
			return err
		}
	}
	return o.enterAndDecide(ctx, false, func(s *step) error { return s.sweepFolder(id, files, a) })
}

func (o *Owner) dropNamedByHead(t *table, files map[manifest.FileID]manifest.File) error {
	if len(files) == 0 {
		return nil
	}
	if err := o.enter(false); err != nil {
		return err
	}
	defer o.opened.RUnlock()
	if err := o.loadOnce(t); err != nil {
		return err
	}
	return o.dropNamed(t.head.Load(), files, nil)
}

// sweepFolder removes those of some files that nothing names or will name, or all that is left of a dropped table. The
// files were listed before the sessions are read here, so the session of each that is still being written is among them.
func (s *step) sweepFolder(id manifest.TableID, files map[manifest.FileID]manifest.File, a *Cleaned) error {
	inUse, err := s.Session.InUse()
	if err != nil || id >= s.nextTable {
		return err
	}
	if t := s.listed(id); t != nil {
		s.then = func() error { return s.removeLeftovers(id, files, a) }
		return s.keepLeftovers(t, files, inUse)
	}
	if s.stillNeeded(id, inUse) {
		s.setUnswept(id, true)
		return nil
	}
	s.then = func() error { return cmp.Or(s.removeLeftovers(id, files, a), disk.RemoveAll(s.FS, id.Dir(s.Lake))) }
	s.noteSwept(folderID(id))
	s.forgetNames(id, manifest.Forever)
	return s.deletePrefix(record.Table(id))
}

// stillNeeded reports whether a table that does not exist is pinned, by itself or at a moment before it was dropped.
func (s *step) stillNeeded(id manifest.TableID, inUse session.InUse) bool {
	if _, pinned := inUse.Pinned(id); pinned {
		return true
	}
	moment, pinned := inUse.Moment()
	past, dropped := s.catalog.Load().past.Get(id)
	return pinned && dropped && moment < past.names[len(past.names)-1].until
}

// folderID stands in Owner.swept for all files of a table that does not exist. No session has the id 0.
func folderID(id manifest.TableID) manifest.FileID { return manifest.FileID{N: uint64(id)} }

func (s *step) noteSwept(ids ...manifest.FileID) {
	if len(s.swept) > rememberedSwept {
		clear(s.swept)
	}
	for _, id := range ids {
		s.swept[id] = true
	}
}

// keepLeftovers leaves in files only those that nothing names or will name.
func (s *step) keepLeftovers(t *table, files map[manifest.FileID]manifest.File, inUse session.InUse) error {
	listed := len(files)
	maps.DeleteFunc(files, func(id manifest.FileID, _ manifest.File) bool { return inUse.Reserves(id) })
	if len(files) < listed {
		s.setUnswept(t.id, true)
	}
	if len(files) == 0 {
		return nil
	}
	if err := s.loadOnce(t); err != nil {
		return err
	}
	if err := s.dropNamed(t.tip, files, nil); err != nil {
		return err
	}
	s.noteSwept(slices.Collect(maps.Keys(files))...)
	return nil
}

// deletePrefix deletes all keys that start alike, and writes nothing if there are none. A few go one by one, since each
// range tombstone slows every read until it is compacted.
func (s *step) deletePrefix(prefix record.Key) error {
	const few = 256
	var keys []record.Key
	err := s.Store.Scan(prefix, prefix.End(), func(key, _ []byte) (bool, error) {
		keys = append(keys, bytes.Clone(key))
		return len(keys) <= few, nil
	})
	if len(keys) > few {
		s.deleteRange(prefix, prefix.End())
		return err
	}
	for _, key := range keys {
		s.delete(key)
	}
	return err
}

func (o *Owner) removeLeftovers(id manifest.TableID, byID map[manifest.FileID]manifest.File, a *Cleaned) error {
	var files []manifest.File
	for _, f := range byID {
		if info, err := o.FS.Stat(filepath.Join(id.Dir(o.Lake), f.Name())); err == nil {
			f.Size = info.Size()
		}
		files = append(files, f)
	}
	return o.removeFiles(id, files, a)
}

// forgetAnswers deletes what was kept for sessions that have ended. It is not worth unsealing the store for.
func (s *step) forgetAnswers() error {
	inUse, err := s.Session.InUse()
	if err != nil || !s.Store.Writable() {
		return err
	}
	return s.Store.Scan(record.Answers(), record.Answers().End(), func(key, _ []byte) (bool, error) {
		if !inUse.Alive(uint64(record.Key(key).Number(1))) {
			s.delete(key)
		}
		return true, nil
	})
}
