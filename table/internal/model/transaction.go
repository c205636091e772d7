package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tarnlake/tarn/table"
)

// transaction is one of the lake, over the driver's table and its sibling.
type transaction struct {
	*table.Tx
	plain   bool
	read    bool   // it has read rows, so all its writes are checked
	lingers bool   // other operations run before it ends
	stream  string // whose state it stores, if any
	// The first part is the driver's table, and the second its sibling if there is one.
	parts []*part
}

// part is what a transaction has of one table.
type part struct {
	name    string
	table   *table.Table // nil until it is first used
	from    *history     // as it was when the transaction began, or created the table
	made    bool         // the transaction created the table
	seen    version      // with the transaction's writes, of which it lists those that no overwrite has cleared
	wrote   []change     // also those that were cleared
	delete  bool         // it has deleted by key, which is checked even in a plain transaction
	removes bool         // it has deleted some row of a table without a key
	// pinned says that the table's definition must stay as it is until the commit.
	pinned bool
}

func newPart(h *history) *part {
	return &part{name: h.name, from: h, seen: version{layout: h.head().layout, content: h.head().content}}
}

func (p *part) open(ctx context.Context, tx *transaction) (err error) {
	if p.table == nil {
		p.table, err = tx.Table(ctx, p.name)
	}
	return err
}

func (p *part) stage(changes []change, overwrite *condition) {
	seen := &p.seen
	if overwrite != nil {
		seen.content = seen.without(*overwrite)
		seen.changes = slices.DeleteFunc(seen.changes, func(c change) bool { return overwrite.keeps(c.carried) })
		seen.removed = slices.DeleteFunc(seen.removed, overwrite.keeps)
		if before := seen.overwrite; before == nil || overwrite.eval == nil {
			seen.overwrite = overwrite
		} else if before.eval != nil {
			seen.overwrite = new(before.or(*overwrite))
		}
	}
	seen.content, seen.changes, p.wrote = seen.with(changes).withDefaults(seen.layout), append(seen.changes, changes...), append(p.wrote, changes...)
}

func (d *Driver) newTransaction(ctx context.Context, stream string) (_ *transaction, err error) {
	tx := &transaction{plain: d.oneIn(3), stream: stream, parts: []*part{newPart(d.model)}}
	if d.model.sibling != nil {
		tx.parts = append(tx.parts, newPart(d.model.sibling))
	}
	d.logf("transaction %p: plain %v, stream %q", tx, tx.plain, stream)
	if tx.Tx, err = d.Lake().Begin(ctx, table.TxOptions{Plain: tx.plain, Stream: d.streams[stream]}); err != nil {
		return nil, err
	}
	d.transactions = append(d.transactions, tx)
	for i := 0; tx.plain && err == nil && i < len(tx.parts); i++ { // it has no moment to find them at later
		err = tx.parts[i].open(ctx, tx)
	}
	return tx, err
}

func (d *Driver) closeTransaction(tx *transaction) error {
	d.transactions = slices.DeleteFunc(d.transactions, func(other *transaction) bool { return other == tx })
	return tx.Close()
}

// transact runs a transaction beside no other operation. Only such a one changes definitions, names or a stream.
func (d *Driver) transact(ctx context.Context) error {
	stream := d.randomStream()
	if d.streams[stream] == nil || d.oneIn(2) {
		stream = ""
	}
	tx, err := d.newTransaction(ctx, stream)
	if err == nil && (len(tx.parts) == 1 || d.oneIn(8)) {
		err = d.replaceSibling(ctx, tx)
	}
	for n := pick(&d.generator, 1, 3, 6, 12); err == nil && n > 0; n-- {
		err = d.inSomePart(ctx, tx, d.stageWrite, d.stageWrite, d.stageWrite, d.stageDelete, d.readPart, d.readPart, d.stageAlter, d.stageRename)
	}
	if err != nil {
		return err
	}
	return d.endTransaction(ctx, tx)
}

// beginTransaction leaves a transaction open while other operations run.
func (d *Driver) beginTransaction(ctx context.Context) error {
	tx, err := d.newTransaction(ctx, "")
	if err != nil {
		return err
	}
	tx.lingers = true
	if d.oneIn(2) {
		return nil
	}
	return d.continueTransaction(ctx)
}

