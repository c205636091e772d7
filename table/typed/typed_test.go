package typed_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/typed"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLake(t testing.TB) *table.Lake {
	lake := must(table.Open(t.TempDir(), table.Options{}))
	t.Cleanup(func() { lake.Close() })
	return lake
}

func wantInvalid(t *testing.T, err error, reason string) {
	t.Helper()
	if !errors.Is(err, table.ErrInvalid) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want ErrInvalid with %q", err, reason)
	}
}

type (
	level int8
	audit struct {
		By   string
		Name string // hidden by everything.Name
	}
	Extra      struct{ A, B int }
	everything struct {
		ID int `tarn:",key"`
		audit
		*Extra
		Name     string
		OK       bool
		Level    level
		Big      uint64
		Ratio    float32
		Wait     time.Duration
		HTTPCode *uint16
		Note     sql.NullString
		Seen     sql.Null[time.Time]
		At       time.Time
		Day      time.Time `tarn:",date"`
		Price    *big.Rat  `tarn:",decimal(9,2)"`
		Cost     float64   `tarn:",decimal(9,2)"`
		Blob     []byte
		Hash     [2]byte
		Address  netip.Addr
		Raw      json.RawMessage
		UserIDs  []int
		Labels   map[string]string `tarn:"tags"`
		Skipped  chan int          `tarn:"-"`
	}
)

func TestFieldsBecomeColumns(t *testing.T) {
	var got []string
	for _, f := range must(typed.SpecOf[everything]()).Schema.Fields() {
		got = append(got, f.Name+" "+table.TypeName(f))
	}
	const want = "id int64, by string, a int64, b int64, name string, ok bool, level int32, big decimal(20,0), ratio float32, " +
		"wait int64, http_code int32, note string, seen timestamptz, at timestamptz, day date, price decimal(9,2), " +
		"cost decimal(9,2), blob binary, hash binary, address string, raw json, user_ids json, tags json"
	if strings.Join(got, ", ") != want {
		t.Errorf("the columns are %s", strings.Join(got, ", "))
	}
}

func TestEveryKindOfFieldComesBack(t *testing.T) {
	ctx, at := t.Context(), time.Date(1969, 3, 1, 10, 0, 0, 1000, time.UTC)
	things := must(typed.Open[everything](ctx, newLake(t), "things"))
	rows := make([]everything, 1000)
	for i := range rows {
		rows[i].ID = i
		if i%3 > 0 {
			rows[i] = everything{
				i, audit{By: fmt.Sprint(i)}, &Extra{0, i}, "é", true, -7, math.MaxUint64, 0.1, time.Hour, new(uint16(i)),
				sql.NullString{Valid: true}, sql.Null[time.Time]{V: at, Valid: true}, at, at.Truncate(24 * time.Hour), big.NewRat(5, 4),
				19.99, []byte{0, 255}, [2]byte{1, 2}, netip.IPv6Loopback(), json.RawMessage(`{"a":1}`), []int{i}, map[string]string{"k": "v"}, nil,
			}
		}
	}
	must(things.Put(ctx, rows...))
	got := make([]everything, len(rows))
	for row, err := range things.All(ctx) {
		got[must(row, err).ID] = row
	}
	for i, want := range rows {
		if !reflect.DeepEqual(got[i], want) {
			t.Fatalf("got %+v, want %+v", got[i], want)
		}
	}
	if got := must(things.Get(ctx, 500)); !reflect.DeepEqual(got, rows[500]) {
		t.Errorf("got %+v, want %+v", got, rows[500])
	}
	zeroes := "name = '' and not ok and level = 0 and at is not null and blob = '' and raw is null and user_ids is null and a is null and note is null"
	if n := must(things.Untyped().Count(ctx, table.Query{Where: zeroes})); n != 334 {
		t.Errorf("%d rows hold zero values, want 334", n)
	}
}

