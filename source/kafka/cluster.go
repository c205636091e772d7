package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// cluster asks the brokers about one topic.
type cluster struct {
	address
	client *kgo.Client
}

// survey is a topic at one moment. Its slices go by partition.
type survey struct {
	id      [16]byte
	leaders []int32
	starts  []int64
	ends    []int64 // each is the first offset of an open transaction, if there is one
}

// endOf returns 0 for a partition that is newer than the survey.
func (s *survey) endOf(partition int32) int64 {
	if int(partition) < len(s.ends) {
		return s.ends[partition]
	}
	return 0
}

// idText writes a topic's id as Kafka's tools do. It is empty for a broker that gives none.
func idText(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// What requests give in place of a time, and their levels of isolation.
const (
	earliest, latest               = -2, -1
	readUncommitted, readCommitted = 0, 1
)

func (c cluster) survey(ctx context.Context) (_ *survey, err error) {
	defer func() {
		if errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s: the broker hung up, as one does that is restarting, or that wants other --tls or --sasl flags", c.address)
		} else if err != nil {
			err = fmt.Errorf("%s: %w%s", c.address, err, tlsAdvice(err))
		}
	}()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.topic}}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	} else if len(response.Topics) != 1 {
		return nil, kerr.UnknownTopicOrPartition
	}
	topic := response.Topics[0]
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return nil, err
	}
	s := &survey{id: topic.TopicID}
	slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	for _, p := range topic.Partitions {
		s.leaders = append(s.leaders, p.Leader)
	}
	if s.starts, err = c.offsetsAt(ctx, len(s.leaders), earliest, readCommitted); err != nil {
		return nil, err
	}
	s.ends, err = c.offsetsAt(ctx, len(s.leaders), latest, readCommitted)
	return s, err
}

// offsetsAt returns each partition's first offset at or after a time in milliseconds, or -1 where it has none.
func (c cluster) offsetsAt(ctx context.Context, partitions int, time int64, isolation int8) ([]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = isolation, []kmsg.ListOffsetsRequestTopic{{Topic: c.topic}}
	for i := range int32(partitions) {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = i, time
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	offsets, answered := make([]int64, partitions), 0
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("partition %d: %w", p.Partition, err)
			} else if p.Partition >= 0 && int(p.Partition) < partitions {
				offsets[p.Partition], answered = p.Offset, answered+1
			}
		}
	}
	if answered != partitions {
		return nil, kerr.LeaderNotAvailable
	}
	return offsets, nil
}

// commitToGroup stores offsets in a group that has no members.
func (c cluster) commitToGroup(ctx context.Context, group string, id [16]byte, offsets []int64) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: c.topic, TopicID: id}}
	for i, offset := range offsets {
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset = int32(i), offset
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}
