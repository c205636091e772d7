package txnlog

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// Inventory is every table of a lake at one moment. Nothing of theirs is cleaned until it is released.
type Inventory struct {
	Tables []*manifest.Table // by name
	log    *Log
	holds  map[manifest.TableID]session.Hold
}

// Inventory takes one. Writers go on meanwhile.
func (l *Log) Inventory(ctx context.Context) (*Inventory, error) {
	v := &Inventory{log: l, holds: map[manifest.TableID]session.Hold{}}
	// A state counts only if its table was held before it was read.
	for held := -1; held < len(v.holds); {
		held = len(v.holds)
		if err := v.holdMore(ctx); err != nil {
			v.Release()
			return nil, err
		}
	}
	slices.SortFunc(v.Tables, func(a, b *manifest.Table) int { return cmp.Compare(a.Name, b.Name) })
	return v, nil
}

func (v *Inventory) holdMore(ctx context.Context) error {
	r, err := v.log.call(ctx, &wire.Request{Op: wire.Heads})
	if err != nil {
		return err
	}
	v.Tables = r.States
	for _, t := range v.Tables {
		if _, held := v.holds[t.ID]; !held {
			h, err := v.log.session.Hold(session.Pin{Table: t.ID})
			if err != nil {
				return err
			}
			v.holds[t.ID] = h
		}
	}
	return nil
}

// Release lets cleaning go on. It is safe to repeat.
func (v *Inventory) Release() {
	for _, h := range v.holds {
		h.Release()
	}
	clear(v.holds)
}

// Retired returns the blocks that have left one of the tables and are not yet cleaned. Of those that serve no
// commit, whose Until is 0, only the files are known.
func (v *Inventory) Retired(ctx context.Context, t *manifest.Table) ([]manifest.Retired, error) {
	return v.export(ctx, t, func(...wire.Record) error { return nil })
}

// export is Retired, and also visits the records of the table's history, some at a time.
func (v *Inventory) export(ctx context.Context, t *manifest.Table, visit func(...wire.Record) error) (retired record.Retirement, _ error) {
	for after := []byte(nil); ; {
		r, err := v.log.call(ctx, &wire.Request{Op: wire.Export, Table: t.ID, Version: t.Version, Number: t.Commit, Key: after})
		if err != nil || len(r.Records) == 0 {
			return retired, err
		}
		for _, exported := range r.Records {
			if after = exported.Key; record.Key(after).Kind() == record.RetiredKind {
				blocks, err := manifest.Decode[record.Retirement](exported.Value)
				if err != nil {
					return nil, err
				}
				retired = append(retired, *blocks...)
			}
		}
		if err := visit(r.Records...); err != nil {
			return nil, err
		}
	}
}
