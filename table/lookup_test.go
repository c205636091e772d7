package table_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func TestAKeyTakesAnyValueThatFitsItsColumn(t *testing.T) {
	type id int16
	w := tabletest.New(t, "day date, id int32, v string", table.Spec{Key: []string{"day", "id"}, PartitionBy: []string{"day"}, Buckets: 4})
	w.Put("day,id,v 2024-03-01,7,x")
	day := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, key := range []table.Key{{day, 7}, {"2024-03-01", "7"}, {day, uint64(7)}, {&day, id(7)}, {day, 7.0}} {
		w.Gets(key, "x", "v")
	}
	for _, key := range []table.Key{{day}, {day, 7, 7}, {day, nil}, {day, 7.5}, {day, "seven"}, {day, math.MaxInt64}, {day, []int{7}}} {
		w.Fails(tabletest.ErrorOf(w.Get(t.Context(), key)), table.ErrInvalid, "id")
	}
	w.Fails(tabletest.ErrorOf(w.Get(t.Context(), table.Key{day, 8})), table.ErrNotFound, "day=2024-03-01, id=8")
	w.Fails(tabletest.ErrorOf(w.Get(t.Context(), table.Key{"1999-01-01", 7})), table.ErrNotFound)
	w.Fails(tabletest.ErrorOf(tabletest.New(t, "id int64", table.Spec{}).Get(t.Context(), table.Key{1})), table.ErrInvalid, "no key")
}

func TestLookupKeepsTheOrderAskedAndSkipsMissingKeys(t *testing.T) {
	w := tabletest.New(t, "id int64, a string, b string", table.Spec{Key: []string{"id"}, Buckets: 4})
	w.Put("id,a,b 1,a,p 2,b,q 3,c,r 4,d,s")
	w.OK(w.Compact(t.Context(), table.CompactOptions{}))
	w.Put("_op,id,a +U,3,C -D,2,")
	rows, found, err := w.Lookup(t.Context(), []table.Key{{4}, {2}, {3}, {9}, {1}, {3}}, "b", "a")
	w.OK(err)
	defer rows.Release()
	w.Equal(tabletest.RowTexts(rows), "[s,d r,C p,a r,C]")
	w.Equal(found, "[0 2 4 5]")

	rows, found, err = w.Pinned(table.AtCommit(1)).Lookup(t.Context(), nil)
	w.OK(err)
	defer rows.Release()
	w.Equal([]any{rows.NumRows(), rows.NumCols(), found}, "[0 3 []]")
}

func TestARowThatIsAskedForOftenIsNeverStale(t *testing.T) {
	w, ctx := tabletest.New(t, "id int32, v string, w string", tabletest.KeyedBy("id")), t.Context()
	often := func(want string, columns ...string) {
		t.Helper()
		for range 3 {
			w.Gets(table.Key{1}, want, columns...)
		}
	}
	w.Put("id,v,w 1,a,")
	often("1,a,")
	first, err := w.Get(ctx, table.Key{1})
	w.OK(err)
	first.Release() // which must not harm others who have it
	often("a", "v")

	earlier := w.Pinned(table.At{})
	w.Put("id,w 1,b")
	often("1,a,b")
	row, err := earlier.Get(ctx, table.Key{1})
	w.OK(err)
	w.Equal(tabletest.RowTexts(row), "[1,a,]")

	wide, err := table.ParseSchema("id int64")
	w.OK(err)
	w.OK(tabletest.ErrorOf(w.Alter(ctx, table.DropColumn("v"), table.RenameColumn("w", "v"), table.WidenColumn(wide.Field(0)))))
	often("b", "v")
	w.Put("_op,id -D,1")
	w.Fails(tabletest.ErrorOf(w.Get(ctx, table.Key{1}, "v")), table.ErrNotFound)
	w.Equal(tabletest.RowTexts(first), "[1,a,]")
}

func TestLookupsBesideAWriterNeverGoBackInTime(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, n int64", tabletest.KeyedBy("id")), t.Context()
	const last = 60
	w.Put("id,n 1,0")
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
		w.Put(fmt.Sprint("id,n 1,", n))
		if n%20 == 0 {
			w.ForgetHistory()
		}
	}
	w.OK(readers.Wait())
}

func TestTheRowOfAGetIsABatchLikeAnyOther(t *testing.T) {
	const names = "id,b,i,f,g,d,s,x,day,at,tz,j"
	w := tabletest.New(t, "id int64, b bool, i int32, f float32, g float64, d decimal(9,2), s string, x binary, day date, "+
		"at timestamp, tz timestamptz, j json", tabletest.KeyedBy("id"))
	w.Put(names + ` 1,true,-2,1.5,2.5,-3.25,text,AAE=,2024-03-01,2024-03-01T10:00:00,2024-03-01T10:00:00Z,[1] 2,,,,,,,,,,, 3,false,,,,,"",,,,,`)
	for id := 1; id <= 3; id++ {
		want, _, err := w.Lookup(t.Context(), []table.Key{{id}, {0}})
		w.OK(err)
		for range 5 { // from the file, from cached pages, and from the row cache
			row, err := w.Get(t.Context(), table.Key{id})
			w.OK(err)
			slice := row.NewSlice(0, 1)
			replaced, err := row.SetColumn(0, want.Column(0))
			w.OK(err)
			for _, got := range []arrow.RecordBatch{row, slice, replaced} {
				text, err := got.MarshalJSON()
				w.OK(err)
				if !array.RecordEqual(got, want) || got.ColumnName(1) != "b" || len(got.Columns()) != 12 {
					t.Fatalf("got %s, want %v", text, want)
				}
				got.Release()
			}
		}
	}
}
