package publish

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/fxamacker/cbor/v2"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/publish/spec"
)

const stateFormat = 1

// state is the content of manifest.Publication.State. One with no snapshot was never published.
type state struct {
	Format int
	UUID   string
	Dir    string // the table's folder, as readers know it

	Groups    []group    // of the newest snapshot
	Manifests []listing  // likewise
	ListSum   uint64     // the checksum of their list
	Snapshots []snapshot // oldest first
	Versions  []version  // oldest first
}

// group is a published file group.
type group struct {
	_         struct{} `cbor:",toarray"`
	Partition []byte
	Bucket    manifest.Bucket
	Anchor    uint64 // as of the top layer's commit
	Layers    []layer
}

// layer is what the commits after the layer below it, and up to Commit, did to a file group.
type layer struct {
	_      struct{} `cbor:",toarray"`
	Commit int64
	Weight int // the stored rows that were read to make it
	Files  []file
}

// role is why a file is published. Each has manifests of its own, since their files last for different times.
type role uint8

const (
	referenced role = iota // one of the table's own files, or a replica of one
	copied                 // rows that no such file holds
	deletes                // positions in one data file
	roles
)

func (r role) content() spec.Content {
	if r == deletes {
		return spec.PositionDeletes
	}
	return spec.Data
}

// file is a published Parquet file.
type file struct {
	_      struct{} `cbor:",toarray"`
	Ref    manifest.File
	Rows   int
	Role   role
	Target manifest.FileID // the data file of deletes, or the original of a replica
	Added  spec.Origin
}

// listing is a manifest, with the files that it lists.
type listing struct {
	Manifest spec.Manifest
	Sum      uint64
	Role     role
	Files    []manifest.FileID
}

// snapshot is a published snapshot, with what it needs and the next one does not.
type snapshot struct {
	_             struct{} `cbor:",toarray"`
	Spec          spec.Snapshot
	LastFiles     []manifest.File
	LastManifests []string
}

// version is a metadata file.
type version struct {
	Spec     spec.Version
	Sequence int64 // of its current snapshot
	Sum      uint64
	Told     bool // someone was given its path
}

func (v version) hint() string { return strconv.FormatInt(v.Spec.Number, 10) }

func decodeState(t *manifest.Table) (*state, error) {
	s := &state{Format: stateFormat}
	if t.Publication == nil {
		return s, nil
	}
	decoder, err := cbor.DecOptions{MaxArrayElements: math.MaxInt32}.DecMode()
	if err == nil {
		err = decoder.Unmarshal(t.Publication.State, s)
	}
	switch {
	case s.Format > stateFormat:
		return nil, fault.Invalidf("table %q was published in format version %d, and this tarn knows up to version %d; upgrade tarn",
			t.Name, s.Format, stateFormat)
	case err != nil:
		return nil, fault.Corruptf("the record of table %q's publication is damaged: %w", t.Name, err)
	case !s.published() || len(s.Versions) == 0:
		return nil, fault.Corruptf("the record of table %q's publication has no snapshot", t.Name)
	}
	return s, nil
}

func (s *state) publication() (manifest.Publication, error) {
	p := manifest.Publication{Commit: s.newest().Commit}
	seen := map[manifest.FileID]bool{}
	keep := func(f manifest.File) {
		if !seen[f.ID] {
			seen[f.ID], p.Files = true, append(p.Files, f)
		}
	}
	for _, f := range filesOf(s.Groups) {
		keep(f.Ref)
	}
	for _, old := range s.Snapshots {
		for _, f := range old.LastFiles {
			keep(f)
		}
	}
	var err error
	p.State, err = cbor.Marshal(s)
	return p, err
}

func (s *state) published() bool       { return len(s.Snapshots) > 0 }
func (s *state) newest() spec.Snapshot { return s.Snapshots[len(s.Snapshots)-1].Spec }
func (s *state) version() *version     { return &s.Versions[len(s.Versions)-1] }

// filesOf yields every file of some groups, with its group.
func filesOf(groups []group) iter.Seq2[*group, *file] {
	return func(yield func(*group, *file) bool) {
		for i := range groups {
			for _, l := range groups[i].Layers {
				for j := range l.Files {
					if !yield(&groups[i], &l.Files[j]) {
						return
					}
				}
			}
		}
	}
}

// expiry returns when the oldest snapshot expires, which is zero for the only one.
func (s *state) expiry(retain time.Duration) time.Time {
	if len(s.Snapshots) < 2 {
		return time.Time{}
	}
	return time.UnixMilli(s.Snapshots[1].Spec.Time).Add(retain)
}

func (s *state) overdue(now time.Time, retain time.Duration) bool {
	return len(s.Snapshots) > 1 && !now.Before(s.expiry(retain))
}

// expire forgets the snapshots that were superseded at least retain ago, and reports whether there were any.
func (s *state) expire(now time.Time, retain time.Duration) (expired bool) {
	for s.overdue(now, retain) {
		s.Snapshots, expired = s.Snapshots[1:], true
	}
	return expired
}

// Each metadata file lists every snapshot, so keeping one for each would take quadratic space.
const (
	recentVersions = 10  // stay for readers that have just read the hint
	mostVersions   = 100 // with those that someone was told of, and whose snapshot has not expired
)

// addVersion starts the next metadata file, and forgets the older ones that nobody needs.
func (s *state) addVersion(t *manifest.Table, now time.Time) {
	next := version{Spec: spec.Version{Number: 1, Time: max(now.UnixMilli(), s.newest().Time)}, Sequence: s.newest().Sequence}
	if len(s.Versions) > 0 {
		last := s.version().Spec
		next.Spec = spec.Version{Number: last.Number + 1, Time: max(next.Spec.Time, last.Time)}
	}
	s.Versions = slices.DeleteFunc(append(s.Versions, next), func(v version) bool {
		return v.Spec.Number <= next.Spec.Number-recentVersions && (!v.Told || v.Sequence < s.Snapshots[0].Spec.Sequence)
	})
	s.Versions = s.Versions[max(len(s.Versions)-mostVersions, 0):]
	s.version().Sum = xxhash.Sum64(s.metadata(t))
}

// metadata returns the newest metadata file.
func (s *state) metadata(t *manifest.Table) []byte {
	m := spec.Table{UUID: s.UUID, Location: location(s.Dir), Schemas: t.Schemas}
	for _, snapshot := range s.Snapshots {
		m.Snapshots = append(m.Snapshots, snapshot.Spec)
	}
	for _, v := range s.Versions {
		m.Versions = append(m.Versions, v.Spec)
	}
	return m.Encode()
}
