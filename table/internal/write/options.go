package write

import (
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// Options say what kind of commit a writer makes. Package table documents those that it passes on.
type Options struct {
	Groups       []string
	Overwrite    bool
	Where        string
	Params       []any
	ReadAt       *int64
	Evolve       bool
	ExactTypes   bool
	ExpectedRows int64

	Stream *Stream
	// Stage, if set, takes the writer's changes in place of the timeline.
	Stage *Stage
	// Refresh is set by tarn's own writers of a view, and lets them write its hidden columns.
	Refresh *manifest.Refresh
	// Schema, if set, is what a view's schema becomes in the same commit.
	Schema *schema.Schema

	kind          manifest.CommitKind // see manifest.Write
	inCommitOrder bool                // an overwrite clears whatever is committed before it
	undigested    bool                // see Loader.KeepNoDigests
}

// Checkpoint is what a stream's writer stores with its rows.
type Checkpoint struct {
	Epoch   *int64
	State   []byte
	Prepare bool // store the epoch without committing it
}

// LoaderOptions say how a loader cuts its input into commits. Package table documents them.
type LoaderOptions struct {
	Options
	Checkpoint
	EveryRows int64
	Every     time.Duration
	Resume    bool
	OnCommit  func(Result)

	Rejects    string
	MaxRejects *int64
}

func (o LoaderOptions) automatic() bool { return o.EveryRows > 0 || o.Every > 0 }

func (o LoaderOptions) check() error {
	switch {
	case o.EveryRows < 0 || o.Every < 0:
		return fault.Invalidf("the rows or the time between commits cannot be negative")
	case o.automatic() && (o.Overwrite || o.ReadAt != nil || o.Epoch != nil):
		return fault.Invalidf("an overwrite, a transaction or an epoch is one commit, so it cannot commit every so often")
	case o.Stage != nil && (o.Epoch != nil || o.State != nil || o.Prepare):
		return fault.Invalidf("a load within a transaction takes no checkpoint; give that to the transaction's commit")
	case o.MaxRejects != nil && (o.Rejects == "" || *o.MaxRejects < 0):
		return fault.Invalidf("a limit on rejects needs a table for them, and cannot be negative")
	case o.Rejects != "" && o.Prepare:
		return fault.Invalidf("a prepared epoch holds the rows of one table, so it cannot have rejects; write it without --prepare")
	case o.Resume && o.Stream == nil:
		return fault.Invalidf("resuming needs a stream, which remembers how far the load came")
	case o.Resume && (o.Overwrite || o.Epoch != nil):
		return fault.Invalidf("an overwrite or an epoch is committed whole or not at all, so it cannot be resumed")
	}
	return o.Checkpoint.check(o.Options)
}

func (o Options) check(t *manifest.Table) error {
	switch {
	case t.View != nil && o.Refresh == nil:
		return fault.Invalidf("%q is a view, which only tarn writes; write to its source table", t.Name)
	case o.Where != "" && !o.Overwrite:
		return fault.Invalidf("a partition filter is only for an overwrite")
	case o.Overwrite && len(o.Groups) > 0 && o.Stage == nil:
		return fault.Invalidf("an overwrite clears whole rows, so its writer cannot be bound to groups, except within a transaction of the lake")
	}
	return t.CheckHoldsRows()
}

func (c Checkpoint) check(o Options) error {
	switch {
	case o.Stream == nil && (c.Epoch != nil || c.State != nil || c.Prepare):
		return fault.Invalidf("an epoch, a state or a prepare needs a stream")
	case c.Epoch != nil && *c.Epoch < 0:
		return fault.Invalidf("epoch %d is negative", *c.Epoch)
	case len(c.State) > limit.StateBytes:
		return fault.Invalidf("the stream's state takes %d bytes, and the limit is %d", len(c.State), limit.StateBytes)
	case c.Prepare && c.Epoch == nil:
		return fault.Invalidf("a prepare needs an epoch")
	case c.Prepare && (o.Overwrite || o.ReadAt != nil):
		return fault.Invalidf("an overwrite or a transaction cannot be prepared, because committing a prepared epoch must never fail")
	}
	return nil
}

// groupSet returns the set of the named groups.
func groupSet(s *schema.Schema, names []string) (schema.GroupSet, error) {
	var set schema.GroupSet
	for _, name := range names {
		group, err := s.GroupByName(name)
		if err != nil {
			return 0, err
		}
		set |= 1 << group
	}
	return set, nil
}

// outsidePartitioning returns a column that f names and that changes are not routed by as it is, or nil.
func outsidePartitioning(f *filter.Filter, s *schema.Schema) *schema.Column {
	for _, id := range f.Columns() {
		if !slices.Contains(s.Routing(), schema.PartitionField{Column: id}) {
			return s.ByID(id)
		}
	}
	return nil
}

// parsePartitions reads the filter of an overwrite. Without text it returns nil, which is the whole table.
func parsePartitions(text string, params []any, s *schema.Schema) (*filter.Filter, error) {
	f, err := filter.Parse(text, params, s)
	switch {
	case err != nil:
		return nil, err
	case f == nil && text != "":
		return nil, fault.Invalidf("the overwrite's filter is blank; leave it out to overwrite the whole table")
	case f == nil:
		return nil, nil
	}
	c := f.Divides()
	if c == nil {
		return f, nil
	}
	switch field, ok := s.PartitionFieldOf(c.ID); {
	case s.RowsMove():
		return nil, fault.Invalidf("the table has a partition column outside its key, so rows move between its partitions, and an overwrite " +
			"cannot replace only some; overwrite the whole table, or delete by the filter and write in one transaction")
	case ok:
		return nil, fault.Invalidf("an overwrite replaces whole partitions, and the filter takes part of a partition of %s; compare %q with "+
			"the start of a period in UTC, by >= and <", field.Transform.Of(c.Name), c.Name)
	default:
		return nil, fault.Invalidf("an overwrite replaces whole partitions, and %q is not a partition column", c.Name)
	}
}
