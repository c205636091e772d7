package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tarnlake/tarn/server/command"
)

func FuzzKeysAreReadAsJSONIs(f *testing.F) {
	for _, seed := range []string{`[]`, `[1, "a", true, null]`, `[["a", 1e400], []]`, `[[[1]]]`, `[{}]`, `[1]]`, `[1 2]`, `null`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want []any
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		good := json.Valid(text) && utf8.Valid(text) && d.Decode(&want) == nil && want != nil
		for i, key := range want {
			values, ok := key.([]any)
			if !ok {
				values = []any{key}
			}
			want[i], good = values, good && !slices.ContainsFunc(values, func(v any) bool {
				_, isArray := v.([]any)
				_, isObject := v.(map[string]any)
				return isArray || isObject
			})
		}
		if got, err := parseKeys(text); (err == nil) != good || good && fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("the keys are %q (%v), and not %q", got, err, want)
		}
	})
}

func FuzzParametersAreTakenOrRefused(f *testing.F) {
	for _, seed := range []string{"", "stream=s&epoch=1&state=a+b%00", "overwrite&where=a%3D1", "group=%22a,b%22,c&&time-zone=../x", "state=%zz", "=&="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		var w command.Write
		err := parseParams(query, w.Flags()...)
		if err != nil && statusOf(err) != 400 {
			t.Fatalf("%v has the status %d", err, statusOf(err))
		}
		values, malformed := url.ParseQuery(query)
		if states := values["state"]; err == nil && malformed == nil && states != nil && string(w.Loader.Checkpoint.State) != states[len(states)-1] {
			t.Errorf("the state is %q, and not the last of %q", w.Loader.Checkpoint.State, states)
		}
	})
}

func FuzzAnyNameAndKeyComeThroughAPath(f *testing.F) {
	f.Add("videos", "1", "")
	f.Add("a/b", "..", "%2F é\xff")
	f.Add("*", "…", "rows")
	r := route{segments: strings.Split("/v1/tables/*/rows/…", "/")}
	f.Fuzz(func(t *testing.T, name, first, second string) {
		u, err := url.ParseRequestURI("/v1/tables/" + url.PathEscape(name) + "/rows/" + url.PathEscape(first) + "/" + url.PathEscape(second))
		if err != nil {
			t.Fatal(err)
		}
		segments, err := splitPath(u)
		if args, _ := r.match(segments); !slices.Equal(args, []string{name, first, second}) {
			t.Errorf("the arguments are %q (%v)", args, err)
		}
	})
}
