package write

import (
	"cmp"
	"context"
	"maps"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog"
)

// Stage is what a transaction has of one table: the commit that it reads, and the one that it is making.
//
// Its changes are, in order, the blocks in files and then the rows in the buffer. A small write only adds to the buffer, so
// any number of them become one run. A large one writes files of its own, which the stage adopts.
type Stage struct {
	tx  *Tx
	pin *txnlog.Pin

	firstName, name  string
	created, dropped bool
	read             bool

	// all stands for the whole commit. It has the schema, the partitions, the count of rows and the blocks, and writes nothing itself.
	all      Writer
	written  bool               // a writer or an alteration has been staged
	settings *schema.Settings   // nil unless the commit needs the definition to be as it was, as an alteration does
	features []manifest.Feature // of every schema that it has had, since files keep dropped columns
	obsolete []manifest.File    // files of overwritten rows, which a snapshot may still read

	overwrite *manifest.Overwrite
	cleared   map[string]bool // the filters that make up that of overwrite

	deletions deletions
	rejected  int64 // the records that its loaders have set aside

	buffer changes
	held   int // the memory of the buffer and its pieces

	filed  manifest.Snapshot // with all changes but those in the buffer
	pieces []*piece
	head   *manifest.Table // nil if it has changed since it was last asked for
}

func newStage(tx *Tx, name string, pin *txnlog.Pin) *Stage {
	s := &Stage{tx: tx, pin: pin, firstName: name, name: name, filed: pin.Snapshot}
	all := &s.all
	all.eng, all.table, all.base, all.schema, all.partitions.table = tx.eng, pin.Table, pin.Schema(), pin.Schema(), pin.Table
	all.runs.out, s.deletions.out = s.newOutput(), s.newOutput()
	return s
}

// ID returns the table's id.
func (s *Stage) ID() manifest.TableID { return s.pin.Table.ID }

// Tx returns the stage's transaction.
func (s *Stage) Tx() *Tx { return s.tx }

func (s *Stage) newOutput() output {
	return output{
		eng: s.tx.eng, table: s.pin.Table, reservation: s.tx.reservation, sizes: sizesFor(s.tx.eng.Writers.Total(), s.all.schema),
		overwrite: s.clearsAll(),
	}
}

// locked runs work that needs the table to exist in an open transaction.
func (s *Stage) locked(work func() error) error {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	if err := s.tx.check(); err != nil {
		return err
	}
	if s.dropped {
		return fault.NotFoundf("table %q was dropped by this transaction", s.name)
	}
	return work()
}

// Spoil makes sure that the transaction commits nothing, if err is not nil, and returns err. A nil stage has no transaction.
func (s *Stage) Spoil(err error) error {
	if s != nil && err != nil {
		s.tx.mu.Lock()
		defer s.tx.mu.Unlock()
		s.tx.spoiled = cmp.Or(s.tx.spoiled, err)
	}
	return err
}

// Alter changes the table's schema, its settings or both, as txnlog.Log.Alter does.
func (s *Stage) Alter(ctx context.Context, change func(*manifest.Table) (*schema.Schema, *schema.Settings, error)) (commit int64, _ error) {
	return s.pin.Commit, s.Spoil(s.locked(func() error {
		next, settings, err := change(s.currentHead())
		if err != nil {
			return err
		}
		if next != nil {
			if err := s.flush(ctx); err != nil { // the buffer's rows fit only the schema so far
				return err
			}
			if err := s.setSchema(ctx, next); err != nil {
				return err
			}
		}
		s.settings, s.written, s.head = settings, true, nil
		return nil
	}))
}

// setSchema gives a schema a Since that no other has, since caches know a schema by that.
func (s *Stage) setSchema(ctx context.Context, next *schema.Schema) error {
	if next.Converts(s.all.schema) {
		if err := s.convert(ctx, next); err != nil {
			return err
		}
	}
	s.all.schema = new(*next)
	s.all.schema.Since = s.unique()
	s.features = append(s.features, manifest.FeaturesOf(next)...)
	return nil
}

// unique returns a number that no commit or version has, and that this lake's caches have not seen.
func (s *Stage) unique() int64 { return -int64(s.tx.reservation.NewFile().N) }

