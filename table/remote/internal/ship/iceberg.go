package ship

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// icebergTables keeps the remote's Iceberg tables up with its moments.
//
// Every object but a table's hint has the number of a segment in its name, and only the lake that wrote the segment writes
// it. So the segments fence these too. A hint is replaced, which no store does on a condition, so the fence is checked before and after.
type icebergTables struct {
	eng    *engine.Engine
	remote layout.Reader

	folders  map[publish.RemoteFolder]*icebergFolder // nil until they are listed
	joins    int                                     // of the moment that they were listed for
	switched []publish.RemoteFolder                  // those whose hints were written since the fence was last checked
	writes   int
}

// icebergFolder is what the remote has of one table.
type icebergFolder struct {
	parts   map[string]publish.Part
	version int64  // the highest
	shows   string // the key of the list that the hint is known to lead to
}

// update makes the tables those of a moment. It makes no request if they are known to be. A table that fails keeps its
// earlier snapshot, and holds up no other.
func (t *icebergTables) update(ctx context.Context, m published) error {
	if m.Number == 0 { // nothing has been shipped yet
		return nil
	}
	if t.folders == nil || t.joins != m.joins {
		if err := t.list(ctx, m); err != nil {
			return err
		}
	}
	var failed error
	var behind []*publish.Shipped
	gone := maps.Clone(t.folders)
	for _, p := range m.tables {
		delete(gone, publish.RemoteFolderOf(p.Name))
		if s, err := p.snapshot(); err != nil {
			failed = errors.Join(failed, err)
		} else if t.folder(s.Folder).shows != s.List {
			behind = append(behind, s)
		}
	}
	if len(behind)+len(gone)+len(t.switched) == 0 {
		return failed
	}
	if err := t.checkFence(ctx, m.Header); err != nil {
		return err
	}
	var ready []*publish.Shipped
	for _, s := range behind {
		if err := t.writeParts(ctx, m.Number, s); err != nil {
			failed = errors.Join(failed, err)
		} else {
			ready = append(ready, s)
		}
	}
	err := t.checkFence(ctx, m.Header)
	for _, s := range ready {
		if err == nil {
			err = t.show(ctx, s)
		}
	}
	for folder := range gone {
		if err == nil {
			err = t.remove(ctx, folder, m.Number)
		}
	}
	if len(t.switched) > 0 {
		err = errors.Join(err, t.checkFence(ctx, m.Header))
	}
	return errors.Join(err, failed)
}

func (t *icebergTables) folder(name publish.RemoteFolder) *icebergFolder {
	if t.folders[name] == nil {
		t.folders[name] = &icebergFolder{parts: map[string]publish.Part{}}
	}
	return t.folders[name]
}

// icebergObject is an entry of a listing.
type icebergObject struct {
	store.Object
	publish.RemoteObject
}

func (o icebergObject) isVersion() bool { return o.Segment != 0 && o.Key == "" }

func (t *icebergTables) objects(ctx context.Context, prefix string) (objects []icebergObject, _ error) {
	listed, err := t.remote.Store.List(ctx, prefix, "")
	for _, o := range listed {
		if parsed, ours := publish.ParseRemoteObject(o.Name); ours {
			objects = append(objects, icebergObject{o, parsed})
		}
	}
	return objects, err
}

func (t *icebergTables) list(ctx context.Context, m published) error {
	objects, err := t.objects(ctx, publish.RemoteFolders)
	if err != nil {
		return err
	}
	t.folders, t.joins = map[publish.RemoteFolder]*icebergFolder{}, m.joins
	for _, o := range objects {
		switch f := t.folder(o.Folder); {
		case o.Segment > m.Number: // a rival's, or left when the rest of the remote was removed
		case o.isVersion():
			f.version = max(f.version, o.Segment)
		case o.Segment > f.parts[o.Key].Segment:
			f.parts[o.Key] = publish.Part{Segment: o.Segment, Size: o.Size}
		}
	}
	return nil
}

func (t *icebergTables) writeParts(ctx context.Context, segment int64, s *publish.Shipped) error {
	f, needed := t.folder(s.Folder), map[string]publish.Part{}
	for _, key := range s.Keys() {
		needed[key] = f.parts[key]
	}
	if f.parts = needed; needed[s.List].Segment < f.version {
		delete(needed, s.List) // the table has its name back, and readers that list the folder take the highest version
	}
	written, err := s.WriteParts(ctx, t.eng, t.remote.Store, segment, f.parts)
	t.writes += written
	return err
}

// show leads readers to a snapshot whose parts are all there.
func (t *icebergTables) show(ctx context.Context, s *publish.Shipped) error {
	f := t.folder(s.Folder)
	f.version, f.shows = f.parts[s.List].Segment, ""
	t.switched = append(t.switched, s.Folder)
	if err := t.ensure(ctx, s.Folder.Version(f.version), s.Metadata(f.version)); err != nil {
		return err
	}
	if err := t.setHint(ctx, s.Folder, f.version); err != nil {
		return err
	}
	f.shows = s.List
	return nil
}

func (t *icebergTables) setHint(ctx context.Context, folder publish.RemoteFolder, version int64) error {
	return t.ensure(ctx, folder.Hint(), strconv.AppendInt(nil, version, 10))
}

// ensure writes an object, unless it has that content already.
func (t *icebergTables) ensure(ctx context.Context, name string, data []byte) error {
	there, err := t.remote.Store.Get(ctx, name)
	if err != nil && !errors.Is(err, fault.ErrNotFound) || bytes.Equal(there, data) {
		return err
	}
	t.writes++
	return t.remote.Store.Put(ctx, name, bytes.NewReader(data), int64(len(data)))
}

// checkFence is fault.ErrFenced if another lake has shipped since a moment of this one. It then takes back the hints that it may
// have written over that lake's.
func (t *icebergTables) checkFence(ctx context.Context, since layout.Header) error {
	fenced, err := t.overtaken(ctx, since)
	for i := 0; fenced && err == nil && i < len(t.switched); i++ {
		err = t.withdraw(ctx, t.switched[i], since.Number)
	}
	if err != nil {
		return err
	}
	if t.switched = nil; fenced {
		t.folders = nil
		return errFenced(t.remote.Store.URL())
	}
	return nil
}

// overtaken reports whether the remote's newest segment is another lake's. This one may be shipping meanwhile, but it knows
// of each segment before that is created.
func (t *icebergTables) overtaken(ctx context.Context, since layout.Header) (bool, error) {
	later, err := t.remote.Numbers(ctx, layout.Segments, since.Number)
	if err != nil || len(later) == 0 {
		return false, err
	}
	newest := slices.Max(later)
	known, err := t.eng.Log.Remotes(ctx)
	state, _ := known.Find(func(r journal.Remote) bool { return r.Lake == since.Lake })
	if err != nil || newest != state.Segment+1 {
		return newest > state.Segment, err
	}
	segment, err := t.remote.Read(ctx, layout.Segments, newest)
	if errors.Is(err, fault.ErrNotFound) {
		return true, nil // this lake is not cleaning now
	}
	return err == nil && !slices.Contains(state.Attempts, segment.Token), err
}
