package write

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// ErrOtherGroup marks the fault of a row that carries a column outside the groups that its writer is bound to.
var ErrOtherGroup = errors.New("the column is in another group")

// errTooManyPartitions marks a fault that is met at some row, but is that of the whole commit.
var errTooManyPartitions = errors.New("too many partitions")

func tooManyPartitions(format string, args ...any) error {
	return fault.Errorf(errTooManyPartitions, "%w", fault.Invalidf(format, args...))
}

// Checker finds the rows that a loader would refuse, and writes nothing. It may run beside the loader, but is not
// itself safe for concurrent use.
type Checker struct {
	options Options
	table   *manifest.Table
	schema  *schema.Schema // as the batches so far have evolved it
	bound   schema.GroupSet
	within  *filter.Filter
}

// Checker returns a checker for the table as it was when the load began.
func (l *Loader) Checker() *Checker { return new(l.checker) }

// Evolves reports whether the loader adds the columns that its table lacks.
func (c *Checker) Evolves() bool { return c.options.Evolve }

// BadRows returns a fault for each bad row of a batch, in order. What is wrong with the batch as a whole is left for
// the loader to report.
//
// Checks go by column and stop at a fault. So the rows are checked a window at a time, and a window is at most twice
// as long as the good rows before it, which keeps the cost linear however many are bad.
func (c *Checker) BadRows(batch arrow.RecordBatch) (faults []*fault.Row) {
	const longest = 1 << 16
	if c.options.Evolve {
		next, err := evolve(c.schema, batch, c.bound, c.options.ExactTypes)
		if err != nil {
			return nil
		}
		c.schema = next
	}
	b, err := bind(batch.Schema(), c.schema, false, c.options.Evolve)
	if err != nil {
		return nil
	}
	for from, window := int64(0), int64(longest); from < batch.NumRows(); {
		to := min(from+window, batch.NumRows())
		if bad := c.firstBad(batch, b, from, to); bad != nil {
			faults, to = append(faults, bad), int64(bad.Row)+1
		}
		from, window = to, min(2*(to-from), longest)
	}
	return faults
}

// firstBad returns the fault of the first bad row in [from, to), or nil.
func (c *Checker) firstBad(batch arrow.RecordBatch, b *binding, from, to int64) (first *fault.Row) {
	for from < to {
		err := withSlice(batch, from, to, func(slice arrow.RecordBatch) error {
			in, err := decode(slice, b, c.schema, c.bound)
			if err != nil {
				return err
			}
			p := partitions{within: c.within, table: c.table}
			return p.assign(&in.changes, c.schema)
		})
		bad, ok := errors.AsType[*fault.Row](err)
		if !ok || errors.Is(err, errTooManyPartitions) {
			break
		}
		first, to = bad, int64(bad.Row)
	}
	return first
}
