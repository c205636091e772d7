package table

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// ChangeMode says how a changed row is given.
type ChangeMode string

// The modes. In all of them a new row is +I.
const (
	ModeRetract ChangeMode = "retract" // a changed row is -U with its old values and then +U; a removed one is -D
	ModeUpsert  ChangeMode = "upsert"  // a changed row is +U alone; a removed one is -D
	ModeAppend  ChangeMode = "append"  // only new rows, of a table without a key; an overwrite with rows is ErrInvalid
)

// ChangeQuery says which changes to read. The zero value is all from commit 0 to the newest, in retract mode.
type ChangeQuery struct {
	// From is the commit to start after. If nil, it is the Consumer's position, or else 0.
	From *int64
	// FromSnapshot starts instead with the rows of the newest commit (or of To), as +I.
	FromSnapshot bool
	// To is the last commit to read. If nil, it is the newest, or with Follow there is none.
	To *int64
	// Follow waits for further commits until To, or until the context ends.
	Follow bool
	// Mode is ModeRetract by default.
	Mode ChangeMode
	// Columns are those to compare and give. With none named, all are.
	Columns []string
	// Consumer names a stored position, which is made if there is none and keeps later history from expiring.
	// Only [Table.Ack] moves it. With FromSnapshot, a new one is made by the first Ack.
	Consumer string
}

// ChangeBatch is some of the changes of one commit.
type ChangeBatch struct {
	Commit int64
	// Rows has the columns _commit and _op, and then those asked for. It may be empty. It is valid until the
	// next iteration, or from Retain until Release.
	Rows arrow.RecordBatch
	// Last marks the end of the commit, which may then be acknowledged.
	Last bool
	// Behind is how many further commits are ready to be read without waiting.
	Behind int64
}

// Changes yields, commit by commit, how the rows differ from before. Written to a plain table with the same
// key, they reproduce this one. History that was cleaned is ErrExpired.
//
// Every commit gives at least one batch. If no commit is ready at the start there is one empty batch, not Last,
// to tell the columns. Rows are in the schema of the last commit that is ready, so with Follow it can change.
func (t *Table) Changes(ctx context.Context, q ChangeQuery) iter.Seq2[ChangeBatch, error] {
	return engine.Seq(ctx, t.eng(), func(ctx context.Context, emit func(ChangeBatch) error) error {
		if err := t.handle().Unbound("reading changes"); err != nil {
			return err
		}
		head, err := t.eng().Log.Head(ctx, t.id())
		if err != nil {
			return err
		}
		f := changeFeed{eng: t.eng(), table: t.id(), emit: emit}
		if err := t.configureFeed(&f, head, q); err != nil {
			return err
		}
		return f.run(ctx)
	})
}

func (t *Table) configureFeed(f *changeFeed, head *manifest.Table, q ChangeQuery) (err error) {
	if err := head.CheckHoldsRows(); err != nil {
		return err
	}
	f.to, f.snapshot, f.follow, f.columns = manifest.Forever, q.FromSnapshot, q.Follow, q.Columns
	if f.mode, err = q.Mode.check(head); err != nil {
		return err
	}
	if q.To != nil {
		f.to = *q.To
	}
	if q.Consumer != "" {
		if err := checkConsumer(head, q.Consumer); err != nil {
			return err
		}
		consumer, known := head.Consumers[q.Consumer]
		f.from = min(consumer.Position, max(f.to, 0))
		// One that starts from a snapshot has no position until it has acknowledged that.
		if !known && !q.FromSnapshot {
			f.newConsumer = q.Consumer
		}
	}
	if q.From == nil {
		return nil
	}
	f.from = *q.From
	if q.FromSnapshot {
		return fault.Invalidf("changes start from a commit or from a snapshot, not both")
	}
	return t.checkNumber(f.from)
}

func (m ChangeMode) check(head *manifest.Table) (scan.Mode, error) {
	switch m {
	case "", ModeRetract:
		return scan.Retract, nil
	case ModeUpsert:
		return scan.Upsert, nil
	case ModeAppend:
		if head.Schema().Keyed() {
			return 0, fault.Invalidf("table %q has a key, so its rows can change, which append mode cannot say; use retract or upsert", head.Name)
		}
		return scan.Append, nil
	}
	return 0, fault.Invalidf("unknown mode %q; use retract, upsert or append", m)
}

func checkConsumer(head *manifest.Table, name string) error {
	if view := head.Consumers[name].View; view != "" {
		return fault.Invalidf("consumer %q belongs to view %q; choose another name", name, view)
	}
	return schema.CheckName("consumer", name)
}