func (d *Driver) continueTransaction(ctx context.Context) (err error) {
	if len(d.transactions) == 0 {
		return nil
	}
	tx := pick(&d.generator, d.transactions...)
	for n := 1 + d.IntN(4); err == nil && n > 0; n-- {
		err = d.inSomePart(ctx, tx, d.stageWrite, d.stageWrite, d.stageWrite, d.stageDelete, d.readPart, d.readPart)
	}
	if err != nil || d.oneIn(2) {
		return err
	}
	return d.endTransaction(ctx, tx)
}

func (d *Driver) inSomePart(ctx context.Context, tx *transaction, steps ...func(context.Context, *transaction, *part) error) error {
	p := pick(&d.generator, tx.parts...)
	d.logf("transaction %p, in %s:", tx, p.name)
	if err := p.open(ctx, tx); err != nil {
		return err
	}
	return pick(&d.generator, steps...)(ctx, tx, p)
}

func (d *Driver) replaceSibling(ctx context.Context, tx *transaction) (err error) {
	if len(tx.parts) > 1 {
		d.logf("  drop %s", tx.parts[1].name)
		if err := tx.Drop(ctx, tx.parts[1].name); err != nil {
			return err
		}
	}
	l := d.randomLayout()
	p := newPart(&history{name: d.newName(siblingPrefix), versions: []version{{layout: l}}})
	d.logf("  create %s: %v", p.name, l)
	p.made, tx.parts = true, append(tx.parts[:1], p)
	p.table, err = tx.Create(ctx, p.name, d.randomSpec(l, d.options.Partitioning))
	return err
}

func (d *Driver) stageRename(ctx context.Context, tx *transaction, p *part) error {
	from := p.name
	p.name = d.newName(from[:1])
	d.logf("  rename to %s", p.name)
	return tx.Rename(ctx, from, p.name)
}

func (d *Driver) stageAlter(ctx context.Context, tx *transaction, p *part) error {
	l, alteration, text := d.randomAlteration(p.seen.layout)
	for _, q := range d.views {
		if l != nil && p == tx.parts[0] && (q.mayOverflow(l) || !q.fits(l)) {
			return nil
		}
	}
	// An overwrite may not follow the renaming of a partition column.
	if l == nil || !slices.Equal(namesOf(l.overwritable()), namesOf(p.seen.layout.overwritable())) {
		return nil
	}
	d.logf("  %s", text)
	p.seen.layout, p.seen.content = l, p.seen.withDefaults(l)
	return errorOf(p.table.Alter(ctx, alteration))
}

