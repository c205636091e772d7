package write

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog"
)

// Table returns the stage of a table.
func (tx *Tx) Table(ctx context.Context, name string) (s *Stage, err error) {
	err = tx.call(ctx, func(ctx context.Context) error {
		s, err = tx.find(ctx, name)
		return err
	})
	return s, err
}

func (tx *Tx) find(ctx context.Context, name string) (*Stage, error) {
	if s, known := tx.byName[name]; s != nil {
		return s, nil
	} else if known {
		return nil, fault.NotFoundf("there is no table %q: this transaction has dropped or renamed it", name)
	}
	pin, err := tx.pin(ctx, name)
	if err != nil {
		return nil, err
	}
	if s := tx.byID[pin.Table.ID]; s != nil { // in a plain transaction, after another has renamed it
		pin.Release()
		return s, nil
	}
	return tx.add(name, pin), nil
}

func (tx *Tx) pin(ctx context.Context, name string) (*txnlog.Pin, error) {
	if tx.moment != nil {
		return tx.moment.Pin(ctx, name)
	}
	head, err := tx.eng.Log.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return tx.eng.Log.Pin(ctx, head.ID)
}

func (tx *Tx) add(name string, pin *txnlog.Pin) *Stage {
	s := newStage(tx, name, pin)
	tx.stages, tx.byID[pin.Table.ID], tx.byName[name] = append(tx.stages, s), s, s
	return s
}

// TablesLike returns the names of the tables, sorted. With a name, it may leave out those that differ from that in more
// than the case of ASCII letters.
func (tx *Tx) TablesLike(ctx context.Context, like string) (names []string, err error) {
	err = tx.call(ctx, func(ctx context.Context) error {
		list := tx.eng.Log.TablesLike
		if tx.moment != nil {
			list = tx.moment.TablesLike
		}
		entries, err := list(ctx, like)
		for _, e := range entries {
			if _, known := tx.byName[e.Name]; !known && tx.byID[e.ID] == nil {
				names = append(names, e.Name)
			}
		}
		for name, s := range tx.byName {
			if s != nil && (like == "" || strings.EqualFold(name, like)) {
				names = append(names, name)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

// checkFree refuses a name that no table can be given.
func (tx *Tx) checkFree(ctx context.Context, name string) error {
	if err := schema.CheckName("table", name); err != nil {
		return err
	}
	switch _, err := tx.find(ctx, name); {
	case err == nil:
		return fault.Errorf(fault.ErrExists, "table %q already exists", name)
	case errors.Is(err, fault.ErrNotFound):
		return nil
	default:
		return err
	}
}

// Create makes a table.
func (tx *Tx) Create(ctx context.Context, spec txnlog.Spec) (s *Stage, err error) {
	err = tx.change(ctx, func(ctx context.Context) error {
		if err := tx.checkFree(ctx, spec.Name); err != nil {
			return err
		}
		pin, err := tx.eng.Log.ReserveTable(ctx, spec)
		if err != nil {
			return err
		}
		s = tx.add(spec.Name, pin)
		s.created, s.features = true, manifest.FeaturesOf(spec.Schema)
		return nil
	})
	return s, err
}

// Drop removes a table, with all that the transaction has written to it.
func (tx *Tx) Drop(ctx context.Context, name string) error {
	return tx.change(ctx, func(ctx context.Context) error {
		s, err := tx.find(ctx, name)
		if err != nil {
			return err
		}
		if o := tx.options; o.Stream != nil && o.StreamTable.ID == s.ID() {
			return fault.Invalidf("table %q keeps the progress of stream %q, so that stream's transaction cannot drop it", name, o.Stream.Name)
		}
		err = s.pin.Table.CheckNoViews(func(view string) bool {
			return slices.ContainsFunc(tx.drops, func(dropped *Stage) bool { return dropped.pin.Table.Name == view })
		})
		if err != nil {
			return err
		}
		s.dropped, tx.byName[s.name] = true, nil
		s.emptyBuffer()
		if !s.created {
			tx.drops = append(tx.drops, s)
		}
		return nil
	})
}

// Rename gives a table another name.
func (tx *Tx) Rename(ctx context.Context, from, to string) error {
	return tx.change(ctx, func(ctx context.Context) error {
		s, err := tx.find(ctx, from)
		if err != nil {
			return err
		}
		if err := tx.checkFree(ctx, to); err != nil {
			return err
		}
		tx.byName[s.name], tx.byName[to] = nil, s
		s.name, s.head = to, nil
		return nil
	})
}
