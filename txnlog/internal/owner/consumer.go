package owner

import (
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// The operations on consumers.
var (
	// AddConsumer makes a consumer if there is none of that name, and returns its position.
	AddConsumer = tableStep(76, 0, (*step).addConsumer)
	// Ack moves a consumer, making it if there is none.
	Ack = tableEdit(77, 0, (*step).ack)
	// DropConsumer removes a consumer.
	DropConsumer = tableEdit(78, 0, (*step).dropConsumer)
)

func checkNoView(name string, c manifest.Consumer) error {
	if c.View != "" {
		return fault.Invalidf("consumer %q feeds view %q, and goes when that is dropped", name, c.View)
	}
	return nil
}

func (s *step) addConsumer(t *table, q NamedCommit, a *CommitNumber) error {
	if c, ok := t.tip.Consumers[q.Name]; ok {
		a.Commit = c.Position
		return nil
	}
	a.Commit = q.Commit
	return s.ack(t, q)
}

func (s *step) ack(t *table, q NamedCommit) error {
	name := q.Name
	c, exists := t.tip.Consumers[name]
	if err := checkNoView(name, c); err != nil {
		return err
	}
	if err := schema.CheckName("consumer", name); err != nil {
		return err
	}
	if exists && c.Position == q.Commit {
		return nil
	}
	return s.moveConsumer(t, name, q.Commit)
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
	return s.editOnly(t, manifest.Edit{Consumers: map[string]*manifest.Consumer{name: &c}})
}

func (s *step) dropConsumer(t *table, q Named) error {
	state, name := t.tip, q.Name
	c, ok := state.Consumers[name]
	if !ok {
		return fault.NotFoundf("table %q has no consumer %q%s", state.Name, name, fault.Suggest(name, slices.Sorted(maps.Keys(state.Consumers))))
	}
	if err := checkNoView(name, c); err != nil {
		return err
	}
	return s.editOnly(t, manifest.Edit{Consumers: map[string]*manifest.Consumer{name: nil}})
}
