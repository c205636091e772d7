package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnlake/tarn/source/internal/retry"
)

// longSilence is for how long a broker must send nothing for some offsets before they count as empty. One that is slow to read
// them from tiered storage answers in the same way.
const longSilence = 5 * time.Second

// gapSearch decides when to look for gaps: offsets that have nothing to read, being of aborted transactions or compacted away. The client
// passes over them without saying so, and so seems to stay behind when a partition ends with them.
type gapSearch struct {
	waited   time.Duration // since a message came that a survey had shown, or a search last succeeded
	searched *survey       // each is searched once, since the client's own fetches wait meanwhile
	warned   bool
}

// passGaps advances the partitions that are behind only by a gap, if the messages that a survey shows have stopped coming. It also
// reports fetches that keep failing, which the client tries again in silence.
func (c *consumer) passGaps(ctx context.Context, s *survey) error {
	g := &c.gaps
	if g.waited < longestPoll || g.searched == s {
		return nil
	}
	g.searched = s
	switch err := c.searchGaps(ctx, s); {
	case err == nil:
		g.waited, g.warned = 0, false
	case c.options.Once && g.waited > retry.PatienceOfOnce:
		return err
	case g.waited > longSilence && !g.warned:
		g.warned = true
		c.notify(err.Error() + "; trying again")
	}
	return nil
}

func (c *consumer) searchGaps(ctx context.Context, s *survey) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, longSilence)
	defer cancel()
	for i := range int32(len(s.ends)) {
		for p := &c.partitions[i]; p.next < s.ends[i] && !p.silent; {
			end, err := c.cluster.gapAt(ctx, s, i, p.next)
			if errors.Is(err, errSilent) {
				p.silentSince = cmp.Or(p.silentSince, time.Now())
				p.silent = time.Since(p.silentSince) > longSilence
				break
			}
			p.silentSince = time.Time{}
			if err != nil {
				failure = cmp.Or(failure, fmt.Errorf("%s partition %d: %w", c.cluster.address, i, err))
				break
			} else if end == p.next { // the client is only slow, and has messages on the way
				return failure
			}
			p.next, p.epoch = end, noEpoch
			c.moved()
		}
	}
	return failure
}

var errSilent = errors.New("the broker sent nothing for offsets that it has")

// gapAt returns where the gap at an offset ends, which is that offset itself if there is none.
func (c cluster) gapAt(ctx context.Context, s *survey, partition int32, from int64) (int64, error) {
	const probeBytes = 64 << 10 // a broker sends one batch of any size
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, from, probeBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MaxBytes = readCommitted, probeBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: c.topic, TopicID: s.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	response, err := request.RequestWith(ctx, c.client.Broker(int(s.leaders[partition])))
	if err != nil {
		return from, err
	} else if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 { // one that throttles sends no partition
		return from, kerr.ErrorForCode(response.ErrorCode)
	}
	raw := &response.Topics[0].Partitions[0]
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true}
	fetched, next := kgo.ProcessFetchPartition(options, raw, kgo.DefaultDecompressor(), nil)
	switch {
	case fetched.Err != nil || len(fetched.Records) > 0:
		return from, fetched.Err
	case len(raw.RecordBatches) == 0 && raw.LastStableOffset > from:
		return from, errSilent
	}
	return next, nil
}
