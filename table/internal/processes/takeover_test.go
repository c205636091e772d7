package processes

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// crowd is some children, whose owner is ended again and again.
type crowd struct {
	t        *testing.T
	dir      string
	children [3]atomic.Pointer[child]
	answered atomic.Int64
}

func newCrowd(t *testing.T) *crowd { return crowdIn(t, newLake(t, t.TempDir())) }

func crowdIn(t *testing.T, dir string) *crowd {
	c := &crowd{t: t, dir: dir}
	for i := range c.children {
		c.children[i].Store(start(t, c.dir))
	}
	return c
}

// ask has any child carry out a command, which may fail only by that child's death.
func (c *crowd) ask(verb string, a, b int64) (n int64, answered bool) {
	n, err := c.children[rand.N(len(c.children))].Load().ask(verb, a, b)
	if err != nil && !errors.Is(err, errDied) {
		c.t.Errorf("%s %d: %v", verb, a, err)
	}
	c.answered.Add(1)
	return n, err == nil
}

// harass repeats work in some goroutines, beside compaction and growth, while one owner after another goes.
func (c *crowd) harass(workers int, work func(worker int)) {
	var done atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer done.Store(true)
	for worker := range workers {
		running.Go(func() {
			for !done.Load() {
				work(worker)
			}
		})
	}
	for ended := 0; ended < *kills && !c.t.Failed(); {
		for i := range c.children {
			old := c.children[i].Load()
			if _, err := old.ask("owns", 0, 0); err != nil {
				continue
			}
			if ended < 3 {
				running.Go(func() { c.ask("grow", 0, 0) })
			} else {
				running.Go(func() { c.ask("compact", 0, 0) })
			}
			for enough := c.answered.Load() + 20 + rand.N[int64](60); c.answered.Load() < enough; {
				time.Sleep(time.Millisecond)
			}
			c.children[i].Store(start(c.t, c.dir))
			ended++
			if ended%4 == 0 {
				old.leave()
			} else {
				old.kill()
			}
		}
	}
}

type call struct {
	verb        string
	cell, value int64
}

// registers is the cells as they would be with one caller at a time. An output of nil is a call with no answer.
var registers = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byCell := make([][]porcupine.Operation, cellCount)
		for _, op := range history {
			id := op.Input.(call).cell
			byCell[id] = append(byCell[id], op)
		}
		return byCell
	},
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		switch c, value := input.(call), state.(int64); c.verb {
		case "put":
			return true, c.value
		case "add":
			return output == nil || output == value+1, value + 1
		default:
			return output == value, value
		}
	},
}

func TestHistoriesAreLinearizableWhileOwnersAreKilled(t *testing.T) {
	c, began := newCrowd(t), time.Now()
	var mu sync.Mutex
	var history []porcupine.Operation
	c.harass(5, func(worker int) {
		in := call{[]string{"put", "add", "get", "get"}[rand.N(4)], rand.N[int64](cellCount), rand.N[int64](1 << 50)}
		op := porcupine.Operation{ClientId: worker, Input: in, Call: int64(time.Since(began)), Return: math.MaxInt64}
		if value, answered := c.ask(in.verb, in.cell, in.value); answered {
			op.Output, op.Return = value, int64(time.Since(began))
		} else if in.verb == "get" {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		history = append(history, op)
	})
	if !porcupine.CheckOperations(registers, history) {
		t.Fatalf("no order explains these %d calls: %v", len(history), history)
	}
	t.Logf("%d calls", len(history))
}

func TestIncrementsFromManyProcessesLoseNoUpdate(t *testing.T) {
	c := newCrowd(t)
	var acknowledged, unknown atomic.Int64
	c.harass(6, func(int) {
		if _, answered := c.ask("add", 0, 0); answered {
			acknowledged.Add(1)
		} else {
			unknown.Add(1)
		}
	})
	if sum, _ := c.ask("get", 0, 0); sum < acknowledged.Load() || sum > acknowledged.Load()+unknown.Load() {
		t.Fatalf("the sum is %d after %d increments, and %d more that had no answer", sum, acknowledged.Load(), unknown.Load())
	}
}

func TestATakeoverNeitherLosesNorDoublesACommit(t *testing.T) {
	c := newCrowd(t)
	var last atomic.Int64
	var acknowledged sync.Map
	c.harass(8, func(int) {
		n := last.Add(1)
		if _, answered := c.ask("append", n, 0); answered {
			acknowledged.Store(n, true)
		}
	})
	counts := countEvents(t, c.dir)
	for n := range last.Load() + 1 {
		if _, promised := acknowledged.Load(n); counts[n] > 1 || promised && counts[n] == 0 {
			t.Errorf("event %d is there %d times; acknowledged: %v", n, counts[n], promised)
		}
	}
}
