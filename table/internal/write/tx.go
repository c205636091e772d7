package write

import (
	"context"
	"sync"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// TxOptions say what kind of transaction to begin. Package table documents them.
type TxOptions struct {
	Plain bool

	Stream       *Stream
	StreamTable  manifest.Subject
	StreamGroups []string
}

// Tx is a transaction over any number of tables. It is safe for concurrent use.
type Tx struct {
	eng     *engine.Engine
	options TxOptions
	moment  *txnlog.Moment // nil if it is plain
	// reservation is older than those of the transaction's writers, and so keeps their files once they have ended.
	reservation txnlog.Reservation

	mu      sync.Mutex // guards what follows, and the stages
	ended   bool
	spoiled error
	read    bool // it has read rows, so its writes may depend on them
	users   int  // itself until it ends, and its open writers and snapshots

	stages []*Stage // in the order of their first use
	byID   map[manifest.TableID]*Stage
	byName map[string]*Stage // nil for a name that it has given up
	drops  []*Stage

	share engine.Share
	held  int // by all stages

	position  *position // of a loader of the stream
	evolves   bool      // some writer did
	committed bool
}

// Begin starts a transaction.
func Begin(ctx context.Context, eng *engine.Engine, o TxOptions) (*Tx, error) {
	return engine.Call(ctx, eng, func(ctx context.Context) (_ *Tx, err error) {
		tx := &Tx{
			eng: eng, options: o, users: 1, share: eng.Writers.Share(),
			byID: map[manifest.TableID]*Stage{}, byName: map[string]*Stage{},
		}
		if !o.Plain {
			if tx.moment, err = eng.Log.PinMoment(ctx, nil); err != nil {
				return nil, err
			}
		}
		tx.reservation = eng.Log.Reserve()
		return tx, nil
	})
}

// Engine returns the parts of the transaction's lake.
func (tx *Tx) Engine() *engine.Engine { return tx.eng }

// call runs work that needs the transaction to be open, with its lock.
func (tx *Tx) call(ctx context.Context, work func(context.Context) error) error {
	return tx.eng.Do(ctx, func(ctx context.Context) error {
		tx.mu.Lock()
		defer tx.mu.Unlock()
		if err := tx.check(); err != nil {
			return err
		}
		return work(ctx)
	})
}

// change is call for work that changes the lake.
func (tx *Tx) change(ctx context.Context, work func(context.Context) error) error {
	if err := tx.eng.Writable(); err != nil {
		return err
	}
	return tx.call(ctx, work)
}

func (tx *Tx) check() error {
	switch {
	case tx.ended:
		return fault.Errorf(fault.ErrClosed, "the transaction has ended; begin another, and take its tables from that")
	case tx.spoiled != nil:
		return fault.Invalidf("a write in this transaction has failed, so it commits nothing; roll it back. The failure was: %v", tx.spoiled)
	}
	return nil
}

// Close rolls the transaction back, unless it has ended.
func (tx *Tx) Close() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.end()
}

// end is Close for a caller that has the lock.
func (tx *Tx) end() {
	if tx.ended {
		return
	}
	tx.ended = true
	if tx.moment != nil {
		tx.moment.Release()
	}
	for _, s := range tx.stages {
		s.emptyBuffer()
	}
	tx.leave()
}

// leave ends one use of the transaction. The last lets go of its pins, and removes the files that were not committed.
func (tx *Tx) leave() {
	tx.users--
	if tx.users > 0 {
		return
	}
	for _, s := range tx.stages {
		s.release()
	}
	tx.reservation.Release()
	for _, s := range tx.stages {
		if tx.committed && s.dropped || !tx.committed && s.created {
			_, _, _ = tx.eng.Log.Sweep(context.Background(), s.ID()) // what is left falls to a later sweep
		}
	}
}
