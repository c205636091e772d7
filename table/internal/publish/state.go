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
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

const stateFormat = 1

// state is the content of manifest.Publication.State. One with no snapshot was never published. The names in these
// types' tags, and the order of the fields of those that are stored as arrays, must never change.
type state struct {
	Format int    `cbor:"Format"`
	UUID   string `cbor:"UUID"`
	Dir    string `cbor:"Dir"` // the table's folder, as readers know it
	// Recoveries counts those of the lake since it last published. They bring the snapshot's files, and none of its metadata.
	Recoveries int `cbor:"Recoveries,omitzero"`

	FileGroups []fileGroup    `cbor:"Groups"`    // of the newest snapshot
	Manifests  []manifestFile `cbor:"Manifests"` // likewise
	ListSum    uint64         `cbor:"ListSum"`   // the checksum of their list
	Snapshots  []snapshot     `cbor:"Snapshots"` // oldest first
	Versions   []version      `cbor:"Versions"`  // oldest first
}

// fileGroup is a file group as it is published.
type fileGroup struct {
	_               struct{} `cbor:",toarray"`
	Partition       []byte
	Bucket          manifest.Bucket
	BaseFingerprint uint64 // as of the last increment's commit
	Increments      []increment
}

// increment is what the commits after the previous increment, and up to Commit, did to a file group.
type increment struct {
	_          struct{} `cbor:",toarray"`
	Commit     int64
	SourceRows int // the stored rows that were read to make it
	Files      []file
}

// fileContent is what a published file has. Each kind has manifests of its own, since their files last for different
// times. The numbers are stored.
type fileContent uint8

const (
	tableFile       fileContent = iota // one of the table's own files, or a substitute for one
	copiedRows                         // rows that no such file has
	positionDeletes                    // positions in one data file
)

func (c fileContent) iceberg() icebergmeta.Content {
	if c == positionDeletes {
		return icebergmeta.PositionDeletes
	}
	return icebergmeta.Data
}

// file is a published Parquet file.
type file struct {
	_       struct{} `cbor:",toarray"`
	Ref     manifest.File
	Rows    int
	Content fileContent
	Target  manifest.FileID // the data file that position deletes are for, or the original of a substitute
	Added   icebergmeta.Origin
}

// manifestFile is an Iceberg manifest, with the files that it lists.
type manifestFile struct {
	Manifest icebergmeta.Manifest `cbor:"Manifest"`
	Sum      uint64               `cbor:"Sum"`
	Content  fileContent          `cbor:"Role"`
	Files    []manifest.FileID    `cbor:"Files"`
}

// snapshot is a published snapshot, with the files and manifests that it is the last to need.
type snapshot struct {
	_             struct{} `cbor:",toarray"`
	Spec          icebergmeta.Snapshot
	LastFiles     []manifest.File
	LastManifests []string
}

// version is a metadata file.
type version struct {
	Spec      icebergmeta.Version `cbor:"Spec"`
	Sequence  int64               `cbor:"Sequence"` // of its current snapshot
	Sum       uint64              `cbor:"Sum"`
	PathGiven bool                `cbor:"Told"` // a caller was given its path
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
	for _, f := range filesOf(s.FileGroups) {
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

// Recovered returns a table's publication for a lake that is recovered from a remote. Its snapshot goes on in remotes, and in
// the lake's folder the next publish starts anew.
func Recovered(t *manifest.Table) (*manifest.Publication, error) {
	s, err := decodeState(t)
	if err != nil {
		return nil, err
	}
	s.Recoveries++
	p, err := s.publication()
	return &p, err
}

func (s *state) published() bool              { return len(s.Snapshots) > 0 }
func (s *state) newest() icebergmeta.Snapshot { return s.Snapshots[len(s.Snapshots)-1].Spec }
func (s *state) version() *version            { return &s.Versions[len(s.Versions)-1] }

// filesOf yields every file of some file groups, with its file group.
func filesOf(groups []fileGroup) iter.Seq2[*fileGroup, *file] {
	return func(yield func(*fileGroup, *file) bool) {
		for i := range groups {
			for _, l := range groups[i].Increments {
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
	mostVersions   = 100 // with those whose path a caller was given, and whose snapshot has not expired
)

// addVersion starts the next metadata file, and forgets the older ones that nobody needs.
func (s *state) addVersion(t *manifest.Table, now time.Time) {
	next := version{Spec: icebergmeta.Version{Number: 1, Time: max(now.UnixMilli(), s.newest().Time)}, Sequence: s.newest().Sequence}
	if len(s.Versions) > 0 {
		last := s.version().Spec
		next.Spec = icebergmeta.Version{Number: last.Number + 1, Time: max(next.Spec.Time, last.Time)}
	}
	s.Versions = slices.DeleteFunc(append(s.Versions, next), func(v version) bool {
		return v.Spec.Number <= next.Spec.Number-recentVersions && (!v.PathGiven || v.Sequence < s.Snapshots[0].Spec.Sequence)
	})
	s.Versions = s.Versions[max(len(s.Versions)-mostVersions, 0):]
	s.version().Sum = xxhash.Sum64(s.metadata(t))
}

// metadata returns the newest metadata file.
func (s *state) metadata(t *manifest.Table) []byte {
	m := icebergmeta.Table{UUID: s.UUID, Location: location(s.Dir), Schemas: t.Schemas, ListName: icebergmeta.Snapshot.ListName}
	for _, snapshot := range s.Snapshots {
		m.Snapshots = append(m.Snapshots, snapshot.Spec)
	}
	for _, v := range s.Versions {
		m.Versions = append(m.Versions, v.Spec)
	}
	return m.Encode()
}
