package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzParse holds the scanner to encoding/json.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{` {"a" : [1, -0.5e+3, true, null], "b\n":{}} `, `"\u00e9\ud83d\ude00\/ and some more text"`, `"\ud83d"`, "\"\t\"",
		`01`, `1.`, `-`, `[1,]`, `{"a"}`, `{"a":1,}`, `nul`, `1 2`, `123456789012345678`, `"\x"`, strings.Repeat("[", 1001)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		v, err := Parse(src)
		if !errors.Is(err, errDeep) && (err == nil) != json.Valid(src) {
			t.Fatalf("%q: %v", src, err)
		}
		if err != nil || !utf8.Valid(src) {
			return
		}
		var compact bytes.Buffer
		_ = json.Compact(&compact, src)
		if compact.String() != string(AppendCompact(nil, src)) {
			t.Errorf("%q is compacted to %q", src, AppendCompact(nil, src))
		}
		if got := string(appendAgain(nil, v)); got != compact.String() {
			t.Errorf("the parts of %q make %q", src, got)
		}
		var want, back string
		if text, err := v.Text(); v.Kind == String && err == nil {
			_, _ = json.Unmarshal(src, &want), json.Unmarshal(AppendQuoted(nil, text), &back)
			if string(text) != want || back != want {
				t.Errorf("%q is %q, and quoted again %q", src, text, back)
			}
		}
	})
}

// appendAgain puts a value together from its parts.
func appendAgain(dst []byte, v Value) []byte {
	if v.Kind != Object && v.Kind != Array {
		return append(dst, v.Raw...)
	}
	dst = append(dst, v.Raw[0])
	for name, value := range v.Members() {
		dst = append(appendAgain(append(appendAgain(dst, name), ':'), value), ',')
	}
	for value := range v.Elements() {
		dst = append(appendAgain(dst, value), ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), v.Raw[len(v.Raw)-1])
}