// enter readies a new writer of the stage, which keeps the transaction's files and pins until it ends.
func (s *Stage) enter(w *Writer) error {
	return s.locked(func() error {
		o, stream := &w.options, s.tx.options
		ofStream := stream.Stream != nil && stream.StreamTable.ID == s.ID()
		switch {
		case o.Stream != nil && (!ofStream || *o.Stream != *stream.Stream):
			return fault.Invalidf("stream %q is not this transaction's; name it when the transaction begins", o.Stream.Name)
		case o.ReadAt != nil && (*o.ReadAt < 0 || *o.ReadAt > s.pin.Commit):
			return fault.NotFoundf("table %q has no commit %d in this transaction, which reads commit %d", s.name, *o.ReadAt, s.pin.Commit)
		case ofStream && len(o.Groups) == 0:
			o.Groups = stream.StreamGroups
		}
		s.tx.users++
		w.table, w.hashed = s.currentHead(), stream.Stream != nil
		w.release = func() {
			s.tx.mu.Lock()
			defer s.tx.mu.Unlock()
			s.tx.leave()
		}
		return nil
	})
}

// take stages all that a writer was given.
func (s *Stage) take(ctx context.Context, w *Writer) error {
	rows, buffered := w.runs.filling, false
	err := s.locked(func() error {
		spilled := w.runs.spilled != nil || w.runs.out.rows > 0
		if buffered = !spilled && w.base == s.all.schema && rows.footprint(w.schema) <= w.runs.out.sizes.large; !buffered {
			return nil
		}
		if err := s.note(ctx, w); err != nil {
			return err
		}
		if err := s.addToBuffer(rows, w.partitions.names); err != nil {
			return err
		}
		return s.tx.keepWithinBudget(ctx)
	})
	if buffered || err != nil {
		return err
	}
	if err := w.runs.finish(ctx, w.schema, w.partitions.names); err != nil {
		return err
	}
	return s.locked(func() error {
		if w.schema != w.base && w.base != s.all.schema || s.all.schema.Converts(w.base) {
			if err := w.rebase(ctx, s.currentHead()); err != nil {
				return err
			}
		}
		if err := s.note(ctx, w); err != nil {
			return err
		}
		if err := s.flush(ctx); err != nil {
			return err
		}
		return s.adoptForReading(&w.runs.out)
	})
}

// note stages what a writer does beside adding rows.
func (s *Stage) note(ctx context.Context, w *Writer) error {
	all, o := &s.all, w.options
	if o.ReadAt != nil {
		s.tx.read = true
		if all.options.ReadAt == nil || *o.ReadAt < *all.options.ReadAt {
			all.options.ReadAt = o.ReadAt
		}
	}
	if o.Overwrite || w.truncated {
		if err := s.clear(w.partitions.within); err != nil {
			return err
		}
		if o.Overwrite && !s.tx.options.Plain {
			s.overwrite.Began = s.pin.Commit
		}
		if w.bound != 0 { // it is bound to all groups, and must not clear one that is added meanwhile
			s.settings = cmp.Or(s.settings, &s.pin.Table.Settings)
		}
	}
	if w.schema != w.base {
		if err := s.setSchema(ctx, w.schema); err != nil {
			return err
		}
	}
	if w.captures != nil && all.captures == nil {
		all.captures = map[string][]byte{}
	}
	maps.Copy(all.captures, w.captures)
	for kind, d := range w.digests {
		all.digests[kind] = addDigests(all.digests[kind], d)
	}
	all.rows, s.rejected = all.rows+w.rows, s.rejected+w.rejects.count()
	s.tx.position, s.tx.evolves = cmp.Or(w.position, s.tx.position), s.tx.evolves || o.Evolve
	s.written, s.head = true, nil
	return nil
}

// release removes the files that were not committed, and unpins the table.
func (s *Stage) release() {
	out := &s.all.runs.out
	out.files = append(out.files, s.obsolete...)
	out.removeAll()
	s.deletions.out.removeAll()
	s.all.converter.close()
	s.pin.Release()
}
