package index_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

func keysOf(key ...*column.Vector) *index.Keys {
	keys := new(index.Keys)
	keys.Append(&schema.Schema{}, key)
	return keys
}

func TestEncodingAndHashNeverChange(t *testing.T) {
	narrow, wide, name := column.New(schema.Of(schema.Int32)), column.New(schema.Of(schema.Int64)), column.New(schema.Of(schema.String))
	narrow.AppendInt(-2)
	wide.AppendInt(-2)
	name.AppendBytes([]byte("a\x00b"))
	for want, keys := range map[string][]*index.Keys{
		"7ffffffffffffffe":             {keysOf(narrow), keysOf(wide)},
		"6100ff6200017ffffffffffffffe": {keysOf(name, narrow), keysOf(name, wide)},
	} {
		for _, k := range keys {
			encoded := k.AppendTo(nil, 0)
			if got := hex.EncodeToString(encoded); got != want {
				t.Errorf("encoded as %s, want %s", got, want)
			}
			if k.Hash(0) != xxhash.Sum64(encoded) {
				t.Errorf("the hash of %s is not its xxhash64", want)
			}
		}
	}
}

func TestSortIsStableAndInKeyOrder(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		n, spread := r.IntN(3000), r.IntN(64)
		numbers, names := column.New(schema.Of(schema.Int64)), column.New(schema.Of(schema.String))
		for range n {
			numbers.AppendInt(int64(r.Uint64()) >> spread >> (r.IntN(2) * r.IntN(60)))
			name := []byte(strings.Repeat("x", int(seed%20)))
			for range r.IntN(12) {
				name = append(name, "\x00\x01a\xff"[r.IntN(4)])
			}
			names.AppendBytes(name)
		}
		for _, key := range [][]*column.Vector{{numbers}, {names}, {names, numbers}} {
			compare := func(i, j int32) (c int) {
				for _, v := range key {
					c = cmp.Or(c, column.Compare(v, int(i), v, int(j)))
				}
				return c
			}
			rows := make([]int32, n)
			for i := range rows {
				rows[i] = int32(i)
			}
			slices.SortStableFunc(rows[:r.IntN(n+1)], compare)
			want := slices.Clone(rows)
			slices.SortStableFunc(want, compare)
			keys := keysOf(key...)
			keys.Sort(rows)
			if !slices.Equal(rows, want) {
				t.Fatalf("seed %d, %d key columns: wrong order", seed, len(key))
			}
			sorted, runs := keys.Select(rows), keys.Runs(nil, rows)
			for i := range len(runs) - 1 {
				if from, to := sorted.Search(keys, int(rows[runs[i]])); from != int(runs[i]) || to != int(runs[i+1]) {
					t.Fatalf("seed %d: run %d is [%d,%d), but its key is at [%d,%d)", seed, i, runs[i], runs[i+1], from, to)
				}
			}
		}
	}
}

func TestRouterAgreesWithBuckets(t *testing.T) {
	buckets := manifest.Buckets(3)
	for range 5 {
		children := buckets[len(buckets)-1].Children()
		buckets = append(buckets[:len(buckets)-1], children[:]...)
	}
	all, some := index.NewRouter(buckets), index.NewRouter(buckets[1:])
	for hash := range uint64(1000) {
		at := all.Route(hash)
		if !buckets[at].Holds(hash) || some.Route(hash) != at-1 {
			t.Fatalf("hash %d went to %v, and to %d without the first bucket", hash, buckets[at], some.Route(hash))
		}
	}
}

func TestPartitionNamesTellNullFromEmpty(t *testing.T) {
	s := &schema.Schema{Columns: []schema.Column{{ID: 1, Type: schema.Of(schema.String)}}, Partition: []schema.ColumnID{1}}
	values := column.New(schema.Of(schema.String))
	values.AppendNulls(1)
	values.AppendBytes(nil)
	values.AppendBytes([]byte("a\x00"))
	var previous []byte
	for row := range values.Len {
		name := index.AppendPartition(nil, []*column.Vector{values}, row)
		decoded, ok := index.DecodePartition(s, string(name))
		if !ok || !column.Same(decoded[0], 0, values, row) || bytes.Compare(previous, name) >= 0 {
			t.Errorf("row %d is named %x", row, name)
		}
		previous = name
	}
}

func TestAListEncodesEachKeyAsAppendKeyDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var keys index.Keys
		var want [][]byte
		kinds := make([]schema.Kind, 1+r.IntN(3))
		for i := range kinds {
			kinds[i] = []schema.Kind{schema.Int32, schema.Int64, schema.String}[r.IntN(3)]
		}
		for range 3 {
			rows, key := r.IntN(5), make([]*column.Vector, len(kinds))
			for i, kind := range kinds {
				key[i] = column.New(schema.Of(kind))
				for range rows {
					if kind == schema.String {
						key[i].AppendBytes([]byte("abcdefghijk\x00"[:r.IntN(13)]))
					} else {
						key[i].AppendInt(int64(int32(r.Uint32())))
					}
				}
			}
			keys.Append(&schema.Schema{}, key)
			for row := range rows {
				want = append(want, index.AppendKey(nil, false, key, row))
			}
		}
		for i, encoded := range want {
			if got := keys.AppendTo(nil, i); !bytes.Equal(got, encoded) {
				t.Fatalf("key %d of kinds %v is %x, want %x", i, kinds, got, encoded)
			}
		}
	}
}
