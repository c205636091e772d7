package views_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/views"
	"github.com/tarnlake/tarn/table/typed"
	"github.com/tarnlake/tarn/table/view"
)

type sale struct {
	ID     int64 `tarn:",key"`
	Shop   *string
	Amount int32
	Weight float64
}

var north, south = new("north"), new("south")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSales(t testing.TB, o table.Options, rows ...sale) (*table.Lake, *typed.Table[sale]) {
	lake := must(table.Open(t.TempDir(), o))
	t.Cleanup(func() { lake.Close() })
	sales := must(typed.Open[sale](t.Context(), lake, "sales"))
	must(sales.Put(t.Context(), rows...))
	return lake, sales
}

var byHand = table.Options{NoMaintenance: true}

func byShop(selectList string) view.Spec {
	return view.Spec{From: "sales", GroupBy: []string{"shop"}, Select: selectList}
}

func rowsOf(t *testing.T, v *table.Table) string {
	var rows []string
	for batch, err := range v.Scan(t.Context(), table.Query{}) {
		for row := range int(must(batch, err).NumRows()) {
			var cells []string
			for _, a := range batch.Columns() {
				cells = append(cells, strings.Clone(a.ValueStr(row)))
			}
			rows = append(rows, strings.Join(cells, " "))
		}
	}
	slices.Sort(rows)
	return strings.Join(rows, "; ")
}

func wantRefreshed(t *testing.T, v *table.Table, want string) view.Refreshed {
	t.Helper()
	r := must(view.Refresh(t.Context(), v))
	if got := rowsOf(t, v); got != want {
		t.Fatalf("got %.500s, want %.500s", got, want)
	}
	h := (*handle.Table)(v)
	eng, id := h.Engine(), h.ID()
	if err := views.Verify(t.Context(), eng, id); err != nil {
		t.Fatal(err)
	}
	return r
}

func wantInvalid(t *testing.T, err error, reason string) {
	t.Helper()
	if !errors.Is(err, table.ErrInvalid) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want ErrInvalid with %q", err, reason)
	}
}

func TestAFloatSumForgetsWhatWasDeleted(t *testing.T) {
	ctx := t.Context()
	lake, sales := newSales(t, byHand, sale{1, nil, 0, 0.25}, sale{2, nil, 0, 1e300}, sale{3, nil, 0, math.Inf(-1)}, sale{4, nil, 0, math.NaN()})
	v := must(view.Create(ctx, lake, "v", byShop("sum(weight), avg(weight)")))
	wantRefreshed(t, v, "(null) NaN NaN")
	for i, want := range []string{"-Inf -Inf", "1e+300 5e+299", "0.25 0.25"} {
		must(sales.Delete(ctx, 4-i))
		wantRefreshed(t, v, "(null) "+want)
	}
}

func TestDeletingExtremesFindsTheNextOnes(t *testing.T) {
	ctx, rows := t.Context(), make([]sale, 300)
	for i := range rows {
		rows[i] = sale{int64(i), []*string{north, south, nil}[i%3], int32(i), 0}
	}
	lake, sales := newSales(t, byHand, rows...)
	spec := byShop("min(amount), max(amount), count(*)")
	spec.Where, spec.Params = "amount <> ? -- an outlier", []any{90}
	v := must(view.Create(ctx, lake, "v", spec))
	must(sales.Untyped().Delete(ctx, "shop = 'north' and amount < 90"))
	wantRefreshed(t, v, "(null) 2 299 100; north 93 297 69; south 1 298 100")
	must(sales.Untyped().Delete(ctx, "amount > 100"))
	if r := wantRefreshed(t, v, "(null) 2 98 33; north 93 99 3; south 1 100 34"); r.Recomputed {
		t.Errorf("got %+v, want the changes applied", r)
	}
}

