package write_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

// combinable is a kind of table, with the changes that it takes. In those, # stands for a small number, ? for that or
// NULL or nothing, and the key is left out.
type combinable struct {
	columns string
	spec    table.Spec
	changes []string
}

var combinables = map[string]combinable{
	"plain":   {columns: "a int64, b string, c int64", changes: []string{"+I,?,?,?", "+I,?,~,~", "+I,~,~,~", "-D,~,~,~"}},
	"ordered": {columns: "ts int64, a int64, b string", spec: table.Spec{OrderBy: "ts"}, changes: []string{"+I,#,?,?", "+I,#,?,~", "+I,#,~,?", "+I,#,~,~", "-D,?,~,~"}},
	"groups": {
		columns: "ts int64, a int64, b int64, at string, c int64, n int64",
		spec: table.Spec{OrderBy: "ts", Aggregates: map[string]string{"n": "sum"}, Groups: []table.Group{
			{Name: "second", Columns: []string{"at", "c"}, OrderBy: "at"}, {Name: "counts", Columns: []string{"n"}},
		}},
		changes: []string{"+I,#,?,?,#,?,?", "+I,#,?,~,#,~,~", "+I,#,~,?,#,?,~", "+I,#,?,?,~,~,?", "+I,~,~,~,#,?,~", "+I,~,~,~,~,~,#", "-D,?,~,~,?,~,~"},
	},
	"aggregates": {
		columns: "n int64, least string, most float64, oldest int64, newest int64, a int64",
		spec:    table.Spec{Aggregates: map[string]string{"n": "sum", "least": "min", "most": "max", "oldest": "first", "newest": "last"}},
		changes: []string{"+I,?,?,?,?,?,?", "+I,?,?,?,?,?,~", "+I,922337203685477580#,~,~,~,~,~", "+I,~,~,NaN,~,~,~", "+I,~,~,-0,~,~,?", "-D,~,~,~,~,~,~"},
	},
	"float sums": {
		columns: "x float64, n int64", spec: table.Spec{Aggregates: map[string]string{"x": "sum", "n": "sum"}},
		changes: []string{"+I,0.#,?", "+I,#e16,?", "+I,-#e16,~", "+I,?,#", "+I,~,#", "-D,~,~"},
	},
}

// randomChanges returns up to most changes for each of some keys, as tabletest.Rows takes them.
func (c combinable) randomChanges(random *rand.Rand, keys, most int) string {
	text := []byte("id,_op")
	for column := range strings.SplitSeq(c.columns, ",") {
		text = append(append(text, ','), strings.Fields(column)[0]...)
	}
	for key := range keys {
		for range 1 + random.IntN(most) {
			text = fmt.Appendf(text, " %d,", key)
			for _, char := range []byte(c.changes[random.IntN(len(c.changes))]) {
				switch number := strconv.Itoa(random.IntN(7)); char {
				case '#':
					text = append(text, number...)
				case '?':
					text = append(text, []string{number, number, "", "~"}[random.IntN(4)]...)
				default:
					text = append(text, char)
				}
			}
		}
	}
	return string(text)
}

// twins returns two tables of a kind. The second stores every change.
func (c combinable) twins(t *testing.T) (combining, storing *tabletest.Fixture) {
	c.spec.Key, c.spec.Buckets = []string{"id"}, 2
	combining, storing = tabletest.New(t, "id int64, "+c.columns, c.spec), tabletest.New(t, "id int64, "+c.columns, c.spec)
	(*handle.Lake)(storing.Lake).Engine().NoCombining = true
	return combining, storing
}

// storedChanges counts the rows of all of a table's blocks.
func storedChanges(w *tabletest.Fixture) (rows int) {
	h := (*handle.Table)(w.Table)
	head, err := h.Engine().Log.Head(w.T.Context(), h.ID())
	w.OK(err)
	for _, g := range head.Groups("") {
		rows += g.Rows()
	}
	return rows
}

