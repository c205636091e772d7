package table

import (
	"time"

	"github.com/tarnlake/tarn/table/internal/engine"
)

// Replica says how well a lake that reads from a remote is following it. Package remote opens such a lake.
type Replica struct {
	URL string `json:"url"`
	// Moment is since when the writer's lake was as the replica shows it, and Shipped is when that was shipped. Both are by the
	// writer's clock. A writer that has stopped shipping looks like one that is idle.
	Moment  time.Time `json:"moment"`
	Shipped time.Time `json:"shipped"`
	// Current is when the replica last had all that the remote did, and Lag is how long ago that was.
	Current time.Time     `json:"current"`
	Lag     time.Duration `json:"lag_ns"`
	// Stuck says that it refuses reads until it has caught up.
	Stuck     bool   `json:"stuck"`
	LastError string `json:"last_error"` // of following, until that next succeeds
}

// Replica returns how well the lake is following its remote, or false if it is no replica. It answers even while that is stuck.
func (l *Lake) Replica() (Replica, bool) { return replicaOf(l.eng()) }

func replicaOf(eng *engine.Engine) (Replica, bool) {
	if eng.Replica == nil {
		return Replica{}, false
	}
	s := eng.Replica.Status()
	r := Replica{
		URL: eng.Dir, Moment: timeOf(s.Moment), Shipped: timeOf(s.Shipped),
		Current: timeOf(s.Current.UnixMicro()), Lag: time.Since(s.Current), Stuck: s.Stuck,
	}
	if s.Failure != nil {
		r.LastError = s.Failure.Error()
	}
	return r, true
}

func (m metrics) addReplica(r Replica) {
	remote, stuck := label("remote", r.URL), 0.0
	if r.Stuck {
		stuck = 1
	}
	m.add("replica_lag_seconds", "Time since the replica last had all that its remote did.", remote, r.Lag.Seconds())
	m.add("replica_shipped_timestamp_seconds", "When the moment that the replica shows was shipped.", remote, float64(r.Shipped.UnixMicro())/1e6)
	m.add("replica_stuck", "1 if the replica refuses reads until it has caught up.", remote, stuck)
}
