package publish

import (
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
)

// A publish replaces files, which stay for retain. So the rest after it is what bounds their number.
const (
	minRest = time.Second
	// Every metadata file lists every snapshot. This keeps their number near the square root of retain.
	restPerSnapshot = 5 * time.Millisecond
	restPerFile     = 10 * time.Millisecond // that the publish replaced

	// The replaced files that a table may keep, for a retain of up to allowanceSpan. Beyond that the allowance grows with
	// the square root of retain, and the rest does so too.
	allowancePerTable     = 8192
	allowancePerFileGroup = 4
	allowanceSpan         = time.Hour

	// A table that has had no commit for this fraction of its rest is published then.
	quietDivisor = 16
)

// ownFiles counts the files that expire with a snapshot.
func (s *snapshot) ownFiles() int { return len(s.LastFiles) + len(s.LastManifests) + 1 }

// leastRest is the rest after any work on the publication, since that writes a metadata file.
func (s *state) leastRest() time.Duration {
	return max(minRest, time.Duration(len(s.Snapshots))*restPerSnapshot)
}

// rest returns how long to wait after the newest snapshot. With the allowance full, a publish that replaced a tenth of
// it is followed by a tenth of retain, so files expire as fast as they come. With less of it in use, the rest is shorter
// in proportion.
func (s *state) rest(retain time.Duration) time.Duration {
	var replaced, kept int
	for i := range len(s.Snapshots) - 1 {
		replaced = s.Snapshots[i].ownFiles()
		kept += replaced
	}
	allowance := float64(allowancePerTable + allowancePerFileGroup*len(s.FileGroups))
	share := float64(replaced) / allowance * float64(kept) / allowance
	return max(time.Duration(replaced)*restPerFile, time.Duration(share*float64(min(retain, allowanceSpan))))
}

// due returns when background maintenance may next publish a table. It follows from what the timeline has, so every
// process keeps the same pace.
func (s *state) due(t *manifest.Table, now time.Time) time.Time {
	if !s.published() || s.newest().Time > now.UnixMilli() { // the clock was set back
		return time.Time{}
	}
	rest, last := s.rest(t.Settings.Retain), time.UnixMilli(s.newest().Time)
	quietFrom := max(time.UnixMicro(t.Time).Sub(last), 0)
	return last.Add(min(rest, quietFrom+max(rest/quietDivisor, minRest)))
}
