package mysql

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/source/internal/mirror"
)

// The log has an XA transaction's rows where it is prepared, and only later says whether it commits. They wait in memory meanwhile.
// If they do not fit, or the mirror was restarted in between, the commit leaves every table in doubt.

const mostPreparedBytes = 32 << 20

// prepared is the events of one XA transaction.
type prepared struct {
	xid    string
	events []event
	size   int
}

// preparedTransactions has them by their xid, as the log's statements spell it.
type preparedTransactions map[string]*prepared

func (all preparedTransactions) begin(xid string) *prepared {
	all[xid] = &prepared{xid: xid}
	return all[xid]
}

func (all preparedTransactions) add(p *prepared, e event) {
	total := len(e)
	for _, other := range all {
		total += other.size
	}
	if total > mostPreparedBytes {
		delete(all, p.xid)
	}
	if all[p.xid] == p {
		p.events, p.size = append(p.events, slices.Clone(e)), p.size+len(e)
	}
}

// prepare ends the first phase, which may be the only one.
func (l *changeLog) prepare(ctx context.Context, to *mirror.Sink, e event) error {
	t, r := &l.transaction, reader{rest: e.body()}
	if t.xa == nil {
		return l.unknownEvent(e)
	}
	t.state = between
	if onePhase := r.little(1) != 0; onePhase {
		return l.commitPrepared(ctx, to, t.xa.xid)
	}
	return nil
}

func (l *changeLog) commitPrepared(ctx context.Context, to *mirror.Sink, xid string) error {
	p := l.prepared[xid]
	if p == nil {
		return doubtAll(ctx, to, "an XA transaction has committed that was too large to keep, or was prepared before the mirror connected")
	}
	delete(l.prepared, xid)
	for _, e := range p.events {
		if err := l.change(ctx, to, e); err != nil {
			return err
		}
	}
	return nil
}
