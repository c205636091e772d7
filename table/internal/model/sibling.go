package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/table"
)

// The driver's table has a sibling, which only transactions create, write and replace. Both get new names, by whose first
// letter they are found again after a fault.
const tablePrefix, siblingPrefix = "t", "u"

func (d *Driver) newName(prefix string) string {
	d.named++
	return fmt.Sprint(prefix, d.named)
}

// find returns the table whose name has a prefix, or nil.
func (d *Driver) find(ctx context.Context, prefix string) (*table.Table, error) {
	names, err := d.Lake().Tables(ctx)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	switch {
	case err != nil:
		return nil, err
	case len(names) > 1, len(names) == 0 && prefix == tablePrefix:
		return nil, wrongf("the tables that start with %q are %v", prefix, names)
	case len(names) == 0:
		return nil, nil
	}
	return d.Lake().Table(ctx, names[0])
}

func (d *Driver) rename(ctx context.Context) error {
	next := d.model.clone()
	next.name = d.newName(tablePrefix)
	d.logf("rename to %s", next.name)
	return d.attempt(next, outcome{}, func() error { return d.Lake().Rename(ctx, d.model.name, next.name) })
}

// catalogSummary shows the names of the two tables, and the sibling's commit.
func (d *Driver) catalogSummary(ctx context.Context) (string, error) {
	t, err := d.find(ctx, tablePrefix)
	if err != nil {
		return "", err
	}
	sibling, err := d.find(ctx, siblingPrefix)
	if err != nil || sibling == nil {
		return t.Name(), err
	}
	description, err := sibling.Describe(ctx)
	return fmt.Sprint(t.Name(), " beside ", sibling.Name(), "@", description.Commit), err
}

func (h *history) catalogSummary() string {
	if h.sibling == nil {
		return h.name
	}
	return fmt.Sprint(h.name, " beside ", h.sibling.name, "@", h.sibling.newest())
}

// checkSibling compares the sibling's rows with the model, through a snapshot of the lake.
func (d *Driver) checkSibling(ctx context.Context) error {
	h := d.model.sibling
	if h == nil {
		return nil
	}
	lake, err := d.Lake().Snapshot(ctx, table.At{})
	if err != nil {
		return err
	}
	defer lake.Close()
	s, err := lake.Table(ctx, h.name)
	if err != nil {
		return err
	}
	defer s.Close()
	return h.head().everything().check(s.Scan(ctx, table.Query{}))
}
