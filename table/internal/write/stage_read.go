package write

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// piece is some consecutive rows of a stage's buffer, as a file in memory that reads can open. Each piece has less than half
// the rows of the one before it. So there are few, and a row is encoded only a logarithmic number of times.
type piece struct {
	from, to int
	file     manifest.File
	snapshot manifest.Snapshot // with all changes up to its last
	users    int               // the stage while it lists the piece, and snapshots
}

// Head returns the table's definition as the transaction has it. Only a Snapshot has its rows.
func (s *Stage) Head() (head *manifest.Table, err error) {
	err = s.locked(func() error {
		head = s.currentHead()
		return nil
	})
	return head, err
}

func (s *Stage) currentHead() *manifest.Table {
	if s.head != nil {
		return s.head
	}
	stored := s.pin.Table
	if !s.written && s.name == stored.Name && s.pin.Commit == stored.Commit {
		return stored
	}
	head := *stored
	head.Name, head.Commit, head.Version = s.name, s.pin.Commit, s.unique()
	head.Schemas = slices.Clip(stored.Schemas[:slices.Index(stored.Schemas, s.all.base)+1])
	if s.all.schema != s.all.base {
		head.Schemas = append(head.Schemas, s.all.schema)
	}
	if s.settings != nil {
		head.Settings = *s.settings
	}
	if s.clearsAll() {
		head.Blocks, head.Captures = 0, nil
	}
	if s.all.rows > 0 {
		head.Blocks++
	}
	if s.all.captures != nil {
		captures := maps.Collect(maps.All(head.Captures))
		maps.Copy(captures, s.all.captures)
		head.Captures = captures
	}
	s.head = &head
	return s.head
}

// Snapshot returns the table's rows as the transaction has them now. They stay readable until release is called, once.
func (s *Stage) Snapshot(ctx context.Context) (_ manifest.Snapshot, release func(), _ error) {
	return s.snapshot(ctx, true)
}

// snapshot is Snapshot for a caller that may not go on to read rows.
func (s *Stage) snapshot(ctx context.Context, reads bool) (at manifest.Snapshot, release func(), err error) {
	err = s.locked(func() error {
		if err := s.encodeBuffer(ctx); err != nil {
			return err
		}
		if reads && !s.tx.options.Plain {
			s.read, s.tx.read = true, true
		}
		at = s.newestSnapshot()
		if s.written {
			at.Table = s.tableForReading()
		}
		pieces := slices.Clone(s.pieces)
		for _, p := range pieces {
			p.users++
		}
		s.tx.users++
		release = func() {
			s.tx.mu.Lock()
			defer s.tx.mu.Unlock()
			s.leavePieces(pieces)
			s.tx.leave()
		}
		return nil
	})
	return at, release, err
}

// tableForReading returns the head as a snapshot needs it, which also has to know of the commits after its own: their
// changes may share a block with earlier ones, and their keys may be wider.
func (s *Stage) tableForReading() *manifest.Table {
	t, stored := *s.currentHead(), s.pin.Table
	t.Commit = stored.Commit
	keyTypes := func(of *schema.Schema) []schema.Type { return of.Types(of.Key) }
	if newest := stored.Schema(); newest != s.all.base && slices.Equal(keyTypes(s.all.schema), keyTypes(s.all.base)) {
		t.Schemas = append(slices.Clip(t.Schemas), newest)
	}
	return &t
}

func (s *Stage) newestSnapshot() manifest.Snapshot {
	if len(s.pieces) == 0 {
		return s.filed
	}
	return s.pieces[len(s.pieces)-1].snapshot
}

// encodeBuffer makes the pieces cover the buffer.
func (s *Stage) encodeBuffer(ctx context.Context) error {
	p, kept := &piece{to: s.buffer.rows, users: 1}, len(s.pieces)
	if kept > 0 {
		p.from = s.pieces[kept-1].to
	}
	if p.from == p.to {
		return nil
	}
	for ; kept > 0 && s.pieces[kept-1].to-s.pieces[kept-1].from <= 2*(p.to-p.from); kept-- {
		p.from = s.pieces[kept-1].from
	}
	var rows changes
	defer rows.free()
	rows.add(&s.buffer, column.AppendCount(nil, p.from, p.to-p.from))
	out := s.newOutput()
	out.table, out.inlineRoom, out.sizes.large = s.currentHead(), math.MaxInt, math.MaxInt
	if err := out.write(ctx, &run{changes: &rows, schema: s.all.schema, partitions: s.all.partitions.names, last: true}); err != nil {
		return err
	}
	for b := range out.blocks {
		p.file = b.File
	}
	s.tx.eng.Staged.Store(p.file.ID, out.inline)
	s.dropPieces(kept)
	p.snapshot = s.newestSnapshot().Stage(out.changes(0).Parts)
	s.pieces = append(s.pieces, p)
	s.account()
	return nil
}

// dropPieces keeps only the first n pieces.
func (s *Stage) dropPieces(n int) {
	s.leavePieces(s.pieces[n:])
	s.pieces = slices.Delete(s.pieces, n, len(s.pieces))
}

func (s *Stage) leavePieces(pieces []*piece) {
	for _, p := range pieces {
		p.users--
		if p.users == 0 {
			s.tx.eng.Staged.Delete(p.file.ID)
			s.tx.eng.Store.Forget(s.ID(), p.file)
		}
	}
}
