package table

import (
	"context"
	"errors"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Remote says how far the lake has been shipped to one place. Package remote does the shipping.
type Remote struct {
	URL string `json:"url"`
	// Moment is the last time at which the remote is known to have had all that the lake did. It is zero before the first shipment.
	Moment time.Time `json:"moment,omitzero"`
	// BehindSince is when the first change was made that the remote lacks, and Lag is how long ago that was. Both are
	// zero if it lacks none.
	BehindSince time.Time     `json:"behind_since,omitzero"`
	Lag         time.Duration `json:"lag_ns"`
	// Shipping says whether some process is shipping there now.
	Shipping bool `json:"shipping"`
	// PurgePending says that the remote still has moments from before an erase.
	PurgePending bool   `json:"purge_pending"`
	Fenced       bool   `json:"fenced"`     // another lake has taken the remote over
	LastError    string `json:"last_error"` // of shipping or cleaning, until that next succeeds
}

// Remotes returns the places that the lake has been shipped to, by any process, or that it was recovered from and may take
// over. It makes no request to them.
func (l *Lake) Remotes(ctx context.Context) ([]Remote, error) {
	return engine.Call(ctx, l.eng(), func(ctx context.Context) ([]Remote, error) { return remotesOf(ctx, l.eng()) })
}

func remotesOf(ctx context.Context, eng *engine.Engine) (remotes []Remote, _ error) {
	known, err := eng.Log.Remotes(ctx)
	if errors.Is(err, ErrInvalid) { // the lake's owner runs a tarn that knows no remotes
		return nil, nil
	}
	for _, r := range known.List {
		if r.URL == "" {
			continue
		}
		remote := Remote{
			URL: r.URL, Moment: timeOf(r.Taken), BehindSince: timeOf(r.Since),
			PurgePending: r.Purge != 0, Fenced: r.Fenced, LastError: r.Failure,
		}
		if r.Since != 0 {
			remote.Lag = max(eng.Now().Sub(remote.BehindSince), time.Microsecond)
		}
		_, remote.Shipping = tablelock.HeldBy(eng.Log, 0, tablelock.Ship(r.URL))
		remotes = append(remotes, remote)
	}
	return remotes, err
}

// WaitShipped returns once a remote has every commit that was acknowledged before the call, in any process, and nothing that
// was erased. It ships nothing itself, so with no shipper it waits until ctx ends. If other lakes have taken over all remotes,
// that is ErrFenced. A replica has no commits of its own, and refuses with ErrInvalid.
func (l *Lake) WaitShipped(ctx context.Context) error {
	if l.eng().Replica != nil {
		return fault.Invalidf("the lake at %s is a replica, which ships nothing; wait on the lake that ships there", l.eng().Dir)
	}
	return l.eng().Do(ctx, func(ctx context.Context) error {
		known, err := l.eng().Log.Remotes(ctx)
		for newest := known.Batch; err == nil; known, err = l.eng().Log.AwaitRemotes(ctx, known) {
			if _, shipped := known.Find(func(r journal.Remote) bool { return r.URL != "" && r.Has(newest) }); shipped {
				return nil
			}
			_, hopeful := known.Find(func(r journal.Remote) bool { return r.URL != "" && !r.Fenced })
			if r, fenced := known.Find(func(r journal.Remote) bool { return r.URL != "" && r.Fenced }); fenced && !hopeful {
				return fault.Errorf(ErrFenced, "the lake's commits will not be shipped: %s", r.Failure)
			}
		}
		return err
	})
}
