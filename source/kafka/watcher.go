package kafka

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
)

const (
	surveyEvery = time.Second
	// groupTimeout bounds the wait for the group's coordinator, which only lag monitors depend on.
	groupTimeout = 3 * time.Second
)

// status is what the consumer and its watcher tell each other. Its values are replaced, and never changed.
type status struct {
	mu       sync.Mutex
	survey   *survey // the newest
	offsets  []int64 // the last that were committed
	registry error   // what the registry is being tried again after
}

func (s *status) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *status) surveyed() (newest *survey) {
	s.update(func() { newest = s.survey })
	return newest
}

// watcher surveys the topic, and tells the lake and the consumer group how far the consumer has come.
type watcher struct {
	*consumer
	stored      catalog.Topic
	storedAt    time.Time
	told        []int64 // the group
	toldAt      time.Time
	groupWarned bool
}

// run returns why the consumer must stop.
func (w *watcher) run(ctx context.Context) error {
	outage := w.outage()
	var down error
	for {
		if err := w.store(ctx, down, false); err != nil {
			return err
		}
		if down == nil {
			outage.End()
			w.tellGroup(ctx)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(surveyEvery):
			}
		} else if err := outage.Wait(ctx, down); err != nil {
			return err
		}
		var s *survey
		if s, down = w.cluster.survey(ctx); down != nil && (!passing(down) || ctx.Err() != nil) {
			return down
		} else if down != nil {
			continue
		}
		if err := w.checkID(w.id, s.id); err != nil {
			return err
		}
		w.status.update(func() {
			if len(s.ends) >= len(w.status.survey.ends) { // a broker may not have heard of new partitions yet
				w.status.survey = s
			}
		})
	}
}

// finish publishes the last offsets, and why the consumer stopped.
func (w *watcher) finish(ctx context.Context, cause error) error {
	ctx = context.WithoutCancel(ctx)
	err := w.store(ctx, cause, true)
	if err == nil {
		w.tellGroup(ctx)
	}
	return err
}

// store stores the status in the lake if it has changed, or to show that the stream is alive. That also finds out whether it is fenced.
func (w *watcher) store(ctx context.Context, trouble error, stopped bool) error {
	status := catalog.Topic{Address: w.cluster.String()}
	w.status.update(func() {
		if !stopped {
			trouble = cmp.Or(trouble, w.status.registry)
		}
		status.Health, status.Offsets, status.Ends = catalog.HealthAfter(trouble, stopped), w.status.offsets, w.status.survey.ends
	})
	if reflect.DeepEqual(status, w.stored) && time.Since(w.storedAt) < catalog.Heartbeat-surveyEvery {
		return nil
	}
	w.stored, w.storedAt = status, time.Now()
	return catalog.PutTopic(ctx, w.lake, w.table, w.options.Stream, w.stream, status)
}

// tellGroup commits the offsets of the status that was last stored. It repeats them now and then, since a group's offsets expire.
func (w *watcher) tellGroup(ctx context.Context) {
	if slices.Equal(w.told, w.stored.Offsets) && time.Since(w.toldAt) < time.Hour {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	err := w.cluster.commitToGroup(ctx, w.options.ConsumerGroup, w.status.surveyed().id, w.stored.Offsets)
	if err == nil {
		w.told, w.toldAt = w.stored.Offsets, time.Now()
	} else if !passing(err) && !w.groupWarned {
		w.groupWarned = true
		w.notify(fmt.Sprintf("the consumer group %q cannot be told of the offsets, so only its lag is wrong: %v", w.options.ConsumerGroup, err))
	}
}