func TestCombinedChangesFoldAsAllOfThemDoWhateverComesBeforeAndAfter(t *testing.T) {
	for name, c := range combinables {
		t.Run(name, func(t *testing.T) {
			combining, storing := c.twins(t)
			random := rand.New(rand.NewPCG(1, 2))
			for i, most := range []int{2, 5, 1, 12, 1, 3, 30, 1} {
				changes := c.randomChanges(random, 1500, most)
				if i%2 == 0 {
					combining.Equal(combining.Put(changes), storing.Put(changes))
				} else { // a writer copies its rows, where Put borrows them
					combining.OK(errors.Join(combining.Try(table.WriterOptions{}, changes), storing.Try(table.WriterOptions{}, changes)))
				}
				var want []string
				for batch, err := range storing.Scan(t.Context(), table.Query{}) {
					storing.OK(err)
					want = append(want, tabletest.RowTexts(batch)...)
				}
				combining.HasRows(strings.Join(want, " "))
			}
			if kept, all := storedChanges(combining), storedChanges(storing); kept > all*9/10 {
				t.Errorf("%d of %d changes were stored", kept, all)
			}
		})
	}
}

func TestCombinedChangesConflictAsAllOfThemDo(t *testing.T) {
	for _, name := range []string{"plain", "ordered", "groups"} {
		t.Run(name, func(t *testing.T) {
			const keys = 150
			c, random := combinables[name], rand.New(rand.NewPCG(3, 4))
			combining, storing := c.twins(t)
			changes := c.randomChanges(random, keys, 4)
			combining.Equal(combining.Put(changes), storing.Put(changes))
			header, rest, _ := strings.Cut(c.randomChanges(random, keys, 1), " ")
			for change := range strings.FieldsSeq(rest) {
				got, want := combining.Try(readAt(0), header+" "+change), storing.Try(readAt(0), header+" "+change)
				if errors.Is(got, table.ErrConflict) != errors.Is(want, table.ErrConflict) || (got == nil) != (want == nil) {
					t.Fatalf("%s %s gives %v, want %v", header, change, got, want)
				}
			}
		})
	}
}

func TestALateChangeThatAloneCarriesAColumnStillConflicts(t *testing.T) {
	w := tabletest.New(t, "id int64, ts int64, a int64, b int64", table.Spec{Key: []string{"id"}, OrderBy: "ts"})
	w.Put("_op,id,ts,a,b +I,1,5,1,~ +I,1,6,2,~ +I,1,3,~,7 +I,1,4,~,8 -D,1,1,~,~ -D,1,2,~,~")
	w.Equal(storedChanges(w), 3)
	w.HasRows("1,6,2,")
	w.Fails(w.Try(readAt(0), "id,ts,b 1,9,9"), table.ErrConflict)
}

func TestACommitStoresOneChangeForEachCounter(t *testing.T) {
	const commits, counters, rows = 5, 10, 10_000
	spec := table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"n": "sum", "peak": "max"}}
	w := tabletest.New(t, "id int64, n int64, peak int64, note string", spec)
	text := []byte("id,n,peak,note")
	for i := range rows {
		text = fmt.Appendf(text, " %d,2,%d,row%d", i%counters, rows-i, i)
	}
	for range commits {
		w.Equal(w.Put(string(text)).Rows, rows)
	}
	w.Equal([]int{storedChanges(w), w.DataFiles("")}, []int{commits * counters, 0})
	w.Gets(table.Key{3}, "3,10000,9997,row9993")
}

func TestAnEpochIsKnownByAllItsChangesThoughFewAreStored(t *testing.T) {
	w := tabletest.New(t, "id int64, n int64", tabletest.KeyedBy("id"))
	stream, err := w.OpenStream(t.Context(), "s", table.StreamOptions{})
	w.OK(err)
	write := func(rows string) error {
		return tabletest.ErrorOf(stream.Write(t.Context(), tabletest.Rows(rows), table.Checkpoint{Epoch: new(int64(1))}))
	}
	w.OK(cmp.Or(write("id,n 1,1 1,2"), write("id,n 1,1 1,2")))
	w.Equal(storedChanges(w), 1)
	w.Fails(write("id,n 1,2"), table.ErrConflict)
}