func TestARefreshWritesOnlyTheGroupsThatChanged(t *testing.T) {
	ctx := t.Context()
	lake, sales := newSales(t, byHand, sale{1, north, 1, 0}, sale{2, south, 2, 0})
	v := must(view.Create(ctx, lake, "v", byShop("sum(amount)")))
	must(sales.Put(ctx, sale{1, north, 1, 7}))
	if got := must(view.List(ctx, lake)); len(got) != 1 || got[0].From != "sales" || got[0].Lag != 1 {
		t.Errorf("got %+v", got)
	}
	if r := wantRefreshed(t, v, "north 1; south 2"); r != (view.Refreshed{Commit: 1, Position: 2}) {
		t.Errorf("got %+v", r)
	}
	must(sales.Put(ctx, sale{1, north, 5, 7}))
	if r := wantRefreshed(t, v, "north 5; south 2"); r != (view.Refreshed{Commit: 2, Position: 3, Rows: 1}) {
		t.Errorf("got %+v", r)
	}
}

func TestAViewFollowsRenamesAndWidening(t *testing.T) {
	ctx := t.Context()
	lake, sales := newSales(t, byHand, sale{1, north, 1, 0})
	v := must(view.Create(ctx, lake, "v", view.Spec{From: "sales", GroupBy: []string{"amount"}, Select: "count(*)", Where: "shop = 'north'"}))
	must(sales.Untyped().Alter(ctx, table.WidenColumn(must(table.ParseSchema("amount int64")).Field(0)),
		table.RenameColumn("shop", "store"), table.RenameColumn("weight", "shop")))
	type wide struct {
		ID, Amount int64
		Store      string
	}
	must(must(typed.For[wide](ctx, sales.Untyped())).Put(ctx, wide{2, 1 << 40, "north"}, wide{3, 1, "north"}, wide{4, 1, "south"}))
	wantRefreshed(t, v, "1 2; 1099511627776 1")
}

func TestWhatAViewNeedsCannotBeDropped(t *testing.T) {
	ctx := t.Context()
	lake, sales := newSales(t, byHand)
	totals := must(view.Create(ctx, lake, "totals", byShop("sum(amount)")))
	_, err := sales.Untyped().Alter(ctx, table.DropColumn("amount"))
	wantInvalid(t, err, `"totals"`)
	wantInvalid(t, lake.Drop(ctx, "sales"), `"totals"`)
	_, err = totals.NewWriter(ctx, table.WriterOptions{})
	wantInvalid(t, err, "is a view")
	_, err = totals.Delete(ctx, "shop = 'north'")
	wantInvalid(t, err, "is a view")
	_, err = view.Refresh(ctx, sales.Untyped())
	wantInvalid(t, err, "not a view")
	if err := errors.Join(lake.Drop(ctx, "totals"), lake.Drop(ctx, "sales")); err != nil {
		t.Error(err)
	}
}

func TestASumThatOverflowsStopsTheViewUntilItFitsAgain(t *testing.T) {
	type debt struct {
		ID   int `tarn:",key"`
		Shop string
		Owed string `tarn:",decimal(38,0)"`
	}
	ctx, most := t.Context(), strings.Repeat("9", 38)
	lake, _ := newSales(t, byHand)
	debts, spec := must(typed.Open[debt](ctx, lake, "debts")), view.Spec{From: "debts", GroupBy: []string{"shop"}, Select: "count(*), sum(owed)"}
	v := must(view.Create(ctx, lake, "v", spec))
	must(debts.Put(ctx, debt{1, "a", most}, debt{2, "a", "1"}))
	_, err := view.Refresh(ctx, v)
	wantInvalid(t, err, "shop=a has more than 38 digits")
	_, err = view.Create(ctx, lake, "w", spec)
	wantInvalid(t, err, "more than 38 digits")
	if got := must(lake.Tables(ctx)); slices.Contains(got, "w") {
		t.Errorf("the lake has %v", got)
	}
	must(debts.Put(ctx, debt{3, "a", "-" + most}))
	wantRefreshed(t, v, "a 3 1")
}

func TestAGroupPastTheLimitOfAKeyStopsTheViewUntilItIsGone(t *testing.T) {
	ctx := t.Context()
	lake, sales := newSales(t, byHand, sale{1, north, 5, 0})
	v := must(view.Create(ctx, lake, "v", byShop("count(*)")))
	must(sales.Put(ctx, sale{2, new(strings.Repeat("x", 1<<16)), 0, 0}))
	_, err := view.Refresh(ctx, v)
	wantInvalid(t, err, `view "v": one of its groups cannot be stored: the key takes 65539 bytes, and the limit is 65536; correct the source's rows`)
	must(sales.Delete(ctx, 2))
	wantRefreshed(t, v, "north 1")
}

