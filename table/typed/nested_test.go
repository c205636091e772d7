package typed_test

import (
	"database/sql"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/typed"
)

type (
	item struct {
		SKU   string `json:"code"`
		Qty   int16
		Price *big.Rat `tarn:",decimal(9,2)"`
		Note  sql.NullString
		Local int `json:"-"`
	}
	tree struct {
		Label string
		Kids  []tree
	}
	order struct {
		ID     int64 `tarn:",key"`
		Items  []*item
		Point  [2]float32
		Seen   map[int][]time.Time
		Main   *item
		Tree   tree
		Extra  map[string]any
		Counts map[string]uint8 `tarn:",map<string,int64>"`
	}
)

func columnsOf(t *testing.T, of *table.Table) string {
	var columns []string
	for _, f := range must(of.Spec(t.Context())).Schema.Fields() {
		columns = append(columns, f.Name+" "+table.TypeName(f))
	}
	return strings.Join(columns, ", ")
}

func TestNestedValuesComeBack(t *testing.T) {
	ctx, lake := t.Context(), newLake(t)
	const itemType = "struct<code string, qty int32, price decimal(9,2), note string>"
	orders := must(typed.OpenWith[order](ctx, lake, "exact", typed.Options{ExactTypes: true}))
	if got := columnsOf(t, orders.Untyped()); got != "id int64, items list<"+itemType+">, point list<float32>, seen map<int64,list<timestamptz>>, main "+
		itemType+", tree struct<label string, kids list<json>>, extra json, counts map<string,int64>" {
		t.Errorf("the columns are %s", got)
	}
	if got := columnsOf(t, must(typed.Open[order](ctx, lake, "plain")).Untyped()); strings.Count(got, "json") != 6 {
		t.Errorf("without exact types the columns are %s", got)
	}
	rows := make([]order, 900)
	for i := range rows {
		switch rows[i].ID = int64(i); i % 3 {
		case 1:
			rows[i].Items, rows[i].Seen = []*item{}, map[int][]time.Time{}
		case 2:
			rows[i] = order{
				int64(i), []*item{{SKU: "a", Qty: int16(i), Note: sql.NullString{Valid: true}}, nil}, [2]float32{1, 2},
				map[int][]time.Time{2: {time.UnixMicro(5).UTC()}, 1: nil, i + 3: {}}, &item{SKU: "m"}, tree{"root", []tree{{Label: "leaf"}}},
				map[string]any{"k": true}, map[string]uint8{"": 1},
			}
		}
	}
	must(orders.Put(ctx, rows...))
	seen := 0
	for got, err := range orders.All(ctx) {
		if seen++; err != nil || !reflect.DeepEqual(got, rows[got.ID]) {
			t.Fatalf("got %+v (%v), want %+v", got, err, rows[got.ID])
		}
	}
	found, _, err := orders.Lookup(ctx, []table.Key{{2}, {0}, {1}})
	if got := must(orders.Get(ctx, 5)); seen != len(rows) || !reflect.DeepEqual(got, rows[5]) || !reflect.DeepEqual(found, []order{rows[2], rows[0], rows[1]}) {
		t.Errorf("%d rows, and got %+v and %+v (%v)", seen, got, found, err)
	}

	_, err = orders.Put(ctx, order{}, order{Items: []*item{{}, {Price: big.NewRat(1, 3)}}})
	wantInvalid(t, err, `row 1, column "items[1].price"`)
	_, err = orders.Put(ctx, order{Items: []*item{{Price: big.NewRat(1, 8)}}})
	wantInvalid(t, err, `row 0, column "items[0].price"`)

	type some struct {
		ID    int64
		Items []struct{ Qty int8 }
		Main  map[string]any
		Point []any
	}
	part := must(typed.For[some](ctx, orders.Untyped()))
	if got := must(part.Get(ctx, 2)); fmt.Sprint(got) != "{2 [{2} {0}] map[code:m note:<nil> price:<nil> qty:0] [1 2]}" {
		t.Errorf("some of the fields are %v", got)
	}
	_, err = part.Get(ctx, 899)
	wantInvalid(t, err, "899 is out of range")
	_, err = must(typed.For[struct{ Point [3]float32 }](ctx, orders.Untyped())).Get(ctx, 0)
	wantInvalid(t, err, "2 elements")
	_, err = typed.For[struct{ Main struct{ Colour string } }](ctx, orders.Untyped())
	wantInvalid(t, err, `no field "colour"`)
	_, err = typed.For[struct{ Items string }](ctx, orders.Untyped())
	wantInvalid(t, err, "does not go with")
}

func TestEvolvingAddsFieldsWithinAColumn(t *testing.T) {
	type before struct {
		ID    int64 `tarn:",key"`
		Items []struct{ Qty int }
	}
	type after struct {
		ID    int64 `tarn:",key"`
		Items []struct {
			Qty  int
			Tags []string
		}
	}
	ctx, lake, o := t.Context(), newLake(t), typed.Options{Evolve: true, ExactTypes: true}
	must(must(typed.OpenWith[before](ctx, lake, "t", o)).Put(ctx, before{1, []struct{ Qty int }{{7}}}))
	grown := must(typed.OpenWith[after](ctx, lake, "t", o))
	if got := columnsOf(t, grown.Untyped()) + fmt.Sprint(must(grown.Get(ctx, 1))); got != "id int64, items list<struct<qty int64, tags list<string>>>{1 [{7 []}]}" {
		t.Errorf("got %s", got)
	}
}
