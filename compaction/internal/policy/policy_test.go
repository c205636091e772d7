package policy

import (
	"slices"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

const mib = 1 << 20

func tableOf(index manifest.IndexKind) *manifest.Table {
	t := &manifest.Table{}
	t.Index, t.Settings = index, schema.Settings{BucketSize: 128 * mib}
	return t
}

func base(bytes int64) manifest.Block {
	return manifest.Block{File: manifest.File{Kind: manifest.Parquet}, Folded: true, Bytes: bytes, Rows: int(bytes / 100)}
}

func logBlock(commit, bytes int64) manifest.Block {
	return manifest.Block{File: manifest.File{Kind: manifest.Log}, First: commit, Last: commit, Bytes: bytes, Rows: 1}
}

func fileGroupOf(blocks ...manifest.Block) manifest.FileGroup {
	return manifest.FileGroup{Bucket: manifest.Whole}.With(blocks...)
}

func TestMergingKeepsBlocksFewAndRewritesEachAFewTimes(t *testing.T) {
	const commits, size = 20_000, 100
	table, blocks := tableOf(manifest.ExtensibleIndex), []manifest.Block{base(120 * mib)}
	var written int64
	for commit := int64(1); commit <= commits; commit++ {
		blocks = append(blocks, logBlock(commit, size))
		for _, p := range SmallBlockMerges(table, "", manifest.FileGroup{Blocks: blocks}, -1) {
			inputs := p.Inputs.Blocks
			at := slices.IndexFunc(blocks, func(b manifest.Block) bool { return b.First == inputs[0].First })
			blocks = slices.Replace(blocks, at, at+len(inputs), logBlock(inputs[0].First, p.Bytes()))
			written += p.Bytes()
		}
		if len(blocks) > 4*fanIn {
			t.Fatalf("%d blocks after %d commits", len(blocks), commit)
		}
	}
	if written > 4*commits*size {
		t.Fatalf("each change was rewritten %d times", written/commits/size)
	}
}

func TestMergesLeaveARunningFoldsInputsAlone(t *testing.T) {
	var blocks []manifest.Block
	for commit := range int64(40) {
		blocks = append(blocks, logBlock(commit+1, 100))
	}
	plans := SmallBlockMerges(tableOf(manifest.ExtensibleIndex), "", fileGroupOf(blocks...), 20)
	if len(plans) != 1 || plans[0].Inputs.Blocks[0].First != 21 {
		t.Fatalf("got %+v", plans)
	}
}

func TestNextIsWhenAFoldFallsDue(t *testing.T) {
	for logs, want := range map[int64]int64{
		50 * mib: 0, 20 * mib: Quiet.Microseconds(), 4 * mib: Cold.Microseconds(), mib: manifest.Forever,
	} {
		g := fileGroupOf(base(100*mib), logBlock(1, logs))
		if got := (Planner{Table: tableOf(manifest.ExtensibleIndex)}).Next(g); got != want {
			t.Errorf("with %d MiB of logs it is at %d, want %d", logs/mib, got, want)
		}
	}
}

func TestABucketGrowsByItsLiveRows(t *testing.T) {
	g := fileGroupOf(base(400 * mib))
	g.Bucket = manifest.Bucket{Mod: 2, Rem: 1}
	rows := g.Blocks[0].Rows
	for _, c := range []struct {
		index manifest.IndexKind
		live  int
		want  []manifest.Bucket
	}{
		{manifest.ExtensibleIndex, rows, []manifest.Bucket{{Mod: 8, Rem: 1}, {Mod: 8, Rem: 3}, {Mod: 8, Rem: 5}, {Mod: 8, Rem: 7}}},
		{manifest.ExtensibleIndex, rows / 4, []manifest.Bucket{g.Bucket}},
		{manifest.FixedIndex, rows, []manifest.Bucket{g.Bucket}},
	} {
		if got := Children(tableOf(c.index), g, c.live); !slices.Equal(got, c.want) {
			t.Errorf("%s with %d live rows: got %v, want %v", c.index, c.live, got, c.want)
		}
	}
}

func TestTheDelayRisesWithNoStepAndIsCapped(t *testing.T) {
	var last time.Duration
	for backlog := 0.0; backlog < 100; backlog += 0.01 {
		delay := Delay(backlog)
		if backlog <= 1 && delay != 0 || delay < last || delay > last+2*time.Millisecond {
			t.Fatalf("at %.2f it goes from %s to %s", backlog, last, delay)
		}
		last = delay
	}
	if last != 250*time.Millisecond {
		t.Fatalf("it ends at %s", last)
	}
}

func TestManyChangesToFewKeysAreFoldedHoweverFewTheirBytes(t *testing.T) {
	for _, c := range []struct {
		keys, changes int
		want          int64
	}{
		{10, 3000, 0}, {10, 300, Quiet.Microseconds()}, {10, 100, manifest.Forever}, {0, 12_000_000, 0},
		{1000, 3000, manifest.Forever}, {1_000_000, 3_000_000, manifest.Forever}, {1_000_000, 4_000_000, 0},
	} {
		state, changes := base(int64(c.keys)*100+mib), logBlock(1, 100)
		state.Rows, changes.Rows = c.keys, c.changes
		if got := (Planner{Table: tableOf(manifest.ExtensibleIndex)}).Next(fileGroupOf(state, changes)); got != c.want {
			t.Errorf("%d changes to %d keys are folded at %d, want %d", c.changes, c.keys, got, c.want)
		}
	}
}

func TestBlocksOfManyRowsInFewBytesSlowWritersAndAreNotMerged(t *testing.T) {
	var blocks []manifest.Block
	for commit := range int64(2 * fanIn) {
		blocks = append(blocks, logBlock(commit+1, 100))
		blocks[commit].Rows = 1 << 20
	}
	table, g := tableOf(manifest.ExtensibleIndex), fileGroupOf(blocks...)
	if plans, backlog := SmallBlockMerges(table, "", g, -1), Backlog(table, g); len(plans) > 0 || backlog <= 1 {
		t.Errorf("got %d merges and a backlog of %.2f", len(plans), backlog)
	}
}
