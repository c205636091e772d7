package simulation

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// sized prepares a call whose input has some size. The limits of input files are tested in package format.
type sized func(t *testing.T, lake *table.Lake, size int) func(context.Context) error

func schemaOf(t *testing.T, text string) *arrow.Schema {
	s, err := table.ParseSchema(text)
	check(t, err)
	return s
}

func creating(spec func(size int) (name string, spec table.Spec)) sized {
	return func(_ *testing.T, lake *table.Lake, size int) func(context.Context) error {
		name, s := spec(size)
		return func(ctx context.Context) error {
			_, err := lake.Create(ctx, name, s)
			return err
		}
	}
}

func integerColumns(n int) *arrow.Schema {
	fields := make([]arrow.Field, n)
	for i := range fields {
		fields[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: arrow.PrimitiveTypes.Int64}
	}
	return arrow.NewSchema(fields, nil)
}

func stringBatch(t *testing.T, values ...string) arrow.RecordBatch {
	b := array.NewRecordBuilder(memory.DefaultAllocator, schemaOf(t, "c string"))
	b.Field(0).(*array.StringBuilder).AppendValues(values, nil)
	return b.NewRecordBatch()
}

// writing writes strings to a table whose only column is "c".
func writing(typ string, spec table.Spec, values func(size int) []string) sized {
	return func(t *testing.T, lake *table.Lake, size int) func(context.Context) error {
		spec.Schema = schemaOf(t, "c "+typ)
		target, err := lake.Create(t.Context(), "t", spec)
		check(t, err)
		batch := stringBatch(t, values(size)...)
		return func(ctx context.Context) error {
			_, err := target.Write(ctx, batch)
			return err
		}
	}
}

func using(use func(ctx context.Context, t *table.Table, size int) error) sized {
	return func(t *testing.T, lake *table.Lake, size int) func(context.Context) error {
		target, err := lake.Create(t.Context(), "t", table.Spec{Schema: integerColumns(1)})
		check(t, err)
		return func(ctx context.Context) error { return use(ctx, target, size) }
	}
}

func oneLong(size int) []string { return []string{strings.Repeat("x", size)} }

func numbers(size int) (values []string) {
	for i := range size {
		values = append(values, fmt.Sprint(i))
	}
	return values
}

var limits = []struct {
	name string
	most int
	call sized
}{
	{"value", limit.ValueBytes, writing("string", table.Spec{}, oneLong)},
	{"nested value", limit.ValueBytes, func(t *testing.T, lake *table.Lake, size int) func(context.Context) error {
		b := array.NewRecordBuilder(memory.DefaultAllocator, schemaOf(t, "c list<string>"))
		b.Field(0).(*array.ListBuilder).Append(true)
		b.Field(0).(*array.ListBuilder).ValueBuilder().(*array.StringBuilder).AppendValues([]string{"", oneLong(size - 12)[0]}, nil) // and three offsets
		target, err := lake.Create(t.Context(), "t", table.Spec{Schema: b.Schema()})
		check(t, err)
		batch := b.NewRecordBatch()
		return func(ctx context.Context) error {
			_, err := target.Write(ctx, batch)
			return err
		}
	}},
	{"type depth", limit.TypeDepth, func(t *testing.T, lake *table.Lake, size int) func(context.Context) error {
		return func(ctx context.Context) error {
			name := "bool" + strings.Repeat("[]", size)
			if _, err := table.ParseSchema("c " + name); err != nil {
				return err
			}
			return writing(name, table.Spec{}, func(size int) []string {
				return []string{strings.Repeat("[", size) + "true" + strings.Repeat("]", size)}
			})(t, lake, size)(ctx)
		}
	}},
	{"key", limit.KeyBytes, writing("string", table.Spec{Key: []string{"c"}}, func(size int) []string { return oneLong(size - 2) })}, // its end takes two bytes
	{"JSON depth", limit.JSONDepth, writing("json", table.Spec{}, func(size int) []string {
		return []string{strings.Repeat("[", size) + strings.Repeat("]", size)}
	})},
	{"partitions", limit.PartitionsPerCommit, writing("string", table.Spec{PartitionBy: []string{"c"}}, numbers)},
	{"name", limit.NameBytes, creating(func(size int) (string, table.Spec) { return oneLong(size)[0], table.Spec{Schema: integerColumns(1)} })},
	{"columns", limit.Columns, creating(func(size int) (string, table.Spec) { return "t", table.Spec{Schema: integerColumns(size)} })},
	{"buckets", limit.Buckets, creating(func(size int) (string, table.Spec) {
		return "t", table.Spec{Schema: integerColumns(1), Key: []string{"c0"}, Index: table.IndexBucket, Buckets: size}
	})},
	{"groups", limit.Groups, creating(func(size int) (string, table.Spec) {
		spec := table.Spec{Schema: integerColumns(size), Key: []string{"c0"}}
		for i := 1; i < size; i++ { // beside the default group
			spec.Groups = append(spec.Groups, table.Group{Name: fmt.Sprint("g", i), Columns: []string{fmt.Sprint("c", i)}})
		}
		return "t", spec
	})},
	{"filter depth", limit.FilterDepth, using(func(ctx context.Context, t *table.Table, size int) error {
		_, err := t.Count(ctx, table.Query{Where: strings.Repeat("(", size) + "c0 = 1" + strings.Repeat(")", size)})
		return err
	})},
	{"state", limit.StateBytes, using(func(ctx context.Context, t *table.Table, size int) error {
		s, err := t.OpenStream(ctx, "s", table.StreamOptions{})
		if err == nil {
			_, err = s.Write(ctx, nil, table.Checkpoint{Epoch: new(int64(1)), State: make([]byte, size)})
		}
		return err
	})},
}

