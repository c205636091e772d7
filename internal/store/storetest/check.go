package storetest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
)

// Check tests an empty store against the rules of the interface. Its largest object has the given size.
func Check(t *testing.T, s store.Store, largest int) {
	ctx := t.Context()
	want := func(err, class error, name string) {
		t.Helper()
		if !errors.Is(err, class) || err != nil && (store.Passing(err) || !strings.Contains(err.Error(), s.URL()+"/"+name)) {
			t.Fatalf("%s: got %v, want %v", name, err, class)
		}
	}
	list := func(prefix, after string, names ...string) {
		t.Helper()
		objects, err := s.List(ctx, prefix, after)
		if err != nil || !slices.EqualFunc(objects, names, func(o store.Object, name string) bool {
			return o.Name == name && o.Size == int64(len(name)) && time.Since(o.Modified).Abs() < time.Hour
		}) {
			t.Fatalf("listing %q after %q: got %v, %v, want %v", prefix, after, objects, err, names)
		}
	}

	list("", "")
	_, err := s.Get(ctx, "a/1")
	want(err, fault.ErrNotFound, "a/1")
	want(s.ReadAt(ctx, "a/1", make([]byte, 1), 0), fault.ErrNotFound, "a/1")

	names := []string{"a-b", "a/1", "a/2 é+%", "a/b/3", "ab"}
	for _, name := range names {
		want(s.Create(ctx, name, []byte(name)), nil, name)
		want(s.Create(ctx, name, []byte("other")), fault.ErrExists, name)
	}
	list("", "", names...)
	list("a/", "", names[1:4]...)
	list("a/b", "", "a/b/3")
	list("a", "a/1", names[2:]...)
	want(s.ReadAt(ctx, "a/1", make([]byte, 3), 1), fault.ErrCorrupt, "a/1")
	want(s.ReadAt(ctx, "a/1", make([]byte, 1), 3), fault.ErrCorrupt, "a/1")
	want(s.Delete(ctx, "a/1", "never", "a/2 é+%"), nil, "a/1")
	list("a/", "", "a/b/3")

	for _, size := range []int{largest, 100, 0} {
		data := make([]byte, size+7) // Put takes no more than it is told
		_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
		want(s.Put(ctx, "file", bytes.NewReader(data), int64(size)), nil, "file")
		whole, err := s.Get(ctx, "file")
		part := make([]byte, size/2)
		want(errors.Join(err, s.ReadAt(ctx, "file", part, int64(size/3))), nil, "file")
		if !bytes.Equal(whole, data[:size]) || !bytes.HasPrefix(data[size/3:], part) {
			t.Fatalf("an object of %d bytes came back changed", size)
		}
		if err := s.Put(ctx, "cut", bytes.NewReader(data), int64(size+8)); err == nil {
			t.Fatal("content that ends early was stored")
		}
		list("cut", "")
	}

	var racers sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		racers.Go(func() {
			errs[i] = store.Retry(ctx, time.Minute, func() error { return s.Create(ctx, "race", []byte{byte(i)}) })
		})
	}
	racers.Wait()
	winner, err := s.Get(ctx, "race")
	want(err, nil, "race")
	for i, err := range errs {
		if i == int(winner[0]) {
			want(err, nil, "race")
		} else {
			want(err, fault.ErrExists, "race")
		}
	}
}
