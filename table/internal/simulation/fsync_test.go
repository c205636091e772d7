package simulation

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/internal/disk/disktest"
)

var (
	// syncCall matches a line that syncs, or that calls something whose job that is.
	syncCall = regexp.MustCompile(`\.(Sync|SyncDir|sync|orderMarker)\(|disk\.WriteFile\(`)
	digits   = regexp.MustCompile(`[0-9]+`)
)

// notSimulated is the source whose syncs are not left out here. Those of a remote are, in the tests of table/remote.
var notSimulated = []string{"bench/", "cmd/", "internal/disk/os.go", "internal/store/", "table/remote/", "txnlog/rebuild.go"}

func moduleRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../../..") + "/"
}

// syncLines finds every sync in the engine's source, so that a new one is tested without being listed.
func syncLines(t *testing.T) (lines []string) {
	root := os.DirFS("../../..")
	check(t, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		outside := slices.ContainsFunc(notSimulated, func(dir string) bool { return strings.HasPrefix(path, dir) })
		if err != nil || outside || !strings.HasSuffix(path, ".go") || strings.Contains(path, "test") {
			return err
		}
		text, err := fs.ReadFile(root, path)
		for i, line := range strings.Split(string(text), "\n") {
			if syncCall.MatchString(line) {
				lines = append(lines, fmt.Sprint(path, ":", i+1))
			}
		}
		return err
	}))
	return lines
}

const inPebble = "Pebble's sync of "

// callers returns the lines that have led to the running sync. Pebble's own syncs also go by their kind of file.
func callers(op disktest.Op) (lines []string) {
	stack := make([]uintptr, 32)
	frames, root := runtime.CallersFrames(stack[:runtime.Callers(1, stack)]), moduleRoot()
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if strings.HasSuffix(frame.Function, "store.(*file).Sync") {
			lines = append(lines, inPebble+digits.ReplaceAllString(filepath.Base(op.Path), ""))
		}
		lines = append(lines, fmt.Sprint(strings.TrimPrefix(frame.File, root), ":", frame.Line))
	}
	return lines
}

// syncs returns every sync, with the stages that reach it.
func syncs(t *testing.T) map[string][]*stage {
	stages, err := staged()
	check(t, err)
	var mu sync.Mutex
	found := map[string][]*stage{}
	for _, line := range syncLines(t) {
		found[line] = nil
	}
	for _, s := range stages {
		c := crasher{stage: s, leaveOut: func(op disktest.Op) bool {
			mu.Lock()
			defer mu.Unlock()
			for _, line := range callers(op) {
				if reaching, known := found[line]; known || strings.HasPrefix(line, inPebble) {
					found[line] = slices.Compact(append(reaching, s))
				}
			}
			return false
		}}
		_, err := c.moments(t.Context())
		check(t, err)
	}
	return found
}

// harm returns the first wrong that comes of leaving a sync out, if any does.
func (c *crasher) harm(ctx context.Context, t *testing.T, line string, stages []*stage) error {
	c.leaveOut = func(op disktest.Op) bool { return slices.Contains(callers(op), line) }
	// Most show when all is lost at the end of a step. The rest need a cut soon after the sync, and luck.
	recorded := make([][]moment, len(stages))
	for i, s := range stages {
		var err error
		c.stage = s
		recorded[i], err = c.moments(ctx)
		check(t, err)
		if _, err := lookAt(ctx, recorded[i][len(recorded[i])-1].disk.AfterPowerCut(nil), c.after); err != nil {
			return during(err, "after %q", c.name)
		}
	}
	for try := range 5000 {
		moments := recorded[try%len(stages)]
		var skipped []int
		for i, m := range moments {
			if m.leftOut {
				skipped = append(skipped, i)
			}
		}
		if skipped == nil {
			continue
		}
		at := moments[min(len(moments)-1, skipped[c.random.IntN(len(skipped))]+1+c.random.IntN(1+c.random.IntN(10)))]
		c.stage = stages[try%len(stages)]
		if _, err := lookAt(ctx, at.disk.AfterPowerCut(c.random), c.allowed(at)...); err != nil {
			return during(err, "in %q, before %s", c.name, at.next)
		}
	}
	return nil
}

func TestTheSimulationNoticesAnyMissingFsync(t *testing.T) {
	found, c := syncs(t), crasher{random: seeded(t)}
	for _, line := range slices.Sorted(maps.Keys(found)) {
		if stages := found[line]; len(stages) == 0 {
			t.Errorf("no step of the script reaches %s", line)
		} else if harm := c.harm(t.Context(), t, line, stages[:min(4, len(stages))]); harm == nil {
			t.Errorf("nothing fails without %s", line)
		} else {
			t.Logf("without %s: %.150q", line, harm)
		}
	}
	t.Logf("left out each of %d syncs", len(found))
}
