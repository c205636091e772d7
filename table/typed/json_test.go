package typed_test

import (
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"testing"

	"github.com/tarnlake/tarn/table/typed"
)

type holder[T any] struct {
	ID  int `tarn:",key"`
	Doc T   `tarn:",json"`
}

// through writes a value as a W and reads it as an R. It also returns the JSON that was stored.
func through[R, W any](t *testing.T, doc W) (read R, stored string, err error) {
	written := must(typed.Open[holder[W]](t.Context(), newLake(t), "t"))
	if _, err := written.Put(t.Context(), holder[W]{1, doc}); err != nil {
		return read, "", err
	}
	text := must(must(typed.For[holder[string]](t.Context(), written.Untyped())).Get(t.Context(), 1))
	row, err := must(typed.For[holder[R]](t.Context(), written.Untyped())).Get(t.Context(), 1)
	return row.Doc, text.Doc, err
}

func TestANumberInAnAnyKeepsItsDigits(t *testing.T) {
	type nested struct {
		List []any
		ByID map[int]struct{ V any }
	}
	numbers := []any{
		7.0, 0.1, float64(1 << 53), 1e18, 1.2345678901234568e18, 1e300, int64(1<<53 + 1), int64(1 << 60), int64(1234567890123456800),
		int64(math.MinInt64), uint64(math.MaxUint64), json.Number("123456789012345678901234567890"), json.Number("0.1234567890123456789012"),
		json.Number("1e999"), json.Number("1e-999"), nil,
	}
	want := map[string]*nested{"k": {[]any{map[string]any{"n": numbers}}, map[int]struct{ V any }{1: {int64(1<<53 + 1)}, 2: {2.0}}}}
	if got, _, err := through[map[string]*nested](t, want); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v (%v), want %#v", got["k"], err, want["k"])
	}
	got, _, err := through[any](t, "[7, 0.10000000000000001, 1000000000000000000, 0.50000000000000000000, -0.000000000000000000]")
	if want := []any{7.0, 0.1, 1e18, 0.5, 0.0}; err != nil || !reflect.DeepEqual(got, any(want)) {
		t.Errorf("numbers that a float64 holds read as %#v (%v)", got, err)
	}
}

type rawText struct{ text string }

func (r rawText) MarshalText() ([]byte, error) { return []byte(r.text), nil }

func TestTextThatIsNotUTF8IsRefusedAtAnyDepth(t *testing.T) {
	for _, doc := range []any{
		"\xff", map[string]int{"\xff": 1}, []*struct{ S [1]string }{{[1]string{"a\xc3"}}}, rawText{"\xff"}, map[rawText]int{{"\xff"}: 1},
		struct{ audit }{audit{By: "\xff"}},
	} {
		_, _, err := through[any](t, doc)
		wantInvalid(t, err, "is not UTF-8")
	}
	_, _, err := through[any](t, []string{"\xff"})
	wantInvalid(t, err, "is not UTF-8")
	_, _, err = through[[]string](t, `["\ud800"]`)
	wantInvalid(t, err, "surrogate")
	if got, _, err := through[[]string](t, []string{"\ufffd", `\ufffd`, `\ud800`, "😀"}); err != nil || len(got) != 4 {
		t.Errorf("text that only looks wrong gave %q (%v)", got, err)
	}
}

type (
	credentials struct {
		Token string `tarn:"-"`
		User  string `json:"user"`
	}
	account struct {
		credentials
		*Extra
		Address  netip.Addr
		Count    int        `json:",string"`
		Note     string     `json:",omitempty"`
		Parent   *account   `tarn:"-"`
		Done     chan bool  `tarn:"-"`
		Children []*account `json:",omitempty"`
		Other    any        `json:",omitempty"`
	}
)

func TestASkippedFieldIsSkippedAtAnyDepth(t *testing.T) {
	secret := credentials{"\xff", "ann"}
	root := &account{credentials: secret, Extra: &Extra{A: 1}, Other: map[string]credentials{"k": secret}}
	root.Children = []*account{nil, {Parent: root, Address: netip.IPv6Loopback()}}
	_, stored, err := through[account](t, root)
	const want = `{"user":"ann","A":1,"B":0,"Address":"","Count":"0","Children":[null,{"user":"","Address":"::1","Count":"0"}],"Other":{"k":{"user":"ann"}}}`
	if err != nil || stored != want || root.Token == "" {
		t.Errorf("stored %s (%v), want %s, and the value as it was", stored, err, want)
	}
	got, _, err := through[map[string][]account](t, `{"k":[{"Token":"old","user":"ann"}]}`)
	if err != nil || got["k"][0].credentials != (credentials{User: "ann"}) {
		t.Errorf("a skipped field that was stored reads as %+v (%v)", got, err)
	}
	root.Other = root
	_, _, err = through[account](t, root)
	wantInvalid(t, err, "holds itself")
}