// attempt makes a call on a new lake, and returns what it allocated.
func attempt(t *testing.T, prepare sized, size int) (allocated uint64, err error) {
	lake, err := openLake(lakeDir, engine.Options{FS: disktest.New(), NoMaintenance: true})
	check(t, err)
	defer lake.Close()
	call := prepare(t, lake, size)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err = call(t.Context())
	runtime.ReadMemStats(&after)
	_, damage := lake.Verify(t.Context())
	check(t, damage)
	return after.TotalAlloc - before.TotalAlloc, err
}

func TestEachLimitCanBeReachedAndNotPassed(t *testing.T) {
	for _, l := range limits {
		t.Run(l.name, func(t *testing.T) {
			allocated, err := attempt(t, l.call, l.most+1)
			if !errors.Is(err, table.ErrInvalid) || len(err.Error()) > 600 {
				t.Fatalf("past the limit: %.700v", err)
			}
			t.Log(err)
			if allocated > 100<<20 {
				t.Errorf("the refusal allocated %d MiB", allocated>>20)
			}
			if l.most < limit.PartitionsPerCommit || *long {
				_, err = attempt(t, l.call, l.most)
				check(t, during(err, "at the limit"))
			}
		})
	}
}

func TestATableAtItsLimitOfBucketsTakesRowsButNoMoreBuckets(t *testing.T) {
	const buckets, most = 1 << 15, limit.TableBuckets >> 15
	ctx := t.Context()
	lake, err := openLake(lakeDir, engine.Options{FS: disktest.New(), NoMaintenance: true})
	check(t, err)
	defer lake.Close()
	full, err := lake.Create(ctx, "t", table.Spec{Schema: schemaOf(t, "c string"), Key: []string{"c"}, PartitionBy: []string{"c"}, Buckets: buckets})
	check(t, err)
	put := func(partitions ...string) error {
		_, err := full.Write(ctx, stringBatch(t, partitions...))
		return err
	}
	refused := func(err error, want string) {
		t.Helper()
		if !errors.Is(err, table.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	const tooMany = `with 32768 buckets in each, table "t" may have 128 partitions at most`
	refused(put(numbers(most+1)...), "row 128: "+tooMany)
	check(t, put(numbers(most)...))
	refused(put("0", "new"), "row 1: "+tooMany)
	refused(full.Grow(ctx), "cannot grow: its 128 partitions may have at most 4194304 buckets between them")
	check(t, put("0"))
}
