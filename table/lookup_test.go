package table_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
)

func TestAKeyTakesAnyValueThatFitsItsColumn(t *testing.T) {
	type id int16
	w := newWritable(t, "day date, id int32, v string", table.Spec{Key: []string{"day", "id"}, PartitionBy: []string{"day"}, Buckets: 4})
	w.put("day,id,v 2024-03-01,7,x")
	day := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, key := range []table.Key{{day, 7}, {"2024-03-01", "7"}, {day, uint64(7)}, {&day, id(7)}, {day, 7.0}} {
		w.gets(key, "x", "v")
	}
	for _, key := range []table.Key{{day}, {day, 7, 7}, {day, nil}, {day, 7.5}, {day, "seven"}, {day, math.MaxInt64}, {day, []int{7}}} {
		w.fails(errorOf(w.Get(t.Context(), key)), table.ErrInvalid, "id")
	}
	w.fails(errorOf(w.Get(t.Context(), table.Key{day, 8})), table.ErrNotFound, "day=2024-03-01, id=8")
	w.fails(errorOf(w.Get(t.Context(), table.Key{"1999-01-01", 7})), table.ErrNotFound)
	w.fails(errorOf(newWritable(t, "id int64", table.Spec{}).Get(t.Context(), table.Key{1})), table.ErrInvalid, "no key")
}

func TestLookupKeepsTheOrderAskedAndSkipsMissingKeys(t *testing.T) {
	w := newWritable(t, "id int64, a string, b string", table.Spec{Key: []string{"id"}, Buckets: 4})
	w.put("id,a,b 1,a,p 2,b,q 3,c,r 4,d,s")
	w.ok(w.Compact(t.Context(), table.CompactOptions{}))
	w.put("_op,id,a +U,3,C -D,2,")
	rows, found, err := w.Lookup(t.Context(), []table.Key{{4}, {2}, {3}, {9}, {1}, {3}}, "b", "a")
	w.ok(err)
	defer rows.Release()
	w.equal(rowTexts(rows), "[s,d r,C p,a r,C]")
	w.equal(found, "[0 2 4 5]")

	rows, found, err = w.pinned(table.AtCommit(1)).Lookup(t.Context(), nil)
	w.ok(err)
	defer rows.Release()
	w.equal([]any{rows.NumRows(), rows.NumCols(), found}, "[0 3 []]")
}

func TestARowThatIsAskedForOftenIsNeverStale(t *testing.T) {
	w, ctx := newWritable(t, "id int32, v string, w string", keyedBy("id")), t.Context()
	often := func(want string, columns ...string) {
		t.Helper()
		for range 3 {
			w.gets(table.Key{1}, want, columns...)
		}
	}
	w.put("id,v,w 1,a,")
	often("1,a,")
	first, err := w.Get(ctx, table.Key{1})
	w.ok(err)
	first.Release() // which must not harm others who have it
	often("a", "v")

	earlier := w.pinned(table.At{})
	w.put("id,w 1,b")
	often("1,a,b")
	row, err := earlier.Get(ctx, table.Key{1})
	w.ok(err)
	w.equal(rowTexts(row), "[1,a,]")

	wide, err := table.ParseSchema("id int64")
	w.ok(err)
	w.ok(errorOf(w.Alter(ctx, table.DropColumn("v"), table.RenameColumn("w", "v"), table.WidenColumn(wide.Field(0)))))
	often("b", "v")
	w.put("_op,id -D,1")
	w.fails(errorOf(w.Get(ctx, table.Key{1}, "v")), table.ErrNotFound)
	w.equal(rowTexts(first), "[1,a,]")
}

func TestLookupsBesideAWriterNeverGoBackInTime(t *testing.T) {
	w, ctx := newWritable(t, "id int64, n int64", keyedBy("id")), t.Context()
	const last = 60
	w.put("id,n 1,0")
	var readers errgroup.Group
	for range 3 {
		readers.Go(func() error {
			for seen := int64(0); seen < last; {
				row, err := w.Get(ctx, table.Key{1}, "n")
				if err != nil {
					return err
				}
				n := row.Column(0).(*array.Int64).Value(0)
				if n < seen {
					return fmt.Errorf("read %d after %d", n, seen)
				}
				seen = n
				time.Sleep(100 * time.Microsecond)
			}
			return nil
		})
	}
	for n := 1; n <= last; n++ {
		if w.put(fmt.Sprint("id,n 1,", n)); n%20 == 0 {
			w.forgetHistory()
		}
	}
	w.ok(readers.Wait())
}