func (d *Driver) stageWrite(ctx context.Context, tx *transaction, p *part) error {
	l := p.seen.layout
	var bound []int
	if l.keyed() && d.oneIn(4) {
		bound = some(&d.generator, l.allGroups())
	}
	var where condition
	o := table.WriterOptions{Groups: l.groupNames(bound), Overwrite: d.oneIn(10) || bound != nil && d.oneIn(4)}
	if columns := l.overwritable(); o.Overwrite && len(columns) > 0 && !d.oneIn(4) {
		where = d.randomCondition(columns, d.IntN(2))
		o.Where, o.Params = where.text, where.params
	}
	inputs := d.randomInputs(l, bound, where, pick(&d.generator, 300, math.MaxInt))
	d.logf("  groups %v, overwrite %v of %v, write %s", o.Groups, o.Overwrite, where, describe(l, inputs))
	changes, err := changesOf(l, bound, inputs)
	switch {
	case err != nil:
		return err
	case !o.Overwrite:
		p.stage(changes, nil)
	case bound == nil || len(bound) == len(l.groups):
		p.stage(changes, &where)
		p.pinned = p.pinned || bound != nil
	default:
		p.stage(append(p.seen.deletes(where, bound), changes...), nil)
		tx.read = tx.read || !tx.plain
	}
	w, err := p.table.NewWriter(ctx, o)
	if err != nil {
		return err
	}
	defer w.Close()
	for piece := range slices.Chunk(inputs, 1+len(inputs)/(1+d.IntN(3))) {
		batch := d.batchOf(l, piece)
		err := w.Write(ctx, batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	return errorOf(w.Commit(ctx))
}

func (d *Driver) stageDelete(ctx context.Context, tx *transaction, p *part) error {
	l := p.seen.layout
	columns := l.partitionColumns()
	if len(columns) == 0 || d.oneIn(2) {
		columns = l.readable()
	}
	where := d.randomCondition(columns, d.IntN(2))
	if where.showsPartitioning() {
		return nil
	}
	d.logf("  delete where %v", where)
	switch {
	case where.onlyOfPartitions():
		p.stage(nil, &where)
	case !l.keyed():
		p.remove(where)
		tx.read = tx.read || !tx.plain
	default:
		p.stage(p.seen.deletes(where, l.allGroups()), nil)
		p.delete, tx.read = true, tx.read || !tx.plain
	}
	return errorOf(p.table.Delete(ctx, where.text, where.params...))
}

func (d *Driver) readPart(ctx context.Context, tx *transaction, p *part) error {
	tx.read = tx.read || !tx.plain
	if p.seen.layout.keyed() && d.oneIn(3) {
		return d.lookupIn(ctx, p.table, p.seen)
	}
	q := d.randomQuery(p.seen)
	if d.oneIn(4) {
		return q.checkCount(p.table.Count(ctx, q.Query))
	}
	return q.check(p.table.Scan(ctx, q.Query))
}

// written reports whether the table gets a commit.
func (p *part) written() bool {
	return p.wrote != nil || p.removes || !p.made && (p.seen.overwrite != nil || p.seen.layout != p.from.head().layout)
}

// expect adds the reasons for which committing a part on top of a history fails.
func (tx *transaction) expect(want *outcome, p *part, now *history) {
	began, checked := p.from.newest(), tx.read || p.delete
	want.fails(now.touchesClaimed(tx.stream, p.seen.changes), table.ErrConflict)
	want.mayFail(now.touchesClaimed(tx.stream, p.wrote), table.ErrConflict)
	want.mayFail(p.pinned && tx.lingers, table.ErrConflict) // the model knows nothing of settings
	_, fits := changesUnder(now.head().layout, p.seen.changes)
	want.mayFail(!fits, table.ErrConflict)
	if p.seen.overwrite != nil && (checked || !tx.plain) {
		now.checkOverwrite(want, began, *p.seen.overwrite)
	}
	now.checkRemoval(want, began, p.seen.removed)
	if checked {
		now.checkTransaction(want, began, p.seen.changes)
	}
}

// after returns a table's history once a part has been committed on top of it.
func (p *part) after(now *history) *history {
	next := now.clone()
	if p.name != p.from.name {
		next.name = p.name
	}
	if p.made {
		next.versions = []version{{layout: p.seen.layout}}
	}
	if p.written() {
		changes, _ := changesUnder(next.head().layout, p.seen.changes)
		next.commitWith(p.seen.removed, changes, p.seen.overwrite)
		if p.seen.layout != p.from.head().layout {
			v := &next.versions[next.newest()]
			v.layout, v.content = p.seen.layout, v.withDefaults(p.seen.layout)
		}
	}
	return next
}

// endTransaction mostly commits.
func (d *Driver) endTransaction(ctx context.Context, tx *transaction) error {
	if d.oneIn(8) {
		d.logf("transaction %p rolls back", tx)
		return errors.Join(d.closeTransaction(tx), d.checkAll(ctx))
	}
	d.logf("transaction %p commits", tx)
	var want outcome
	tx.expect(&want, tx.parts[0], d.model)
	next := tx.parts[0].after(d.model)
	for _, p := range tx.parts[1:] {
		switch now := d.model.sibling; {
		case p.made:
			next.sibling = p.after(p.from)
		case now.versions[0].layout != p.from.versions[0].layout: // it was replaced
			want.fails(p.written(), table.ErrConflict)
			want.mayFail(p.table != nil, table.ErrConflict)
		default:
			tx.expect(&want, p, now)
			next.sibling = p.after(now)
		}
	}
	var checkpoint table.Checkpoint
	if s, ok := next.streams[tx.stream]; ok {
		s.state = fmt.Append(nil, "offset ", d.IntN(100))
		next.streams[tx.stream], checkpoint.State = s, s.state
	}
	err := d.attempt(next, want, func() error {
		commits, err := tx.CommitWith(ctx, checkpoint)
		for i, h := range []*history{next, next.sibling}[:len(tx.parts)] {
			if p := tx.parts[i]; p.written() {
				err = h.checkCommit(commits[p.name], err)
			}
		}
		return err
	})
	if err = errors.Join(err, d.closeTransaction(tx)); err != nil {
		return err
	}
	return d.checkAll(ctx)
}
