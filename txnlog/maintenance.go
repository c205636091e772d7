package txnlog

import (
	"context"
	"io"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// Install applies, in one durable edit, those rewrites whose inputs are still as they were, and reports which.
// No two may be for the same file group. Their outputs must be durable, and reserved until it returns; after
// fault.ErrUncertain they must be left for the cleaner.
func (l *Log) Install(ctx context.Context, id manifest.TableID, rewrites []manifest.Rewrite) (applied []bool, err error) {
	r, err := call(ctx, l, owner.Install, id, owner.InstallRequest{Rewrites: rewrites})
	return r.Applied, err
}

// DoubleBuckets doubles how many buckets the new partitions of an extensible table start with, if that is
// still from. It is how a table with no partition grows.
func (l *Log) DoubleBuckets(ctx context.Context, id manifest.TableID, from int) error {
	return do(ctx, l, owner.SetBuckets, id, owner.SetBucketsRequest{From: from, To: 2 * from})
}

// SetFailure records the last error of a table's maintenance, or with "" clears it.
func (l *Log) SetFailure(ctx context.Context, id manifest.TableID, message string) error {
	return do(ctx, l, owner.SetFailure, id, owner.SetFailureRequest{Message: message})
}

// TryLock takes the lock of a plan, or reports that someone has it, in this process or another. The name is
// any text. The lock ends when it is closed or its process ends.
func (l *Log) TryLock(id manifest.TableID, name string) (lock io.Closer, ok bool, err error) {
	return l.session.TryLock(id, name)
}

// LockHolder returns the process that has a lock, or that died with it.
func (l *Log) LockHolder(id manifest.TableID, name string) (tablelock.Holder, bool) {
	return l.session.LockHolder(id, name)
}

// Clean expires the commits that were superseded longer ago than retain (nil is the table's setting) and that
// nothing keeps, and removes the retired files that nothing needs. Its cost follows what it removes, and it
// writes nothing if there is nothing to do, so it can follow every Install.
func (l *Log) Clean(ctx context.Context, id manifest.TableID, retain *time.Duration) (manifest.Cleaning, error) {
	r, err := call(ctx, l, owner.Clean, id, owner.CleanRequest{Retain: retain})
	return r.Cleaning, err
}

// Sweep removes the files of a table (with 0, of every table) that were written but never committed, and what
// is left of dropped tables and ended processes. It lists folders, so it is for now and then.
func (l *Log) Sweep(ctx context.Context, id manifest.TableID) (files int, bytes int64, err error) {
	r, err := call(ctx, l, owner.Sweep, id, owner.SweepRequest{})
	return r.Files, r.Bytes, err
}

// SweepDue is Sweep for the tables that may have leftovers: those that were edited or being written since their last
// sweep, and all after a takeover, after the death of a process, and once an hour. In a lake at rest it lists none.
func (l *Log) SweepDue(ctx context.Context) error {
	_, err := call(ctx, l, owner.Sweep, 0, owner.SweepRequest{OnlyDue: true})
	return err
}

// Holders lists what keeps a table's history, oldest first.
func (l *Log) Holders(ctx context.Context, id manifest.TableID) ([]manifest.Holder, error) {
	r, err := call(ctx, l, owner.Holders, id, owner.None{})
	return r.Holders, err
}

// Verify checks the timeline's checksums, and that each table's records agree. It reads no data file. Each
// problem is a fault.ErrCorrupt, and several are joined.
func (l *Log) Verify(ctx context.Context) error {
	return do(ctx, l, owner.Verify, 0, owner.None{})
}

// Publish replaces a table's publication. Publishers keep out of each other's way with TryLock.
func (l *Log) Publish(ctx context.Context, id manifest.TableID, p manifest.Publication) error {
	return do(ctx, l, owner.Publish, id, owner.PublishRequest{Publication: &p})
}
