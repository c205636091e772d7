//go:build cgo

package duck

import (
	"strings"
	"testing"
)

func TestAParameterThatNestsWithoutEndIsRefused(t *testing.T) {
	type pointer *pointer
	var self any
	var own pointer
	self, own = &self, &own
	list := []any{nil}
	list[0] = list
	for want, params := range map[string][]any{"refers to itself": {self, own, []any{self}, list, &list}, "unsupported type": {make(chan int)}} {
		for _, param := range params {
			if _, err := Normalize(param); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("a %T gives %v", param, err)
			}
		}
	}
	if got, err := Normalize(new(any(new(7)))); got != int64(7) || err != nil {
		t.Errorf("two pointers give %v and %v", got, err)
	}
}
