package main

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// progress is how far some work has come.
type progress struct {
	done, total int64 // total is 0 if it is not known
	note        string
}

const (
	progressDelay = 400 * time.Millisecond // work that ends sooner shows no bar
	progressTick  = 150 * time.Millisecond
)

// showProgress draws a bar on stderr, if that is a terminal, and takes it away when stop is called. It calls
// measure, which may be nil, from another goroutine.
func (a *app) showProgress(label string, measure func() progress) (stop func()) {
	if !isTerminal(a.stderr) || a.verbose {
		return func() {}
	}
	if measure == nil {
		measure = func() progress { return progress{} }
	}
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		select {
		case <-stopped:
		case <-time.After(progressDelay):
			a.drawProgress(printable(label, ""), measure, stopped)
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawing.Wait()
	})
}

func (a *app) drawProgress(label string, measure func() progress, stopped <-chan struct{}) {
	var now atomic.Pointer[progress]
	now.Store(new(measure()))
	var style mpb.BarFillerBuilder = mpb.BarStyle()
	if now.Load().total == 0 {
		style = mpb.SpinnerStyle()
	}
	screen := mpb.New(mpb.WithOutput(a.stderr), mpb.WithWidth(30), mpb.WithRefreshRate(progressTick))
	bar := screen.New(0, style, mpb.PrependDecorators(decor.Name(label)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return now.Load().note })))
	defer screen.Wait()
	defer bar.Abort(true)
	for {
		p := now.Load()
		bar.SetTotal(max(p.total, p.done+1), false) // the total is an estimate, and only stop ends the bar
		bar.SetCurrent(p.done)
		select {
		case <-stopped:
			return
		case <-time.After(progressTick):
			now.Store(new(measure()))
		}
	}
}