type video struct {
	Region string `tarn:",key,partition"`
	ID     int32  `tarn:",key"`
	Title  string
	Plays  int64 `tarn:",sum"`
	Views  int64 `tarn:",group=stats"`
	Likes  int64 `tarn:",group=stats"`
	At     int64 `tarn:",group=stats,order"`
}

func TestUpdatesAndDeletesFollowTheTags(t *testing.T) {
	ctx := t.Context()
	videos := must(typed.Open[video](ctx, newLake(t), "videos"))
	must(videos.Put(ctx, video{"eu", 1, "a", 1, 10, 2, 5}, video{"eu", 2, "b", 1, 20, 2, 5}, video{"us", 1, "c", 1, 30, 2, 5}))
	must(videos.Update(ctx, []string{"views", "plays"}, video{"eu", 1, "", 2, 11, 0, 6}, video{"eu", 2, "", 2, 21, 0, 4}))
	must(videos.DeleteRows(ctx, video{Region: "eu", ID: 1, At: 5}))
	must(videos.Delete(ctx, "us", 1))

	rows, found, err := videos.Lookup(ctx, []table.Key{{"eu", 2}, {"us", 1}, {"eu", 1}})
	if got := fmt.Sprint(rows, found, err); got != "[{eu 2 b 3 20 2 5} {eu 1 a 3 11 2 6}] [0 2] <nil>" {
		t.Errorf("got %s", got)
	}
	if _, err := videos.Get(ctx, "us", 1); !errors.Is(err, table.ErrNotFound) {
		t.Errorf("the deleted row gives %v", err)
	}
	_, err = videos.Update(ctx, []string{"Views"}, video{})
	wantInvalid(t, err, `did you mean "views"`)
	_, err = videos.Delete(ctx, "eu")
	wantInvalid(t, err, "has 2 columns")
}

func TestAStructMayHaveSomeColumnsAndNullReadsAsZero(t *testing.T) {
	type counts struct {
		VideoID int8
		Views   uint64
	}
	type title struct {
		VideoID int
		Title   string
		Views   *int
	}
	ctx := t.Context()
	untyped := must(newLake(t).Create(ctx, "t", table.Spec{
		Schema: must(table.ParseSchema("videoId int32, title string, views int64")), Key: []string{"videoId"},
	}))
	some, titles := must(typed.For[counts](ctx, untyped)), must(typed.For[title](ctx, untyped))
	must(some.Put(ctx, counts{1, 7}))
	if got := must(titles.Get(ctx, 1)); got.Title != "" || *got.Views != 7 {
		t.Errorf("got %+v", got)
	}
	must(titles.Put(ctx, title{VideoID: 300}))
	_, err := some.Get(ctx, 300)
	wantInvalid(t, err, `field VideoID (int8) cannot hold a value of column "videoId": 300 is out of range`)
}

func errorOf[T any](t *testing.T, lake *table.Lake) error {
	_, err := typed.Open[T](t.Context(), lake, "videos")
	return err
}

func TestAStructThatDoesNotFitIsRefusedWithTheReason(t *testing.T) {
	type loop struct{ *loop }
	lake := newLake(t)
	must(typed.Open[video](t.Context(), lake, "videos"))
	wantInvalid(t, errorOf[*video](t, lake), "must be structs")
	wantInvalid(t, errorOf[struct{}](t, lake), "no exported field")
	wantInvalid(t, errorOf[loop](t, lake), "embeds itself")
	wantInvalid(t, errorOf[struct{ F func() }](t, lake), "no column type holds")
	wantInvalid(t, errorOf[struct{ Titel string }](t, lake), `did you mean "title"`)
	wantInvalid(t, errorOf[struct{ Title int }](t, lake), "does not go with a column of type string")
	wantInvalid(t, errorOf[struct{ ID, Id int }](t, lake), `both column "id"`) //nolint:revive // the clash is the test
	wantInvalid(t, errorOf[struct {
		Title string `tarn:",key"`
	}](t, lake), `its tag says "key"`)
	wantInvalid(t, errorOf[struct {
		Title string `tarn:",omitempty"`
	}](t, lake), `unknown option "omitempty"`)
}

