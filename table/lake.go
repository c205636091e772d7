package table

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/txnlog"
)

// Options say how to open a lake.
type Options struct {
	// Memory is the budget in bytes for buffers and caches; the default is 1 GiB. Go's collector needs room
	// above it, so a program that must stay within twice the budget also sets its own memory limit.
	Memory int64
	// Logger is told what maintenance does and what fails in the background. The default is silence.
	Logger *slog.Logger
	// ReadOnly refuses every change with ErrInvalid. It implies NoMaintenance and MustExist.
	ReadOnly bool
	// NoMaintenance leaves compaction and cleaning to another process, or to calls of Maintain.
	NoMaintenance bool
	// MustExist makes a missing lake ErrNotFound instead of creating it.
	MustExist bool
}

// Lake is an open folder of tables. Any number of processes may have the same lake open.
type Lake handle.Lake

func (l *Lake) eng() *engine.Engine { return (*handle.Lake)(l).Engine() }

// Open opens the lake in dir, making it if there is none, and maintains it in the background until Close. A URL is
// ErrInvalid.
func Open(dir string, o Options) (*Lake, error) {
	lake, err := handle.Open(dir, engine.Options{
		Memory: o.Memory, Logger: o.Logger, ReadOnly: o.ReadOnly, NoMaintenance: o.NoMaintenance, MustExist: o.MustExist,
	})
	return (*Lake)(lake), err
}

// Close cancels the calls in progress and waits for them. They, and all later calls, give ErrClosed. What was
// committed is durable with or without Close. It is safe to repeat.
func (l *Lake) Close() error { return l.eng().Close() }

// ReadOnly reports whether the lake refuses every change.
func (l *Lake) ReadOnly() bool { return l.eng().ReadOnly }

// Create makes a table, as its commit 0. A name that is taken is ErrExists.
func (l *Lake) Create(ctx context.Context, name string, spec Spec) (*Table, error) {
	checked, err := spec.checkAs(name)
	if err != nil {
		return nil, err
	}
	var t *Table
	err = l.eng().Change(ctx, func(ctx context.Context) (err error) {
		t, err = l.tableOf(l.eng().Log.Create(ctx, checked))
		return err
	})
	return t, err
}

func (s Spec) checkAs(name string) (txnlog.Spec, error) {
	checked, err := s.check()
	checked.Name = name
	return checked, cmp.Or(schema.CheckName("table", name), err)
}

// Table returns the table of that name, or ErrNotFound.
func (l *Lake) Table(ctx context.Context, name string) (*Table, error) {
	return engine.Call(ctx, l.eng(), func(ctx context.Context) (*Table, error) {
		return l.tableOf(l.eng().Log.Table(ctx, name))
	})
}

func (l *Lake) tableOf(head *manifest.Table, err error) (*Table, error) {
	if err != nil {
		return nil, err
	}
	return (*Table)((*handle.Lake)(l).Table(head)), nil
}

// Tables returns the names of the lake's tables, sorted.
func (l *Lake) Tables(ctx context.Context) ([]string, error) {
	entries, err := engine.Call(ctx, l.eng(), l.eng().Log.Tables)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, err
}

// Drop removes a table with its history, streams, consumers and tags. Reads that have begun can finish.
func (l *Lake) Drop(ctx context.Context, name string) error {
	return l.eng().Change(ctx, func(ctx context.Context) error {
		head, err := l.eng().Log.Table(ctx, name)
		if err != nil {
			return err
		}
		return l.eng().Log.Drop(ctx, head.ID)
	})
}

// Rename gives a table or a view another name. It keeps its history, tombstones, streams, consumers, tags and views, and takes
// no commit. Handles and writers follow it. A name that is taken is ErrExists.
func (l *Lake) Rename(ctx context.Context, from, to string) error {
	_, err := l.Transact(ctx, func(tx *Tx) error { return tx.Rename(ctx, from, to) })
	return err
}
