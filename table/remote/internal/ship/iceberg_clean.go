package ship

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/txnlog"
)

// remove removes a table that was dropped, renamed or is no longer published.
func (t *icebergTables) remove(ctx context.Context, folder publish.RemoteFolder, segment int64) error {
	objects, err := t.objects(ctx, folder.Prefix())
	if err != nil {
		return err
	}
	t.switched, t.folder(folder).shows = append(t.switched, folder), ""
	clear(t.folder(folder).parts)
	if err := t.remote.Store.Delete(ctx, folder.Hint()); err != nil {
		return err
	}
	if err := t.delete(ctx, slices.DeleteFunc(objects, func(o icebergObject) bool { return o.Segment == 0 || o.Segment > segment })); err != nil {
		return err
	}
	delete(t.folders, folder)
	return nil
}

// withdraw leaves a folder to the lake that has taken over after a segment: the hint names that lake's newest version, if it has
// one. This lake's last version goes, since its files may have been cleaned away before it was written.
func (t *icebergTables) withdraw(ctx context.Context, folder publish.RemoteFolder, segment int64) error {
	objects, err := t.objects(ctx, folder.Prefix())
	if err != nil {
		return err
	}
	newest := segment
	for _, o := range objects {
		if o.isVersion() {
			newest = max(newest, o.Segment)
		}
	}
	if newest > segment {
		err = t.setHint(ctx, folder, newest)
	} else {
		err = t.remote.Store.Delete(ctx, folder.Hint())
	}
	if f := t.folders[folder]; err == nil && f != nil && f.version <= segment {
		err = t.remote.Store.Delete(ctx, folder.Version(f.version))
	}
	return err
}

// cleanBefore removes the versions that were replaced before a moment, and the parts that only they name. What is left names
// only files of that moment and later ones. Once a part has left a table's snapshots it never returns, so no later moment needs
// an earlier part that this one does not.
func (t *icebergTables) cleanBefore(ctx context.Context, number int64) error {
	objects, err := t.objects(ctx, publish.RemoteFolders)
	objects = slices.DeleteFunc(objects, func(o icebergObject) bool { return o.Segment == 0 || o.Segment >= number })
	if err != nil || len(objects) == 0 {
		return err
	}
	needed, err := t.keysAt(ctx, number)
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, o := range objects {
		if needed[o.Key] {
			if kept[o.Name] = true; o.IsList() {
				kept[o.Folder.Version(o.Segment)] = true
			}
		}
	}
	objects = slices.DeleteFunc(objects, func(o icebergObject) bool { return kept[o.Name] })
	if err := t.removeHintsTo(ctx, objects); err != nil {
		return err
	}
	return t.delete(ctx, objects)
}

// keysAt returns the keys of the parts that a moment's snapshots need.
func (t *icebergTables) keysAt(ctx context.Context, number int64) (map[string]bool, error) {
	m, err := t.remote.Moment(ctx, number)
	if err != nil {
		return nil, err
	}
	publications, err := txnlog.Publications(m.Records(ctx))
	keys := map[string]bool{}
	for _, p := range publications {
		// A snapshot that cannot be told has no parts, and update reports it.
		if s, err := newPublishedTable(t.remote.Store.URL(), p, m.Files).snapshot(); err == nil {
			for _, key := range s.Keys() {
				keys[key] = true
			}
		}
	}
	return keys, err
}

// removeHintsTo removes the hints that name a version among some objects. There is one only if its table could not be updated.
func (t *icebergTables) removeHintsTo(ctx context.Context, objects []icebergObject) error {
	versions := map[publish.RemoteFolder][]string{}
	for _, o := range objects {
		if o.isVersion() {
			versions[o.Folder] = append(versions[o.Folder], strconv.FormatInt(o.Segment, 10))
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(versions)) {
		hint, err := t.remote.Store.Get(ctx, folder.Hint())
		if err == nil && slices.Contains(versions[folder], string(hint)) {
			err = t.remote.Store.Delete(ctx, folder.Hint())
		}
		if err != nil && !errors.Is(err, fault.ErrNotFound) {
			return err
		}
	}
	return nil
}

// delete removes the versions among some objects first, so that none is left without its parts.
func (t *icebergTables) delete(ctx context.Context, objects []icebergObject) error {
	for _, versions := range []bool{true, false} {
		var names []string
		for _, o := range objects {
			if o.isVersion() == versions {
				names = append(names, o.Name)
			}
		}
		if len(names) > 0 {
			if err := t.remote.Store.Delete(ctx, names...); err != nil {
				return err
			}
		}
	}
	return nil
}
