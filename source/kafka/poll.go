package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// passGaps advances the partitions that are behind only by offsets with nothing to read. It is tried again later, and the client
// meets any failure that lasts.
func (c *consumer) passGaps(ctx context.Context, s *survey) {
	ctx, cancel := context.WithTimeout(ctx, longSilence)
	defer cancel()
	for i := range c.partitions[:len(s.ends)] {
		for p := &c.partitions[i]; p.next < s.ends[i] && !p.isSilent(); {
			end, silent := c.cluster.gapAt(ctx, s, int32(i), p.next)
			if !silent {
				p.silentSince = time.Time{}
			} else if p.silentSince.IsZero() {
				p.silentSince = time.Now()
			}
			if end == p.next {
				break
			}
			p.next, p.epoch = end, noEpoch
			c.moved()
		}
	}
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
	if c.idle += wait; len(advanced) > 0 {
		c.idle = 0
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
		c.partitions[i] = p
		c.moved()
	}
	return nil
}

// take adds some records of a partition to the messages.
func (c *consumer) take(ctx context.Context, p *partition, fetched kgo.FetchPartition) error {
	// The client may move an offset that it is given into the range that the partition has.
	if !p.fetched && fetched.LogStartOffset > p.next {
		return c.expired(int(fetched.Partition), p.next, fetched.LogStartOffset)
	}
	p.fetched, p.silentSince = true, time.Time{}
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
		p.next, p.epoch = r.Offset+1, r.LeaderEpoch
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