func TestMoreGroupsThanFitInMemory(t *testing.T) {
	ctx, rows := t.Context(), make([]sale, 30_000)
	for i := range rows {
		rows[i] = sale{int64(i), north, int32(i / 2), 1}
	}
	lake, _ := newSales(t, table.Options{Memory: 1 << 20, NoMaintenance: true}, rows...)
	v := must(view.Create(ctx, lake, "v", view.Spec{From: "sales", GroupBy: []string{"amount"}, Select: "count(*) n, sum(weight) w, max(id)"}))
	if n := must(v.Count(ctx, table.Query{Where: "n = 2 and w = 2"})); n != 15_000 {
		t.Errorf("got %d groups of two", n)
	}
}

// sourceReads counts the bytes that are read from the files of a lake's first table.
type sourceReads struct {
	disk.OS
	bytes atomic.Int64
}

type countedFile struct {
	disk.File
	bytes *atomic.Int64
}

func (fs *sourceReads) Open(path string) (disk.File, error) {
	f, err := fs.OS.Open(path)
	if err != nil || !strings.Contains(path, "/data/1/") {
		return f, err
	}
	return countedFile{f, &fs.bytes}, nil
}

func (f countedFile) ReadAt(data []byte, offset int64) (int, error) {
	f.bytes.Add(int64(len(data)))
	return f.File.ReadAt(data, offset)
}

func TestManyGroupsReadNoMoreOfTheSourceThanOneDoes(t *testing.T) {
	const count = 100_000
	read := func(groupBy string) (bytes []int64) {
		ctx, rows, fs := t.Context(), make([]sale, count), new(sourceReads)
		for i := range rows {
			rows[i] = sale{int64(i), north, int32(i), math.Sqrt(float64(i))}
		}
		lake := (*table.Lake)(must(handle.Open(t.TempDir(), engine.Options{Memory: 2 << 20, NoMaintenance: true, FS: fs})))
		defer lake.Close()
		sales := must(typed.Open[sale](ctx, lake, "sales"))
		must(sales.Put(ctx, rows...))
		fs.bytes.Store(0)
		v := must(view.Create(ctx, lake, "v", view.Spec{From: "sales", GroupBy: []string{groupBy}, Select: "sum(weight), count(shop), count(amount)"}))
		bytes = append(bytes, fs.bytes.Load())

		changed := rows[:count/20]
		for i := range changed {
			changed[i].Amount += count / 2
		}
		must(sales.Put(ctx, changed...))
		fs.bytes.Store(0)
		if r := must(view.Refresh(ctx, v)); r.Recomputed {
			t.Errorf("got %+v, want the changes applied", r)
		}
		bytes = append(bytes, fs.bytes.Swap(0))
		must(0, views.Verify(ctx, (*handle.Table)(v).Engine(), (*handle.Table)(v).ID()))
		return append(bytes, fs.bytes.Load())
	}
	one, many := read("shop"), read("amount")
	for i, step := range []string{"creating", "refreshing", "verifying"} {
		if many[i] > 2*one[i] || one[i] == 0 {
			t.Errorf("%s reads %d bytes for many groups, and %d for one", step, many[i], one[i])
		}
	}
}

func TestMaintenanceRefreshesAViewOfAView(t *testing.T) {
	ctx := t.Context()
	lake, sales := newSales(t, byHand)
	must(view.Create(ctx, lake, "pairs", view.Spec{From: "sales", GroupBy: []string{"shop", "amount"}, Select: "count(*)"}))
	distinct := must(view.Create(ctx, lake, "distinct", view.Spec{From: "pairs", GroupBy: []string{"shop"}, Select: "count(*)"}))
	must(sales.Put(ctx, sale{1, nil, 1, 0}, sale{2, nil, 1, 0}, sale{3, nil, 2, 0}))
	if err := sales.Untyped().Maintain(ctx); err != nil || rowsOf(t, distinct) != "(null) 2" {
		t.Errorf("got %s, %v", rowsOf(t, distinct), err)
	}
}

