// Package simulation has only tests: they break a lake on purpose, and check the promises of docs/guarantees.md.
//
// A script takes one lake through every kind of operation. Each step is then repeated with the power cut, an I/O
// failed, the context cancelled and the disk filled at each of its operations, and with each fsync taken out. What
// a reader finds must be what it found before the step or after it. Random runs do the same against package model.
//
// Every failure prints the command that replays it. The flag -long tries more.
package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
)

var (
	seed = flag.Uint64("seed", 1, "the seed of every random choice; 0 picks one")
	long = flag.Bool("long", false, "try every case where the default takes a sample, and ten times the random ones")
	runs = flag.Int("runs", 0, "how many random runs to make against the model, if not the default")
)

// The lakes are in memory. Only an owner's socket bypasses that, so the paths are of a real, private folder.
var lakeDir, backupDir string

func TestMain(m *testing.M) {
	flag.Parse()
	if *seed == 0 {
		*seed = rand.Uint64N(1 << 48)
	}
	dir, err := os.MkdirTemp("", "tarn")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	lakeDir, backupDir = filepath.Join(dir, "lake"), filepath.Join(dir, "backups", "first")
	debug.SetGCPercent(400) // the heap is small, and each opening of a lake allocates its buffers anew
	m.Run()
}

// seeded returns a source that follows from the seed and the test's name alone, so that one test can be replayed.
func seeded(t *testing.T) *rand.Rand {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("to repeat: go test ./table/internal/simulation -run '^%s$' -seed %d -long=%v -runs %d",
				strings.ReplaceAll(t.Name(), "/", "$/^"), *seed, *long, *runs)
		}
	})
	return rand.New(rand.NewPCG(*seed, xxhash.Sum64String(t.Name())))
}

// effort returns n, or for a long run ten times that.
func effort(n int) int {
	if *long {
		return 10 * n
	}
	return n
}

// sample returns some of the numbers below n, or for a long run all, in order.
func sample(r *rand.Rand, n, some int) []int {
	if *long {
		some = n
	}
	return slices.Sorted(slices.Values(r.Perm(n)[:min(n, some)]))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// during says what was being done when an error, if any, arose.
func during(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}
