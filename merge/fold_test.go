package merge_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// The table has an ordered group (ts, a, b) and an unordered one (c, total, peak).
var table = func() *schema.Schema {
	s := &schema.Schema{Key: []schema.ColumnID{1}, Groups: []schema.Group{{Name: "default", Order: 2}, {Name: "other"}}}
	for i, c := range []schema.Column{
		{Name: "id"}, {Name: "ts"}, {Name: "a"}, {Name: "b"},
		{Name: "c", Group: 1}, {Name: "total", Group: 1, Aggregate: schema.Sum}, {Name: "peak", Group: 1, Aggregate: schema.Max},
	} {
		c.ID, c.Type = schema.ColumnID(i+1), schema.Of(schema.Int64)
		s.Columns = append(s.Columns, c)
	}
	return s
}()

// fold folds changes to one key, each written as "ts=1 a=2". "-" starts a delete of all groups, and "-default"
// one of the first. It returns the row, and each tombstone's ordering value. Unless batch is 0, the changes go through
// a KeyState, so many at a time.
func fold(t *testing.T, texts []string, batch int) string {
	folder, values := merge.NewFolder(table), column.GetBatch(table.Types(table.All()))
	changes := merge.Changes{Ordering: []*column.Vector{values.Columns[1], nil}, Runs: []int32{0, int32(len(texts))}}
	for i, text := range texts {
		var shape change.Shape
		for _, v := range values.Columns {
			v.AppendNulls(1)
		}
		for field := range strings.FieldsSeq(text) {
			if groups, ok := map[string]schema.GroupSet{"-": 3, "-default": 1}[field]; ok {
				shape.Delete, shape.Groups = true, groups
				continue
			}
			name, value, _ := strings.Cut(field, "=")
			c, err := table.ByName(name)
			if err != nil {
				t.Fatal(err)
			}
			shape.Groups, shape.Columns = shape.Groups|1<<c.Group, append(shape.Columns, c.ID)
			if n, err := strconv.ParseInt(value, 10, 64); err == nil {
				values.Columns[c.ID-1].Truncate(i)
				values.Columns[c.ID-1].AppendInt(n)
			}
		}
		slices.Sort(shape.Columns)
		changes.Shapes, changes.Sorted = append(changes.Shapes, folder.Number(shape)), append(changes.Sorted, int32(i))
	}
	changes.Positions = changes.Sorted
	var live, tombstones merge.Outcome
	if batch == 0 {
		folder.Fold(&changes, &live, &tombstones)
	} else {
		state := folder.NewKeyState()
		read := func(dst *column.Vector, id schema.ColumnID, positions []int32) error {
			dst.AppendRows(values.Columns[id-1], positions)
			return nil
		}
		for some := range slices.Chunk(changes.Positions, batch) {
			next := merge.Changes{Positions: some, Shapes: changes.Shapes[some[0]:][:len(some)], Ordering: []*column.Vector{column.New(table.Columns[1].Type), nil}}
			next.Ordering[0].AppendRows(values.Columns[1], some)
			if err := state.Add(&next, read); err != nil {
				t.Fatal(err)
			}
			state.Row(&live, &tombstones)
		}
	}
	var fields []string
	for i := 1; live.Len() > 0 && i < len(table.Columns); i++ {
		c := &table.Columns[i]
		source, picked := live.Source(c), column.New(c.Type)
		picked.AppendRows(values.Columns[i], source.Positions)
		if c.Aggregate != schema.Overwrite {
			terms := picked
			picked = column.New(c.Type)
			source.Aggregate(picked, terms, c.Aggregate)
		}
		if !picked.IsNull(0) {
			fields = append(fields, fmt.Sprintf("%s=%d", c.Name, picked.Int(0)))
		}
	}
	for i := range tombstones.Len() {
		position, _ := tombstones.First(i)
		fields = append(fields, fmt.Sprintf("tombstone=%d", values.Columns[1].Int(int(position))))
	}
	return strings.Join(fields, " ")
}

func TestFold(t *testing.T) {
	for _, c := range []struct{ name, changes, want string }{
		{"the higher ordering value wins", "ts=5 a=1; ts=4 a=2", "ts=5 a=1"},
		{"a tie goes to the later change", "ts=5 a=1; ts=5 a=2", "ts=5 a=2"},
		{"a carried NULL overwrites", "ts=1 a=1 b=1; ts=2 a=null", "ts=2 b=1"},
		{"changes are not combined ahead of time", "ts=4 a=0 b=0; ts=3 b=2; ts=5 a=1", "ts=5 a=1 b=0"},
		{"a late change still reaches its other group", "ts=5 a=1 c=1; ts=4 a=2 c=2", "ts=5 a=1 c=2"},
		{"a late delete clears no group", "ts=5 a=1 c=1; - ts=4", "ts=5 a=1 c=1"},
		{"a tombstone stops a late change", "- ts=9; ts=8 a=1", "tombstone=9"},
		{"a delete without an ordering value forgets the tombstone", "- ts=9; -; ts=1 a=1", "ts=1 a=1"},
		{"a row comes back without its old values", "ts=1 a=1 b=1; - ts=2; ts=2 a=5", "ts=2 a=5"},
		{"a row lives while any group does", "ts=1 a=1 c=1; -default ts=2", "c=1 tombstone=2"},
		{"aggregates skip NULLs", "total=1 peak=5; total=null peak=3; total=2 peak=null", "total=3 peak=5"},
		{"a delete starts aggregates afresh", "total=7 peak=7; -; total=1 peak=1", "total=1 peak=1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := fold(t, strings.Split(c.changes, ";"), 0); got != c.want {
				t.Errorf("%s gives %q, want %q", c.changes, got, c.want)
			}
		})
	}
}

func TestBatchesOfAKeyFoldAsAllAtOnce(t *testing.T) {
	kinds := []string{"ts=# a=#", "ts=# b=null", "ts=# a=# b=# c=#", "c=#", "total=#", "total=null peak=#", "ts=# total=# peak=#",
		"-", "- ts=#", "-default", "-default ts=#"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		texts := make([]string, 1+random.IntN(12))
		for i := range texts {
			for texts[i] = kinds[random.IntN(len(kinds))]; strings.Contains(texts[i], "#"); {
				texts[i] = strings.Replace(texts[i], "#", strconv.Itoa(random.IntN(6)), 1)
			}
		}
		batch := 1 + random.IntN(4)
		if got, want := fold(t, texts, batch), fold(t, texts, 0); got != want {
			t.Fatalf("%q in batches of %d gives %q, want %q", texts, batch, got, want)
		}
	}
}
