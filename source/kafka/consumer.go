package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarnlake/tarn/source/kafka/internal/registry"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

const (
	// pollRecords is the most messages that are written at once.
	pollRecords = 1 << 16
	// quiet is for how long no message must come before the offsets that seem to be unread are looked into.
	quiet = 100 * time.Millisecond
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
	lastMoved  time.Time // when some partition last advanced
	gathering  time.Time // when one first did so after the last commit; zero if none has
	gathered   int64     // the messages since that commit

	messages []format.Message // of one poll
	json     []byte           // of those that the registry decodes
}

// partition is how far one has been read.
type partition struct {
	next  int64 // the offset after all that the client has delivered
	epoch int32 // the leader's, of the record before next
	// held is a -U that waits for the partition's next message, so that neither a commit nor another partition falls between it and its +U.
	held    *kgo.Record
	fetched bool
	silent  bool // it has offsets from next on, for which the broker sends nothing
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
	c.warnOfOpenTransactions(ctx)
	return nil
}

func (c *consumer) consume(ctx context.Context) error {
	every, everyRows := c.options.Loader.Every, c.options.Loader.EveryRows
	for c.lastMoved = time.Now(); ctx.Err() == nil; {
		s := c.status.surveyed()
		for i := len(c.partitions); i < len(s.ends); i++ {
			if s.starts[i] > 0 {
				return c.expired(i, 0, s.starts[i])
			}
			c.assign([]int64{0}, []int32{noEpoch})
			c.moved()
		}
		if time.Since(c.lastMoved) >= quiet {
			c.passGaps(ctx, s)
		}
		if c.options.Once && c.caughtUp() {
			return nil
		}
		wait, most := quiet, int64(pollRecords)
		if every > 0 && !c.gathering.IsZero() {
			wait = min(wait, every-time.Since(c.gathering))
		}
		if everyRows > 0 {
			most = min(most, everyRows-c.gathered)
		}
		var err error
		if wait > 0 && most > 0 {
			err = c.poll(ctx, wait, int(most))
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
	c.lastMoved = time.Now()
	if c.gathering.IsZero() {
		c.gathering = c.lastMoved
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

// passGaps advances the partitions that are behind only by offsets with nothing to read. It is tried again later if it fails, and
// the client meets any failure that lasts.
func (c *consumer) passGaps(ctx context.Context, s *survey) {
	ctx, cancel := context.WithTimeout(ctx, 10*quiet)
	defer cancel()
	for i := range c.partitions[:len(s.ends)] {
		for p := &c.partitions[i]; p.next < s.ends[i] && !p.silent; {
			end, silent, err := c.cluster.gapAt(ctx, s, int32(i), p.next)
			if p.silent = silent; err != nil || end == p.next {
				break
			}
			p.next, p.epoch = end, noEpoch
			c.moved()
		}
	}
	c.lastMoved = time.Now()
}

// poll writes the next messages, if any come in time.
func (c *consumer) poll(ctx context.Context, wait time.Duration, most int) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	advanced := map[int32]partition{} // only once their messages are written, since a commit may come first
	c.messages, c.json = c.messages[:0], c.json[:0]
	defer func() { clear(c.messages) }()
	for _, fetch := range c.cluster.client.PollRecords(waiting, most) {
		for _, topic := range fetch.Topics {
			if err := c.checkID(c.id, topic.TopicID); err != nil {
				return err
			}
			for _, fetched := range topic.Partitions {
				if err := c.fetchError(ctx, fetched); err != nil {
					return err
				} else if len(fetched.Records) == 0 {
					continue
				}
				p, ok := advanced[fetched.Partition]
				if !ok {
					p = c.partitions[fetched.Partition]
				}
				if err := c.take(ctx, &p, fetched); err != nil {
					return err
				}
				advanced[fetched.Partition] = p
			}
		}
	}
	if n, err := c.feed.Write(context.WithoutCancel(ctx), c.messages); err != nil {
		for _, m := range c.messages[:n] {
			c.partitions[m.Partition] = partition{next: m.Offset + 1, epoch: noEpoch}
			c.moved()
		}
		return err
	}
	c.gathered += int64(len(c.messages))
	for i, p := range advanced {
		if p.next > c.partitions[i].next {
			c.moved()
		}
		c.partitions[i] = p
	}
	return nil
}

// take adds some records of a partition to the messages.
func (c *consumer) take(ctx context.Context, p *partition, fetched kgo.FetchPartition) error {
	// The client may move an offset that it is given into the range that the partition has.
	if !p.fetched && fetched.LogStartOffset > p.next {
		return c.expired(int(fetched.Partition), p.next, fetched.LogStartOffset)
	}
	p.fetched = true
	c.messages = slices.Grow(c.messages, len(fetched.Records)+1)
	last, from := p.held, len(c.messages)
	if last != nil {
		if err := c.addMessage(ctx, last); err != nil {
			return err
		}
	}
	for _, r := range fetched.Records {
		if r.Offset < p.next {
			return c.lost("partition %d went back from offset %d to %d, so the topic has lost messages", r.Partition, p.next, r.Offset)
		}
		p.next, p.epoch, p.silent = r.Offset+1, r.LeaderEpoch, false
		if r.Attrs.IsControl() {
			continue
		}
		last = r
		if err := c.addMessage(ctx, r); err != nil {
			return err
		}
	}
	p.held = nil
	if end := len(c.messages) - 1; end >= from && c.feed.Retracts(c.messages[end]) {
		p.held, c.messages = last, c.messages[:end]
	}
	return nil
}

// fetchError returns nil for an error that the client gets over by itself.
func (c *consumer) fetchError(ctx context.Context, p kgo.FetchPartition) error {
	loss, isLoss := errors.AsType[*kgo.ErrDataLoss](p.Err)
	switch err := p.Err; {
	case p.Partition < 0 && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)), err == nil:
		return nil
	case isLoss:
		return c.lost("partition %d has lost its messages from offset %d on, and the stream had read to %d", p.Partition, loss.ResetTo, loss.ConsumedTo)
	case errors.Is(err, kerr.OffsetOutOfRange):
		if s, err := c.cluster.survey(ctx); err == nil {
			if err := c.check(s, c.checkpoint()); err != nil {
				return err
			}
		}
		return c.lost("partition %d no longer has offset %d", p.Partition, c.partitions[p.Partition].next)
	case passing(err) && !errors.Is(err, kerr.CorruptMessage) &&
		(errors.As(err, new(*kerr.Error)) || errors.As(err, new(net.Error)) || errors.Is(err, io.EOF) || kgo.IsRetryableBrokerErr(err)):
		return nil
	default:
		return fmt.Errorf("%s partition %d: %w", c.cluster.address, p.Partition, err)
	}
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

// warnOfOpenTransactions explains why a run that has caught up may lack messages that were sent before it.
func (c *consumer) warnOfOpenTransactions(ctx context.Context) {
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
