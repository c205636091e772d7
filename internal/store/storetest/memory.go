// Package storetest has stores for tests: one in memory, and one that brings faults to another. [Check] holds any
// store to the rules of the interface.
package storetest

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/store"
)

// Memory is a store in memory.
type Memory struct {
	Now func() time.Time // the store's clock

	mu      sync.Mutex
	objects map[string]object
}

type object struct {
	data     []byte // never changed
	modified time.Time
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{Now: time.Now, objects: map[string]object{}} }

// URL implements store.Store.
func (m *Memory) URL() string { return "memory://remote" }

// Create implements store.Store.
func (m *Memory) Create(ctx context.Context, name string, data []byte) error {
	return m.write(ctx, name, slices.Clone(data), false)
}

// Put implements store.Store.
func (m *Memory) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(content, 0, size), data); err != nil {
		return err
	}
	return m.write(ctx, name, data, true)
}

func (m *Memory) write(ctx context.Context, name string, data []byte, replace bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.objects[name]; ok && !replace {
		return store.Taken(m, name)
	}
	m.objects[name] = object{data, m.Now()}
	return nil
}

func (m *Memory) read(ctx context.Context, name string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	o, ok := m.objects[name]
	if !ok {
		return nil, store.Missing(m, name)
	}
	return o.data, nil
}

// Get implements store.Store.
func (m *Memory) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := m.read(ctx, name)
	return slices.Clone(data), err
}

// ReadAt implements store.Store.
func (m *Memory) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	data, err := m.read(ctx, name)
	if err != nil {
		return err
	}
	if end := offset + int64(len(p)); end > int64(len(data)) {
		return store.TooShort(m, name, end)
	}
	copy(p, data[offset:])
	return nil
}

// List implements store.Store.
func (m *Memory) List(ctx context.Context, prefix, after string) ([]store.Object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var objects []store.Object
	for _, name := range slices.Sorted(maps.Keys(m.objects)) {
		if o := m.objects[name]; strings.HasPrefix(name, prefix) && name > after {
			objects = append(objects, store.Object{Name: name, Size: int64(len(o.data)), Modified: o.modified})
		}
	}
	return objects, ctx.Err()
}

// Delete implements store.Store.
func (m *Memory) Delete(ctx context.Context, names ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		delete(m.objects, name)
	}
	return nil
}
