package owner

import (
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// The operations on tags.
var (
	// AddTag names a commit.
	AddTag = tableEdit(74, 0, (*step).addTag)
	// DropTag removes a tag.
	DropTag = tableEdit(75, 0, (*step).dropTag)
)

// NamedCommit is a request that points a tag or a consumer at a commit.
type NamedCommit struct {
	Name   string `cbor:"Name,omitzero"`
	Commit int64  `cbor:"Number,omitzero"`
}

// tagOn returns a tag of the given commit, if it has one.
func tagOn(t *manifest.Table, commit int64) (manifest.Tag, bool) {
	for _, tag := range t.Tags {
		if tag.Commit == commit {
			return tag, true
		}
	}
	return manifest.Tag{}, false
}

func (s *step) addTag(t *table, q NamedCommit) error {
	state, name := t.tip, q.Name
	if err := schema.CheckName("tag", name); err != nil {
		return err
	}
	if old, taken := state.Tags[name]; taken {
		return fault.Errorf(fault.ErrExists, "tag %q already exists, on commit %d; drop it first", name, old.Commit)
	}
	tag, ok := tagOn(state, q.Commit)
	if !ok {
		err := state.CheckInHistory(q.Commit)
		if err != nil {
			return err
		}
		tag.Commit = q.Commit
		if tag.Time, err = s.timeOf(state, tag.Commit); err != nil {
			return err
		}
	}
	return s.editOnly(t, manifest.Edit{Tags: map[string]*manifest.Tag{name: &tag}})
}

func (s *step) dropTag(t *table, q Named) error {
	state, name := t.tip, q.Name
	if _, ok := state.Tags[name]; !ok {
		return fault.NotFoundf("table %q has no tag %q%s", state.Name, name, fault.Suggest(name, slices.Sorted(maps.Keys(state.Tags))))
	}
	return s.editOnly(t, manifest.Edit{Tags: map[string]*manifest.Tag{name: nil}})
}
