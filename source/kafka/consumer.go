package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarnlake/tarn/source/kafka/internal/registry"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

const (
	// pollRecords is the most messages that are written at once.
	pollRecords = 1 << 16
	// longestPoll is the longest wait for messages, after which the newest survey is heeded.
	longestPoll = 100 * time.Millisecond
)

// consumer is one run of Write. Only status is shared with another goroutine; the fields above it do not change once it runs.
type consumer struct {
	options   Options
	notify    func(line string)
	lake      *table.Lake
	table     *table.Table
	stream    *table.Stream
	cluster   cluster
	registry  *registry.Registry // nil if there is none
	transport *http.Transport
	id        string  // the topic's
	goals     []int64 // where the partitions ended at the start
	status    status

	feed       *format.Feed
	partitions []partition
	gathering  time.Time // when a partition first advanced after the last commit; zero if none has
	gathered   int64     // the messages since that commit

	batch batch
	gaps  gapSearch
}

// partition is how far one has been read.
type partition struct {
	next  int64 // the offset after all that the client has delivered
	epoch int32 // the leader's, of the record before next
	// held is a -U that waits for the partition's next message, so that neither a commit nor another partition falls between it and its +U.
	held    *kgo.Record
	fetched bool
	// silentSince is when the broker began to send nothing for the offsets from next on, or zero. They count as empty once silent.
	silentSince time.Time
	silent      bool
}

const noEpoch = -1

func (c *consumer) close() {
	if c.feed != nil {
		_ = c.feed.Close() // it only drops what was not committed
	}
	if c.cluster.client != nil {
		c.cluster.client.Close()
	}
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}

// assign starts to read the next partitions, from some offsets on.
func (c *consumer) assign(offsets []int64, epochs []int32) {
	assigned := map[int32]kgo.Offset{}
	for i, offset := range offsets {
		assigned[int32(len(c.partitions))] = kgo.NoResetOffset().At(offset).WithEpoch(epochs[i])
		c.partitions = append(c.partitions, partition{next: offset, epoch: epochs[i]})
	}
	c.cluster.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{c.cluster.topic: assigned})
}

func (c *consumer) run(ctx context.Context) error {
	reading, stop := context.WithCancelCause(ctx)
	w, watched := &watcher{consumer: c}, make(chan struct{})
	go func() {
		defer close(watched)
		stop(w.run(reading))
	}()
	err := c.consume(reading)
	interrupted := false
	if reading.Err() != nil && errors.Is(err, reading.Err()) {
		if err, interrupted = context.Cause(reading), ctx.Err() != nil; interrupted {
			err = nil
		}
	}
	err = cmp.Or(err, c.commit(ctx)) // what precedes a failure is kept, if it can be
	stop(nil)
	<-watched
	if err = cmp.Or(err, w.finish(ctx, err)); err != nil || interrupted {
		return cmp.Or(err, ctx.Err())
	}
	c.warnOfUnread(ctx)
	return nil
}

func (c *consumer) consume(ctx context.Context) error {
	every, everyRows := c.options.Loader.Every, c.options.Loader.EveryRows
	for ctx.Err() == nil {
		s := c.status.surveyed()
		for i := len(c.partitions); i < len(s.ends); i++ {
			if s.starts[i] > 0 {
				return c.expired(i, 0, s.starts[i])
			}
			c.assign([]int64{0}, []int32{noEpoch})
			c.moved()
		}
		if err := c.passGaps(ctx, s); err != nil {
			return err
		}
		if c.options.Once && c.caughtUp() {
			return nil
		}
		wait, most := longestPoll, int64(pollRecords)
		if every > 0 && !c.gathering.IsZero() {
			wait = min(wait, every-time.Since(c.gathering))
		}
		if everyRows > 0 {
			most = min(most, everyRows-c.gathered)
		}
		var err error
		if wait > 0 && most > 0 {
			err = c.poll(ctx, s, wait, int(most))
		} else {
			err = c.commit(ctx)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// moved notes that there is something to commit.
func (c *consumer) moved() {
	if c.gathering.IsZero() {
		c.gathering = time.Now()
	}
}

func (c *consumer) caughtUp() bool {
	for i, goal := range c.goals {
		if p := c.partitions[i]; p.next < goal && !p.silent {
			return false
		}
	}
	return true
}

func (c *consumer) checkpoint() checkpoint {
	at := checkpoint{Topic: c.cluster.topic, ID: c.id, Format: c.feed.Format()}
	for _, p := range c.partitions {
		if p.held != nil {
			p.next, p.epoch = p.held.Offset, noEpoch
		}
		at.Offsets, at.Epochs = append(at.Offsets, p.next), append(at.Epochs, p.epoch)
	}
	return at
}

// commit commits what has been written, if anything has, even after ctx has ended.
func (c *consumer) commit(ctx context.Context) error {
	if c.gathering.IsZero() {
		return nil
	}
	at := c.checkpoint()
	state, err := at.encode()
	if err == nil {
		_, err = c.feed.Commit(context.WithoutCancel(ctx), state)
	}
	if err != nil {
		return err
	}
	c.gathering, c.gathered = time.Time{}, 0
	c.status.update(func() { c.status.offsets = at.Offsets })
	return nil
}

// warnOfUnread explains why a run that has caught up may lack messages that were sent before it.
func (c *consumer) warnOfUnread(ctx context.Context) {
	for i, goal := range c.goals {
		if next := c.partitions[i].next; next < goal {
			c.notify(fmt.Sprintf("the broker sends nothing for offsets %d to %d of partition %d; the next run asks for them again", next, goal-1, i))
		} else if held := c.partitions[i].held; held != nil {
			c.notify(fmt.Sprintf("the -U at offset %d of partition %d waits for the message that follows it", held.Offset, i))
		}
	}
	written, err := c.cluster.offsetsAt(ctx, len(c.goals), latest, readUncommitted)
	if err != nil {
		return
	}
	decided, _ := c.cluster.offsetsAt(ctx, len(c.goals), latest, readCommitted)
	for i, end := range decided {
		if end < written[i] && end == c.goals[i] {
			c.notify(fmt.Sprintf("partition %d has an open transaction at offset %d, and the messages from there on wait for it to end", i, end))
			return
		}
	}
}