func TestTheServiceRefreshesAView(t *testing.T) {
	ctx := t.Context()
	lake, sales := newSales(t, table.Options{})
	v := must(view.Create(ctx, lake, "v", byShop("count(*)")))
	must(sales.Put(ctx, sale{1, north, 1, 0}))
	for batch, err := range v.Changes(ctx, table.ChangeQuery{Follow: true}) {
		if must(batch, err).Rows.NumRows() > 0 {
			break
		}
	}
	if got := rowsOf(t, v); got != "north 1" {
		t.Errorf("got %s", got)
	}
}

func TestRefreshesSideBySideCountEachChangeOnce(t *testing.T) {
	ctx := t.Context()
	lake, sales := newSales(t, table.Options{})
	v := must(view.Create(ctx, lake, "v", byShop("count(*)")))
	var writers sync.WaitGroup
	for w := range int64(4) {
		writers.Go(func() {
			for i := range int64(25) {
				commit := must(sales.Put(ctx, sale{100*w + i, north, 1, 0}))
				if r, err := view.Refresh(ctx, v); err != nil || r.Position < commit.Number {
					t.Errorf("after commit %d got %+v, %v", commit.Number, r, err)
				}
			}
		})
	}
	writers.Wait()
	wantRefreshed(t, v, "north 100")
}

// BenchmarkRefresh compares computing a view of a million rows with refreshing it after 100 of them changed.
func BenchmarkRefresh(b *testing.B) {
	ctx, rows := b.Context(), make([]sale, 1_000_000)
	for i := range rows {
		rows[i] = sale{int64(i), new(fmt.Sprint("shop ", i%1000)), int32(i), float64(i) / 7}
	}
	lake, sales := newSales(b, byHand, rows...)
	spec := byShop("count(*), sum(amount), avg(weight), max(amount)")
	b.Run("anew", func(b *testing.B) {
		for b.Loop() {
			must(view.Create(ctx, lake, "v", spec))
			must(0, lake.Drop(ctx, "v"))
		}
	})
	v, n := must(view.Create(ctx, lake, "v", spec)), 0
	for name, row := range map[string]func(int) int{
		"changed":  func(n int) int { return n * 7919 % len(rows) },
		"extremes": func(n int) int { return len(rows) - 1 - n%len(rows) },
		"rescan":   func(n int) int { return len(rows) - 1 - n%100*1000 - n/100%1000 },
	} {
		n = 0
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				changed := make([]sale, 100)
				for i := range changed {
					changed[i] = rows[row(n)]
					changed[i].Amount, n = -int32(n), n+1
				}
				must(sales.Put(ctx, changed...))
				b.StartTimer()
				must(view.Refresh(ctx, v))
			}
		})
	}
}

func TestVerifyFindsAViewThatDiffersFromItsQuery(t *testing.T) {
	for name, missed := range map[string]sale{"another sum": {1, north, 6, 0}, "a new group": {3, nil, 0, 0}, "a group gone": {2, north, 0, 0}} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			lake, sales := newSales(t, byHand, sale{1, north, 5, 0}, sale{2, south, 7, 0})
			h := (*handle.Table)(must(view.Create(ctx, lake, "v", byShop("sum(amount)"))))
			eng, id := h.Engine(), h.ID()
			must(sales.Put(ctx, missed))
			must(lake.Verify(ctx)) // to lag is no fault
			must(eng.Log.Commit(ctx, id, manifest.Write{Refresh: &manifest.Refresh{From: 1, To: 2}}))
			const want = `view "v" does not hold what its query gives at commit 2 of table "sales"; drop it and create it again`
			if v, err := lake.Verify(ctx); !errors.Is(err, table.ErrCorrupt) || len(v.Damage) != 1 || v.Damage[0].Table != "v" || v.Damage[0].Problem != want {
				t.Errorf("got %v and %v", v.Damage, err)
			}
		})
	}
}
