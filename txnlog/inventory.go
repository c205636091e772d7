package txnlog

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

// Inventory is every table of a lake at one moment. Nothing of theirs is cleaned until it is released.
type Inventory struct {
	Tables    []*manifest.Table // by name
	pastNames []record.Pair
	log       *Log
	pinned    map[manifest.TableID]bool
	releases  []func()
}

// Inventory takes one. Writers go on meanwhile.
func (l *Log) Inventory(ctx context.Context) (*Inventory, error) {
	if l.replica != nil {
		return inNewest(l.replica, func(l *Log) (*Inventory, error) { return l.Inventory(ctx) })
	}
	v := &Inventory{log: l, pinned: map[manifest.TableID]bool{}}
	// A state counts only if its table was pinned before it was read.
	for pinned := -1; pinned < len(v.pinned); {
		pinned = len(v.pinned)
		if err := v.pinMore(ctx); err != nil {
			v.Release()
			return nil, err
		}
	}
	slices.SortFunc(v.Tables, func(a, b *manifest.Table) int { return cmp.Compare(a.Name, b.Name) })
	return v, nil
}

func (v *Inventory) pinMore(ctx context.Context) error {
	r, err := call(ctx, v.log, owner.Heads, 0, owner.None{})
	if err != nil {
		return err
	}
	v.Tables, v.pastNames = r.Tables, r.PastNames
	var more []manifest.TableID
	for _, t := range v.Tables {
		if !v.pinned[t.ID] {
			v.pinned[t.ID], more = true, append(more, t.ID)
		}
	}
	release, err := v.log.session.PinTables(more)
	if err == nil {
		v.releases = append(v.releases, release)
	}
	return err
}

// Release lets cleaning go on. It is safe to repeat.
func (v *Inventory) Release() {
	for _, release := range v.releases {
		release()
	}
	v.releases = nil
}

// Retired returns the blocks that have left one of the tables and are not yet cleaned. Of those that serve no
// commit, whose Until is 0, only the files are known.
func (v *Inventory) Retired(ctx context.Context, t *manifest.Table) ([]manifest.Retired, error) {
	return v.export(ctx, t, func(...record.Pair) error { return nil })
}

// export is Retired, and also calls each with the records of the table's history, some at a time.
func (v *Inventory) export(ctx context.Context, t *manifest.Table, each func(...record.Pair) error) (retired record.Retirement, _ error) {
	for after := []byte(nil); ; {
		r, err := call(ctx, v.log, owner.Export, t.ID, owner.ExportRequest{Version: t.Version, Commit: t.Commit, After: after})
		if err != nil || len(r.Records) == 0 {
			return retired, err
		}
		for _, exported := range r.Records {
			after = exported.Key
			if record.Key(after).Kind() == record.RetiredKind {
				blocks, err := manifest.Decode[record.Retirement](exported.Value)
				if err != nil {
					return nil, err
				}
				retired = append(retired, *blocks...)
			}
		}
		if err := each(r.Records...); err != nil {
			return nil, err
		}
	}
}
