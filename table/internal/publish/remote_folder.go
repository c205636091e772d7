package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// RemoteFolders starts the name of every object of a remote's Iceberg tables.
const RemoteFolders = "iceberg/"

// RemoteFolder is the folder of one Iceberg table, within a remote.
type RemoteFolder string

// RemoteFolderOf returns the folder for a table's name. Readers disagree on what a percent sign means in a location, so
// its escapes start with an equals sign.
func RemoteFolderOf(table string) RemoteFolder {
	var name []byte
	for _, b := range []byte(table) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_' || b == '-' {
			name = append(name, b)
		} else {
			name = fmt.Appendf(name, "=%02X", b)
		}
	}
	const longest = 200 // file systems allow 255
	if len(name) > longest {
		name = fmt.Appendf(name[:longest], "==%016x", xxhash.Sum64String(table))
	}
	return RemoteFolder(RemoteFolders + string(name))
}

// Location returns where readers find the folder in the remote at a URL.
func (f RemoteFolder) Location(remote string) string { return remoteLocation(remote, string(f)) }

func remoteLocation(remote, object string) string {
	if escaped, ok := strings.CutPrefix(remote, "file://"); ok {
		if dir, err := url.PathUnescape(escaped); err == nil {
			remote = location(dir)
		}
	}
	return remote + "/" + object
}

// Prefix returns what the names of the folder's objects start with.
func (f RemoteFolder) Prefix() string { return string(f) + "/" + icebergmeta.Folder + "/" }

// Hint returns the name of the object that has the number of the current version.
func (f RemoteFolder) Hint() string { return f.Prefix() + icebergmeta.HintName }

// Version returns the name of the metadata file that was written for a segment.
func (f RemoteFolder) Version(segment int64) string {
	return f.Prefix() + icebergmeta.Version{Number: segment}.Name()
}

// RemoteObject is what the name of an object in a RemoteFolder says.
type RemoteObject struct {
	Folder  RemoteFolder
	Segment int64  // that it was written for; 0 for the hint
	Key     string // of a Part; empty for a version and the hint
}

// ParseRemoteObject reports false for an object that is not of an Iceberg table.
func ParseRemoteObject(name string) (o RemoteObject, ours bool) {
	o.Folder = RemoteFolder(path.Dir(path.Dir(name)))
	if name == o.Folder.Hint() {
		return o, true
	}
	if _, err := fmt.Sscanf(path.Base(name), "v%d.", &o.Segment); err == nil {
		return o, o.Segment > 0 && name == o.Folder.Version(o.Segment)
	}
	_, err := fmt.Sscanf(path.Base(name), "%d-%s", &o.Segment, &o.Key)
	return o, err == nil && o.Segment > 0 && name == o.Folder.Prefix()+partName(o.Segment, o.Key)
}

// loadShipped is Load for a replica. The shipper writes the metadata after the moment that the replica shows, so only the hint
// says which version is whole.
func loadShipped(ctx context.Context, eng *engine.Engine, t *manifest.Table) (Metadata, error) {
	folder := RemoteFolderOf(t.Name)
	hint, err := eng.Replica.Get(ctx, folder.Hint())
	if errors.Is(err, fault.ErrNotFound) {
		return Metadata{}, fault.NotFoundf("table %q has no Iceberg metadata in %s yet; the lake's shipper writes it", t.Name, folder.Location(eng.Dir))
	} else if err != nil {
		return Metadata{}, err
	}
	segment, err := strconv.ParseInt(string(hint), 10, 64)
	var data []byte
	if err == nil {
		if data, err = eng.Replica.Get(ctx, folder.Version(segment)); err != nil && !errors.Is(err, fault.ErrNotFound) {
			return Metadata{}, err
		}
	}
	if !json.Valid(data) {
		return Metadata{}, fault.Corruptf("%s/%s names no whole metadata file; `tarn backup` of the writer's lake to this remote repairs it", eng.Dir, folder.Hint())
	}
	return Metadata{remoteLocation(eng.Dir, folder.Version(segment)), data}, nil
}
