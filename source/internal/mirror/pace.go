package mirror

import "time"

const (
	shortestGather, longestGather = 5 * time.Millisecond, 250 * time.Millisecond
	// gatherPerCommit is how many times as long as a commit takes changes are gathered for, which bounds the share of the
	// time that goes to committing.
	gatherPerCommit = 8
)

// pace says for how long changes are gathered before they are committed.
type pace struct {
	due  time.Time // of the changes that have been gathered
	next time.Time // the earliest that the commit after the last is due
}

// begin is called at the first change after a commit.
func (p *pace) begin() {
	p.due = time.Now().Add(shortestGather)
	if p.next.After(p.due) {
		p.due = p.next
	}
}

// committed is called after a commit. Far behind the source, nobody gains by small commits.
func (p *pace) committed(took, lag time.Duration) {
	p.next = time.Now().Add(min(max(gatherPerCommit*took, lag/4), longestGather))
}
