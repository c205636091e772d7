package mirror

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/source/internal/retry"
	"github.com/tarnlake/tarn/table"
)

// mirror is what outlasts a connection.
type mirror struct {
	lake    *table.Lake
	db      Database
	options source.Options
	stream  *table.Stream // nil until the source has been verified, so that a mistyped command fences no one
	started bool          // the options have been applied, and a log opened

	shippedBefore Position // one that a remote had when the mirror began
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,32}$`)

func newMirror(lake *table.Lake, db Database, o source.Options) (*mirror, error) {
	o.Name = cmp.Or(o.Name, "default")
	if !validName.MatchString(o.Name) {
		return nil, failure.Invalidf("%q cannot name a mirror; use up to 32 letters, digits, _ and -", o.Name)
	}
	return &mirror{lake: lake, db: db, options: o}, nil
}

func (m *mirror) notify(format string, args ...any) {
	if m.options.Notify != nil {
		m.options.Notify(fmt.Sprintf(format, args...))
	}
}

func (m *mirror) newID() string {
	return strings.ToLower(strings.ReplaceAll(m.options.Name, "-", "_") + "_" + rand.Text()[:8])
}

// Run mirrors a database until ctx ends, or with Options.Once until it has caught up.
func Run(ctx context.Context, lake *table.Lake, db Database, o source.Options) error {
	m, err := newMirror(lake, db, o)
	if err != nil {
		return err
	}
	stored, err := catalog.Load(ctx, lake, m.options.Name)
	if err != nil {
		return err
	}
	if err := m.considerRemotes(ctx, stored.Progress); err != nil {
		return err
	}
	// A server that cannot be reached at first is more likely mistyped than down, unless the mirror has met it before.
	known := !o.Once && stored.Settings.ID != "" && stored.Settings.Address == db.Address()
	err = m.retry(ctx, known)
	if ctx.Err() != nil {
		if err = nil; o.Once {
			err = ctx.Err()
		}
	}
	if stopErr := m.report(context.WithoutCancel(ctx), err, true); err == nil || errors.Is(stopErr, table.ErrFenced) {
		err = stopErr
	}
	if errors.Is(err, table.ErrFenced) && !errors.Is(err, errRemoteFenced) {
		return failure.Errorf(table.ErrFenced, "another process has taken over or dropped the mirror %q, so this one is fenced", m.options.Name)
	}
	return err
}

// retry runs sessions until one ends with something that will not pass.
func (m *mirror) retry(ctx context.Context, known bool) error {
	outage := retry.Outage{Notify: m.options.Notify}
	if m.options.Once {
		outage.Patience = retry.PatienceOfOnce
	}
	for {
		s := &session{mirror: m}
		err := s.run(ctx)
		if s.moved {
			outage.End()
		}
		switch {
		case ctx.Err() != nil || err == nil:
			return err
		case errors.Is(err, errStartOver):
			continue
		case !m.db.Passing(err) && !errors.Is(err, table.ErrConflict) && !errors.Is(err, errTableDropped),
			!known && m.stream == nil:
			return err
		}
		if err := m.report(ctx, err, false); err != nil {
			return err
		}
		if err := outage.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// report stores why the mirror is not following the log. That also finds out whether it has been fenced.
func (m *mirror) report(ctx context.Context, cause error, stopped bool) error {
	if m.stream == nil {
		return nil
	}
	stored, err := catalog.Load(ctx, m.lake, m.options.Name)
	if err != nil {
		return err
	}
	p := stored.Progress
	p.Health, p.CopyDone = catalog.HealthAfter(cause, stopped), 0
	return m.storeProgress(ctx, p)
}

func (m *mirror) storeProgress(ctx context.Context, p catalog.Progress) error {
	return m.store(ctx, p, func(*table.Tx) error { return nil })
}

func (m *mirror) begin(ctx context.Context) (*table.Tx, error) {
	return m.lake.Begin(ctx, table.TxOptions{Plain: true, Stream: m.stream})
}

// store commits a change to the catalog by itself.
func (m *mirror) store(ctx context.Context, p catalog.Progress, change func(*table.Tx) error) error {
	tx, err := m.begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := change(tx); err != nil {
		return err
	}
	return catalog.Commit(ctx, tx, p)
}

// connectTo connects for a mirror that must exist, to the server that it was made for.
func (m *mirror) connectTo(ctx context.Context) (*catalog.Mirror, Source, error) {
	stored, err := catalog.Load(ctx, m.lake, m.options.Name)
	if err != nil {
		return nil, nil, err
	}
	if stored.Settings.ID == "" {
		return nil, nil, failure.Errorf(table.ErrNotFound, "this lake has no mirror named %q", m.options.Name)
	}
	src, err := m.db.Connect(ctx, stored.Settings.ID)
	return stored, src, err
}

// Drop stops a mirror, and removes what it made at the source. The lake keeps its tables, and a new mirror of the same name
// may take them up again.
func Drop(ctx context.Context, lake *table.Lake, db Database, name string) error {
	m, err := newMirror(lake, db, source.Options{Name: name})
	if err != nil {
		return err
	}
	stored, src, err := m.connectTo(ctx)
	if err != nil {
		return err
	}
	defer src.Close()
	if s := stored.Settings; src.Server() != s.Server && db.Address() != s.Address {
		return failure.Invalidf("the mirror %q is of %s, and %s is another database", stored.Name, s.Address, db.Address())
	}
	if m.stream, err = catalog.OpenStream(ctx, lake, stored.Name); err != nil {
		return err
	}
	if err := src.Drop(ctx); err != nil {
		return err
	}
	if stored, err = catalog.Load(ctx, lake, stored.Name); err != nil { // it may have gone on until it was fenced
		return err
	}
	return m.store(ctx, catalog.Progress{Health: catalog.Health{Stopped: true}}, func(tx *table.Tx) error {
		for _, e := range stored.Entries {
			e.State = catalog.Left
			if err := catalog.Put(ctx, tx, stored.Name, e); err != nil {
				return err
			}
		}
		return catalog.PutSettings(ctx, tx, stored.Name, catalog.Settings{})
	})
}
