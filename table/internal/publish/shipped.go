package publish

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// Shipped is a table's newest snapshot, as one moment of a remote has it.
//
// Its data files are the remote's own objects. All that holds the path of another file is written anew, as a Part: the manifest
// list, the manifests, and the files of position deletes. Each of those has a key, which is a hash of all that it is made from. So
// whoever has a moment can tell which parts it needs, without reading any.
type Shipped struct {
	Folder RemoteFolder
	List   string // the key of the manifest list, which differs whenever anything in the snapshot does

	table     *manifest.Table // has only what a journal.Publication does
	snapshot  icebergmeta.Snapshot
	uuid      string
	remote    string
	objects   map[manifest.FileID]string // of the data files
	deletes   map[manifest.FileID]string // the keys of the files of position deletes
	manifests []shippedManifest
}

type shippedManifest struct {
	key   string
	local icebergmeta.Manifest
	files []partitionedFile
}

// NewShipped returns the newest snapshot of a publication, in the remote at a URL. It is given the names of the objects that
// hold the publication's files. It does no I/O.
func NewShipped(remote string, p journal.Publication, objects map[manifest.FileID]string) (*Shipped, error) {
	t := &manifest.Table{ID: p.Table, Name: p.Name, Schemas: p.Schemas, Publication: p.Publication}
	state, err := decodeState(t)
	if err != nil {
		return nil, err
	}
	s := &Shipped{
		Folder: RemoteFolderOf(t.Name), table: t, snapshot: state.newest(), uuid: state.UUID, remote: remote,
		objects: objects, deletes: map[manifest.FileID]string{},
	}
	files := map[manifest.FileID]partitionedFile{}
	for _, f := range partitionedFiles(state.FileGroups) {
		if files[f.Ref.ID] = f; objects[f.data.Ref.ID] == "" {
			return nil, fault.Corruptf("table %q has published %s, which %s lacks", t.Name, f.data.Ref.Name(), remote)
		}
	}
	// A lake that takes over writes a list and a version of its own, since the one that it fences may take its last back.
	list := fmt.Appendln(nil, s.snapshot.ID, state.Recoveries)
	for _, l := range state.Manifests {
		m, from := shippedManifest{local: l.Manifest}, fmt.Appendln(nil, l.Manifest.Name, l.Sum)
		for _, id := range l.Files {
			f := files[id]
			m.files, from = append(m.files, f), fmt.Appendln(from, objects[f.data.Ref.ID])
			if f.Content == positionDeletes {
				s.deletes[id] = s.key("deletes-%016x.parquet", fmt.Appendln(nil, f.Ref.Name(), objects[f.Target]))
			}
		}
		m.key = s.key("manifest-%016x.avro", from)
		s.manifests, list = append(s.manifests, m), fmt.Appendln(list, m.key)
	}
	s.List = s.key(listPrefix+"%016x.avro", list)
	return s, nil
}

const listPrefix = "snap-"

// IsList reports whether the object is a manifest list. The version of the same segment names it.
func (o RemoteObject) IsList() bool { return strings.HasPrefix(o.Key, listPrefix) }

func (s *Shipped) key(format string, from []byte) string {
	return fmt.Sprintf(format, xxhash.Sum64(append(from, s.remote...)))
}

// Keys returns those of all the snapshot's parts.
func (s *Shipped) Keys() []string {
	keys := slices.AppendSeq([]string{s.List}, maps.Values(s.deletes))
	for _, m := range s.manifests {
		keys = append(keys, m.key)
	}
	return keys
}

// Metadata returns the metadata file of the version for a segment, which must be that of the snapshot's list. It has no earlier
// snapshot, so it names nothing that the moment does not.
func (s *Shipped) Metadata(segment int64) []byte {
	return icebergmeta.Table{
		UUID: s.uuid, Location: s.Folder.Location(s.remote), Schemas: s.table.Schemas,
		Snapshots: []icebergmeta.Snapshot{s.snapshot}, Versions: []icebergmeta.Version{{Number: segment, Time: s.snapshot.Time}},
		ListName: func(icebergmeta.Snapshot) string { return partName(segment, s.List) },
	}.Encode()
}
