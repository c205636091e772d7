package owner

import (
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// tagOn returns a tag of the given commit, if it has one.
func tagOn(t *manifest.Table, commit int64) (manifest.Tag, bool) {
	for _, tag := range t.Tags {
		if tag.Commit == commit {
			return tag, true
		}
	}
	return manifest.Tag{}, false
}

func (s *step) addTag(t *table) error {
	state, name := t.tip, s.q.Name
	if err := schema.CheckName("tag", name); err != nil {
		return err
	}
	if old, taken := state.Tags[name]; taken {
		return fault.Errorf(fault.ErrExists, "tag %q already exists, on commit %d; drop it first", name, old.Commit)
	}
	tag, ok := tagOn(state, s.q.Number)
	if !ok {
		err := state.CheckInHistory(s.q.Number)
		if err != nil {
			return err
		}
		tag.Commit = s.q.Number
		if tag.Time, err = s.timeOf(state, tag.Commit); err != nil {
			return err
		}
	}
	return s.simply(t, manifest.Edit{Tags: map[string]*manifest.Tag{name: &tag}})
}

func (s *step) dropTag(t *table) error {
	state, name := t.tip, s.q.Name
	if _, ok := state.Tags[name]; !ok {
		return fault.NotFoundf("table %q has no tag %q%s", state.Name, name, fault.Suggest(name, slices.Sorted(maps.Keys(state.Tags))))
	}
	return s.simply(t, manifest.Edit{Tags: map[string]*manifest.Tag{name: nil}})
}

func checkNoView(name string, c manifest.Consumer) error {
	if c.View != "" {
		return fault.Invalidf("consumer %q feeds view %q, and goes when that is dropped", name, c.View)
	}
	return nil
}

func (s *step) addConsumer(t *table) error {
	if c, ok := t.tip.Consumers[s.q.Name]; ok {
		s.r.Number = c.Position
		return nil
	}
	s.r.Number = s.q.Number
	return s.ack(t)
}

func (s *step) ack(t *table) error {
	name := s.q.Name
	c, exists := t.tip.Consumers[name]
	if err := checkNoView(name, c); err != nil {
		return err
	}
	if err := schema.CheckName("consumer", name); err != nil {
		return err
	}
	if exists && c.Position == s.q.Number {
		return nil
	}
	return s.moveConsumer(t, name, s.q.Number)
}

func (s *step) moveViewConsumer(view *manifest.Table, to int64) error {
	source, err := s.table(view.View.Source)
	if err != nil {
		return err
	}
	return s.moveConsumer(source, manifest.ViewConsumer(view.Name), to)
}

func (s *step) moveConsumer(t *table, name string, to int64) error {
	if err := t.tip.CheckInHistory(to); err != nil {
		return err
	}
	c := t.tip.Consumers[name]
	c.Position, c.Time = to, s.Now().UnixMicro()
	return s.simply(t, manifest.Edit{Consumers: map[string]*manifest.Consumer{name: &c}})
}

func (s *step) dropConsumer(t *table) error {
	state, name := t.tip, s.q.Name
	c, ok := state.Consumers[name]
	if !ok {
		return fault.NotFoundf("table %q has no consumer %q%s", state.Name, name, fault.Suggest(name, slices.Sorted(maps.Keys(state.Consumers))))
	}
	if err := checkNoView(name, c); err != nil {
		return err
	}
	return s.simply(t, manifest.Edit{Consumers: map[string]*manifest.Consumer{name: nil}})
}

func (s *step) publish(t *table) error {
	if s.q.Publication == nil {
		return fault.Invalidf("publishing needs a publication")
	}
	if slices.ContainsFunc(s.q.Publication.Files, func(f manifest.File) bool { return s.swept[f.ID] }) {
		return errSwept
	}
	return s.simply(t, manifest.Edit{Publication: s.q.Publication})
}
