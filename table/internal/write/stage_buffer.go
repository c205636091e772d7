package write

import (
	"cmp"
	"context"
	"slices"
)

// addToBuffer copies rows whose partitions are numbered by some other list of names.
func (s *Stage) addToBuffer(rows *changes, partitions []string) (err error) {
	if rows.rows == 0 {
		return nil
	}
	numbers := make([]int32, len(partitions))
	for i, name := range partitions {
		if numbers[i], err = s.all.partitions.number(name); err != nil {
			return err
		}
	}
	for row, number := range rows.partitionOf {
		rows.partitionOf[row] = numbers[number]
	}
	s.buffer.add(rows, nil)
	s.account()
	return nil
}

// flush writes the buffer to files.
func (s *Stage) flush(ctx context.Context) error {
	if s.buffer.rows == 0 {
		return nil
	}
	defer s.emptyBuffer()
	out, err := s.writeBuffer(ctx, 0)
	defer out.removeAll()
	if err != nil {
		return err
	}
	return s.adoptForReading(out)
}

// writeBuffer writes the buffer to files, or to an inline file if it fits in the given room. The caller must then empty the
// buffer. It may run beside the writeBuffer of another stage.
func (s *Stage) writeBuffer(ctx context.Context, inlineRoom int) (*output, error) {
	out := new(s.newOutput())
	out.inlineRoom, out.transaction = inlineRoom, s.all.options.ReadAt != nil
	if s.created || s.settings != nil { // the schema is then never rebased
		out.table = s.currentHead()
	}
	if err := out.write(ctx, &run{changes: &s.buffer, schema: s.all.schema, partitions: s.all.partitions.names, last: true}); err != nil {
		return out, err
	}
	return out, out.finish(ctx, s.all.schema)
}

// adopt takes over some finished files, whose blocks follow the stage's.
func (s *Stage) adopt(from *output) error {
	all := &s.all.runs.out
	for _, t := range from.targets {
		if t == nil {
			continue
		}
		number, err := s.all.partitions.number(t.name)
		if err != nil {
			return err
		}
		mine := all.target(s.all.partitions.names, int(number))
		mine.blocks, mine.bytes, mine.keys = append(mine.blocks, t.blocks...), max(mine.bytes, t.bytes), max(mine.keys, t.keys)
	}
	all.files, all.upserts, all.deletes = append(all.files, from.files...), all.upserts|from.upserts, all.deletes|from.deletes
	all.inline, all.inlined = from.inline, from.inlined
	from.keep()
	return nil
}

// adoptForReading is adopt for a transaction that is not yet committing, whose reads must see the files.
func (s *Stage) adoptForReading(from *output) error {
	s.filed, s.head = s.filed.Stage(from.changes(0).Parts), nil
	return s.adopt(from)
}

func (s *Stage) emptyBuffer() {
	s.dropPieces(0)
	s.buffer.free()
	s.account()
}

// account brings the transaction's share of memory up to date with the stage.
func (s *Stage) account() {
	held := s.buffer.footprint(s.all.schema)
	for _, p := range s.pieces {
		held += int(p.file.Size)
	}
	s.tx.held, s.held = s.tx.held+held-s.held, held
	s.tx.share.Hold(int64(s.tx.held))
}

// mostBuffered bounds the time that reading a buffer takes, and the size of a piece.
const mostBuffered = 32 << 20

// keepWithinBudget flushes the largest buffers if all together take too much.
func (tx *Tx) keepWithinBudget(ctx context.Context) error {
	if tx.held <= int(min(tx.eng.Writers.Total()/4, mostBuffered)) && !tx.share.Over() {
		return nil
	}
	enough := tx.held / 2
	for _, s := range slices.SortedFunc(slices.Values(tx.stages), func(a, b *Stage) int { return cmp.Compare(b.held, a.held) }) {
		if err := s.flush(ctx); err != nil || tx.held <= enough {
			return err
		}
	}
	return nil
}
