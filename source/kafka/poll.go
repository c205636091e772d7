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

	"github.com/tarnlake/tarn/table/format"
)

// batchBytes is about the most JSON that the registry's messages become before they are written. Each has all its schema's names.
const batchBytes = 16 << 20

// batch is the messages that are written together.
type batch struct {
	messages []format.Message
	json     []byte // of those that the registry decodes
	// advanced is where their partitions are once they are written, and not before, since a commit may come first.
	advanced map[int32]partition
}

// poll writes the next messages, if any come in time.
func (c *consumer) poll(ctx context.Context, s *survey, wait time.Duration, most int) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	began := time.Now()
	fetches := c.cluster.client.PollRecords(waiting, most)
	c.gaps.waited += time.Since(began)
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			if err := c.checkID(c.id, topic.TopicID); err != nil {
				return err
			}
			for _, fetched := range topic.Partitions {
				if err := c.fetchError(ctx, fetched); err != nil {
					return err
				} else if len(fetched.Records) > 0 && fetched.Records[0].Offset < s.endOf(fetched.Partition) {
					c.gaps.waited = 0
				}
				for len(fetched.Records) > 0 {
					err := c.take(ctx, &fetched)
					if err == nil && len(c.batch.json) >= batchBytes {
						err = c.write(ctx)
					}
					if err != nil {
						return err
					}
				}
			}
		}
	}
	return c.write(ctx)
}

// take moves a partition's records to the batch, until that is full.
func (c *consumer) take(ctx context.Context, fetched *kgo.FetchPartition) error {
	b := &c.batch
	p, ok := b.advanced[fetched.Partition]
	if !ok {
		p = c.partitions[fetched.Partition]
	}
	// The client may move an offset that it is given into the range that the partition has.
	if !p.fetched && fetched.LogStartOffset > p.next {
		return c.expired(int(fetched.Partition), p.next, fetched.LogStartOffset)
	}
	p.fetched, p.silentSince, p.silent = true, time.Time{}, false
	b.messages = slices.Grow(b.messages, len(fetched.Records)+1)
	last, from := p.held, len(b.messages)
	if last != nil {
		if err := c.addMessage(ctx, last); err != nil {
			return err
		}
	}
	for full := false; len(fetched.Records) > 0 && !full; full = len(b.json) >= batchBytes {
		r := fetched.Records[0]
		fetched.Records = fetched.Records[1:]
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
	if end := len(b.messages) - 1; end >= from && c.feed.Retracts(b.messages[end]) {
		p.held, b.messages = last, b.messages[:end]
	}
	b.advanced[fetched.Partition] = p
	return nil
}

// write writes the batch, and advances the partitions as far as that succeeds.
func (c *consumer) write(ctx context.Context) error {
	b := &c.batch
	if n, err := c.feed.Write(context.WithoutCancel(ctx), b.messages); err != nil {
		for _, m := range b.messages[:n] {
			c.partitions[m.Partition] = partition{next: m.Offset + 1, epoch: noEpoch}
			c.moved()
		}
		return err
	}
	c.gathered += int64(len(b.messages))
	for i, p := range b.advanced {
		c.partitions[i] = p
		c.moved()
	}
	clear(b.messages) // they would keep whole fetches in memory
	clear(b.advanced)
	b.messages, b.json = b.messages[:0], b.json[:0]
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
