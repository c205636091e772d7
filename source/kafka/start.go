package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// patienceOfFirstRun is for how long a new stream with Options.Once waits for a broker, whose address may only be mistyped.
const patienceOfFirstRun = 10 * time.Second

// open checks all that it can before it opens the stream, so that a mistyped command fences no one.
func (c *consumer) open(ctx context.Context, name, url string) (err error) {
	o := &c.options
	if c.cluster.address, err = parse(url); err != nil {
		return err
	}
	if err := o.complete(name, c.cluster.topic); err != nil {
		return err
	}
	if c.cluster.client, err = o.newClient(c.cluster.address); err != nil {
		return err
	}
	if o.Registry != "" {
		if c.registry, c.transport, err = o.newRegistry(); err != nil {
			return err
		}
	}
	if c.table, err = c.lake.Table(ctx, name); err != nil {
		return err
	}
	trial, err := c.newFeed(ctx, "")
	if err != nil {
		return err
	}
	_ = trial.Close() // it has nothing to lose
	stored, err := c.loadCheckpoint(ctx)
	if err != nil {
		return err
	}
	if _, _, err := c.locate(ctx, stored); err != nil {
		return err
	}

	if c.stream, err = c.table.OpenStream(ctx, o.Stream, table.StreamOptions{Groups: o.Loader.Groups, Claim: o.Claim}); err != nil {
		return err
	}
	if stored, err = c.loadCheckpoint(ctx); err != nil { // an earlier writer may have gone on until it was fenced
		return err
	}
	s, from, err := c.locate(ctx, stored)
	if err != nil {
		return err
	}
	if c.feed, err = c.newFeed(ctx, stored.Format); err != nil {
		return err
	}
	c.id, c.goals, c.status.survey, c.status.offsets = from.ID, s.ends, s, from.Offsets
	c.assign(from.Offsets, from.Epochs)
	if o.Input.ApplyTruncate && len(s.ends) > 1 {
		c.notify("partitions have no order among them, so a TRUNCATE may clear later rows and keep earlier ones; --apply-truncate is exact only with one partition")
	}
	if stored.Topic == "" { // the start holds, and the stream is this topic's, even if no message comes
		c.moved()
		return c.commit(ctx)
	}
	return nil
}

func (c *consumer) newFeed(ctx context.Context, detected format.Format) (*format.Feed, error) {
	o := format.FeedOptions{Input: c.options.Input, Columns: c.options.Columns, Loader: c.options.Loader, Source: c.cluster.String()}
	o.Input.Format = cmp.Or(o.Input.Format, detected)
	o.Loader.Stream, o.Loader.Every, o.Loader.EveryRows, o.Loader.Resume = c.stream, 0, 0, false
	return format.NewFeed(ctx, c.table, o)
}

func (c *consumer) loadCheckpoint(ctx context.Context) (checkpoint, error) {
	streams, err := c.table.Streams(ctx)
	name := c.options.Stream
	i := slices.IndexFunc(streams, func(s table.StreamStatus) bool { return s.Name == name })
	if i < 0 {
		return checkpoint{}, err
	}
	stored, err := decodeCheckpoint(name, streams[i].State)
	if err == nil && stored.Topic != "" && stored.Topic != c.cluster.topic {
		err = failure.Invalidf("stream %q reads the topic %s; choose another with --stream", name, stored.Topic)
	}
	return stored, err
}

// locate waits for the brokers, and returns where to read each of the topic's partitions from.
func (c *consumer) locate(ctx context.Context, stored checkpoint) (*survey, checkpoint, error) {
	isNew, outage := stored.Topic == "", c.outage()
	if isNew && c.options.Once {
		outage.Patience = patienceOfFirstRun
	}
	for {
		s, err := c.cluster.survey(ctx)
		if s == nil && errors.Is(err, kerr.UnknownTopicOrPartition) && (isNew || c.options.Once) {
			return nil, stored, failure.Errorf(table.ErrNotFound, "%s: there is no such topic", c.cluster.address)
		}
		if err == nil && isNew {
			stored.Offsets, err = c.startOffsets(ctx, s)
			stored.Epochs = slices.Repeat([]int32{noEpoch}, len(stored.Offsets))
		}
		switch {
		case err == nil:
			for len(stored.Offsets) < len(s.ends) {
				stored.Offsets, stored.Epochs = append(stored.Offsets, 0), append(stored.Epochs, noEpoch)
			}
			err = c.check(s, stored)
			stored.ID = cmp.Or(stored.ID, idText(s.id))
			return s, stored, err
		case !passing(err):
			return nil, stored, err
		}
		if err := outage.Wait(ctx, err); err != nil {
			return nil, stored, err
		}
	}
}

func (c *consumer) startOffsets(ctx context.Context, s *survey) ([]int64, error) {
	switch o := c.options; {
	case o.StartAtEnd:
		return slices.Clone(s.ends), nil
	case o.Start.IsZero():
		return slices.Clone(s.starts), nil
	}
	milli := c.options.Start.Add(time.Millisecond - 1).UnixMilli()
	offsets, err := c.cluster.offsetsAt(ctx, len(s.ends), max(milli, 0), readCommitted)
	for i, offset := range offsets {
		if offset < 0 || offset > s.ends[i] {
			offsets[i] = s.ends[i]
		}
	}
	return offsets, err
}

// check fails unless a topic still has all that follows a checkpoint.
func (c *consumer) check(s *survey, from checkpoint) error {
	if err := c.checkID(from.ID, s.id); err != nil {
		return err
	}
	if len(s.ends) < len(from.Offsets) {
		return c.lost("the topic has %d partitions and had %d, so it was made anew", len(s.ends), len(from.Offsets))
	}
	for i, offset := range from.Offsets {
		if offset < s.starts[i] {
			return c.expired(i, offset, s.starts[i])
		} else if offset > s.ends[i] {
			return c.lost("partition %d ends at offset %d and the stream has read to %d, so the topic has lost messages or was made anew", i, s.ends[i], offset)
		}
	}
	return nil
}

func (c *consumer) checkID(known string, id [16]byte) error {
	if now := idText(id); known != "" && now != "" && now != known {
		return c.lost("the topic was made anew: its id is %s, and was %s (a topic of another cluster needs its own --stream)", now, known)
	}
	return nil
}

func (c *consumer) expired(partition int, offset, start int64) error {
	return c.lost("offsets %d to %d of partition %d have expired unread", offset, start-1, partition)
}

// lost is the error for a topic that cannot deliver what follows the stream's offsets.
func (c *consumer) lost(format string, args ...any) error {
	return failure.Errorf(table.ErrExpired, "%s: %s; to read the topic afresh, run `tarn stream drop %s %s` and choose a --start",
		c.cluster.address, fmt.Sprintf(format, args...), c.table.Name(), c.options.Stream)
}
