package storetest

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
)

// Op is a method of a store.
type Op string

// The methods.
const (
	Create Op = "Create"
	Put    Op = "Put"
	Get    Op = "Get"
	ReadAt Op = "ReadAt"
	List   Op = "List"
	Delete Op = "Delete"
)

// Call is one call of a store. A Delete of many objects is a call for each.
type Call struct {
	N    int // counted from 1
	Op   Op
	Name string // for List, the prefix
}

// Fault is what befalls a call. The zero value is nothing.
type Fault struct {
	Delay     time.Duration // before the call
	Fail      bool          // it is not made, and gives a passing error
	Cut       bool          // it is made, and gives a passing error
	Repeat    bool          // it is made twice, and gives the second answer
	Overwrite bool          // a Create replaces what is there
}

// Rule decides each call's fault. It may block, and is called from many goroutines.
type Rule func(Call) Fault

// Random returns a rule that fails, cuts, repeats or briefly delays a share of all calls, by a seed and the call's number.
func Random(seed uint64, rate float64) Rule {
	return func(c Call) Fault {
		r := rand.New(rand.NewPCG(seed, uint64(c.N)))
		if r.Float64() >= rate {
			return Fault{}
		}
		return []Fault{{Fail: true}, {Cut: true}, {Repeat: true}, {Delay: time.Duration(r.IntN(5000)) * time.Microsecond}}[r.IntN(4)]
	}
}

// Counts says how much a store was used.
type Counts struct {
	Calls, Writes int   // Writes are those of Create, Put and Delete
	Lists         int   // calls of List
	Fetched, Sent int64 // bytes of objects
}

// Faulty counts the calls of a store, and brings faults to them.
type Faulty struct {
	inner store.Store

	mu     sync.Mutex
	rule   Rule
	counts Counts
}

// Wrap returns a Faulty with no rule.
func Wrap(inner store.Store) *Faulty { return &Faulty{inner: inner} }

// SetRule sets the rule for later calls. Nil is none.
func (f *Faulty) SetRule(rule Rule) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rule = rule
}

// Counts returns the counts so far.
func (f *Faulty) Counts() Counts {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts
}

// call makes one call under the rule. do returns how many bytes it moved.
func (f *Faulty) call(ctx context.Context, op Op, name string, do func(Fault) (int64, error)) error {
	f.mu.Lock()
	f.counts.Calls++
	c, rule, moved := Call{f.counts.Calls, op, name}, f.rule, &f.counts.Fetched
	switch op {
	case Create, Put, Delete:
		f.counts.Writes++
		moved = &f.counts.Sent
	case List:
		f.counts.Lists++
	}
	f.mu.Unlock()

	var befalls Fault
	if rule != nil {
		befalls = rule(c)
	}
	if befalls.Delay > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(befalls.Delay):
		}
	}
	if !befalls.Fail {
		if befalls.Repeat {
			_, _ = do(befalls) // this answer is lost
		}
		n, err := do(befalls)
		if err == nil {
			f.mu.Lock()
			*moved += n
			f.mu.Unlock()
		}
		if !befalls.Cut {
			return err
		}
	}
	return fault.Errorf(store.ErrUnavailable, "%s/%s: the test failed this %s, call %d", f.URL(), name, op, c.N)
}

// URL implements store.Store.
func (f *Faulty) URL() string { return f.inner.URL() }

// Create implements store.Store.
func (f *Faulty) Create(ctx context.Context, name string, data []byte) error {
	size := int64(len(data))
	return f.call(ctx, Create, name, func(befalls Fault) (int64, error) {
		if befalls.Overwrite {
			return size, f.inner.Put(ctx, name, bytes.NewReader(data), size)
		}
		return size, f.inner.Create(ctx, name, data)
	})
}

// Put implements store.Store.
func (f *Faulty) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	return f.call(ctx, Put, name, func(Fault) (int64, error) { return size, f.inner.Put(ctx, name, content, size) })
}

// Get implements store.Store.
func (f *Faulty) Get(ctx context.Context, name string) (data []byte, err error) {
	err = f.call(ctx, Get, name, func(Fault) (_ int64, err error) {
		data, err = f.inner.Get(ctx, name)
		return int64(len(data)), err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// ReadAt implements store.Store.
func (f *Faulty) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	err := f.call(ctx, ReadAt, name, func(Fault) (int64, error) { return int64(len(p)), f.inner.ReadAt(ctx, name, p, offset) })
	if err != nil {
		clear(p[len(p)/2:]) // as a body that was cut
	}
	return err
}

// List implements store.Store.
func (f *Faulty) List(ctx context.Context, prefix, after string) (objects []store.Object, err error) {
	err = f.call(ctx, List, prefix, func(Fault) (_ int64, err error) {
		objects, err = f.inner.List(ctx, prefix, after)
		return 0, err
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Delete implements store.Store. It goes from the last name to the first, since no order is promised.
func (f *Faulty) Delete(ctx context.Context, names ...string) error {
	for i := len(names) - 1; i >= 0; i-- {
		if err := f.call(ctx, Delete, names[i], func(Fault) (int64, error) { return 0, f.inner.Delete(ctx, names[i]) }); err != nil {
			return err
		}
	}
	return nil
}
