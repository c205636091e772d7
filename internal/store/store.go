// Package store is the one door to a remote, so that tests can fail or cut any request. A store holds objects by
// name, and knows nothing of lakes.
package store

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
)

// Store is a place for objects. Their names are paths with slashes. An object appears whole or not at all, and is
// durable once its write has returned. A Store is safe for concurrent use.
//
// Its errors name the object. One that matches [ErrUnavailable] may pass, and a write that fails so may have taken
// effect. Every other error lasts. An object that is not there is fault.ErrNotFound.
type Store interface {
	// URL names the store in messages. It holds no secret.
	URL() string
	// Create writes an object unless there is one of that name, which is fault.ErrExists. That one may be the
	// caller's own, from a request that was sent twice.
	Create(ctx context.Context, name string, data []byte) error
	// Put writes an object of any size, and replaces any of that name.
	Put(ctx context.Context, name string, content io.ReaderAt, size int64) error
	// Get returns all of an object.
	Get(ctx context.Context, name string) ([]byte, error)
	// ReadAt fills p from an offset in an object. An object that is too short is fault.ErrCorrupt.
	ReadAt(ctx context.Context, name string, p []byte, offset int64) error
	// List returns the objects whose names start with prefix and sort after the name after, in order.
	List(ctx context.Context, prefix, after string) ([]Object, error)
	// Delete removes objects, in no set order. One that is not there is no error.
	Delete(ctx context.Context, names ...string) error
}

// Object is an entry of a listing.
type Object struct {
	Name     string
	Size     int64
	Modified time.Time // by the store's clock
}

// ErrUnavailable is the class of an outage, of throttling and of a timeout.
var ErrUnavailable = errors.New("the remote is unavailable")

// Passing reports whether a request that failed with err may succeed later, as it is.
func Passing(err error) bool { return errors.Is(err, ErrUnavailable) }

// Retry calls try until its error is not a passing one, or for as long as limit. It pauses longer each time.
func Retry(ctx context.Context, limit time.Duration, try func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := try()
		if !Passing(err) || time.Until(deadline) < pause {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

// Missing is a store's error for an object that is not there.
func Missing(s Store, name string) error {
	return fault.NotFoundf("%s/%s does not exist", s.URL(), name)
}

// Taken is a store's error for a Create of an object that is there.
func Taken(s Store, name string) error {
	return fault.Errorf(fault.ErrExists, "%s/%s already exists", s.URL(), name)
}

// TooShort is a store's error for a ReadAt beyond an object's end.
func TooShort(s Store, name string, end int64) error {
	return fault.Corruptf("%s/%s is cut short: it should have at least %d bytes", s.URL(), name, end)
}