func TestABadRowIsNamedAndNothingIsWritten(t *testing.T) {
	type event struct {
		At   time.Time `tarn:",key"`
		Text string
	}
	ctx, rows := t.Context(), make([]event, 40_000)
	events := must(typed.Open[event](ctx, newLake(t), "events"))
	for column, bad := range map[string]event{"at": {At: time.Unix(0, 1)}, "text": {Text: "\xff"}} {
		rows[39_000] = bad
		_, err := events.Put(ctx, rows...)
		if e, ok := errors.AsType[*table.RowError](err); !ok || e.Row != 39_000 || e.Column != column {
			t.Errorf("got %v, want row 39000, column %s", err, column)
		}
	}
	for row, err := range events.All(ctx) {
		t.Errorf("the table has %v, %v", row, err)
	}
}

func BenchmarkConvert(b *testing.B) {
	videos, rows := must(typed.Open[video](b.Context(), newLake(b), "videos")), make([]video, 10_000)
	for i := range rows {
		rows[i] = video{Region: "eu", ID: int32(i), Title: fmt.Sprint("title ", i)}
	}
	b.Run("batch", func(b *testing.B) {
		for b.Loop() {
			must(videos.Batch(rows...)).Release()
		}
	})
	b.Run("rows", func(b *testing.B) {
		for batch := must(videos.Batch(rows...)); b.Loop(); {
			must(videos.Rows(batch))
		}
	})
}

func TestATableEvolvesWhenItsStructGainsFields(t *testing.T) {
	type before struct {
		ID int64 `tarn:",key"`
	}
	type UUID [16]byte
	type after struct {
		ID    int64  `tarn:",key"`
		State string `tarn:",default='new, unread'"`
		Owner *UUID
	}
	type rekeyed struct {
		ID    int64 `tarn:",key"`
		Extra int64
		Shard int64 `tarn:",key"`
	}
	ctx, lake := t.Context(), newLake(t)
	must(must(typed.Open[before](ctx, lake, "t")).Put(ctx, before{1}))
	_, err := typed.Open[after](ctx, lake, "t")
	wantInvalid(t, err, "State")
	_, err = typed.OpenWith[rekeyed](ctx, lake, "t", typed.Options{Evolve: true})
	wantInvalid(t, err, "key")
	for range 2 {
		evolved := must(typed.OpenWith[after](ctx, lake, "t", typed.Options{Evolve: true, ExactTypes: true}))
		if got := must(evolved.Get(ctx, 1)); got != (after{1, "new, unread", nil}) {
			t.Errorf("the old row is %+v", got)
		}
	}
	stored := must(lake.Table(ctx, "t"))
	if s := must(stored.Schema(ctx)); s.NumFields() != 3 || table.TypeName(s.Field(2)) != "uuid" || must(stored.Describe(ctx)).Commit != 2 {
		t.Errorf("the table has %v", s)
	}
}

func TestATableGainsTheGroupOfANewField(t *testing.T) {
	type before struct {
		ID int64 `tarn:",key"`
	}
	type after struct {
		ID      int64   `tarn:",key"`
		Score   float64 `tarn:",group=model"`
		Version int64   `tarn:",group=model,order"`
	}
	ctx, lake := t.Context(), newLake(t)
	must(typed.Open[before](ctx, lake, "t"))
	evolved := must(typed.OpenWith[after](ctx, lake, "t", typed.Options{Evolve: true}))
	must(evolved.Put(ctx, after{1, 0.5, 2}, after{1, 0.25, 1}))
	if got := must(evolved.Get(ctx, 1)); got != (after{1, 0.5, 2}) {
		t.Errorf("the row is %+v, so the group is not ordered", got)
	}
}
