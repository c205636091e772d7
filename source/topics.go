package source

import (
	"context"
	"errors"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

// TopicStatus is how far a table's stream has come in a Kafka topic, as of Updated. That is about a second ago if it is running.
type TopicStatus struct {
	Table   string    `json:"table"`
	Stream  string    `json:"stream"`
	Source  string    `json:"source"` // the topic's address, with no password
	Running bool      `json:"running"`
	Updated time.Time `json:"updated"`
	// Error says why it stopped, or what it is trying again after.
	Error      string            `json:"error,omitempty"`
	Lag        int64             `json:"lag"` // of all partitions together
	Partitions []PartitionStatus `json:"partitions"`
}

// PartitionStatus is how far a stream has come in one partition of its topic.
type PartitionStatus struct {
	Partition int   `json:"partition"`
	Offset    int64 `json:"offset"` // the next that the table will take
	Lag       int64 `json:"lag"`    // the offsets from there to the end, or to the first open transaction
}

// Topics returns the status of each stream that reads a topic into one of the named tables, or into any if none is named.
func Topics(ctx context.Context, lake *table.Lake, tables ...string) (all []TopicStatus, _ error) {
	stored, err := catalog.LoadTopics(ctx, lake)
	if err == nil && len(stored) > 0 && len(tables) == 0 {
		tables, err = lake.Tables(ctx)
	}
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	for _, name := range tables {
		var streams []table.StreamStatus
		t, err := lake.Table(ctx, name)
		if err == nil && stored[t.ID()] != nil {
			streams, err = t.Streams(ctx)
		}
		if err != nil && !errors.Is(err, table.ErrNotFound) {
			return nil, err
		}
		for _, stream := range streams {
			if topic, ok := stored[t.ID()][stream.Name]; ok {
				all = append(all, topicStatus(name, stream.Name, topic))
			}
		}
	}
	return all, nil
}

func topicStatus(name, stream string, t catalog.Topic) TopicStatus {
	s := TopicStatus{Table: name, Stream: stream, Source: t.Address, Running: t.Running(), Updated: t.Updated, Error: t.Error}
	s.Partitions = make([]PartitionStatus, len(t.Offsets))
	for i, offset := range t.Offsets {
		s.Partitions[i] = PartitionStatus{Partition: i, Offset: offset}
		if i < len(t.Ends) {
			s.Partitions[i].Lag = max(t.Ends[i]-offset, 0)
		}
		s.Lag += s.Partitions[i].Lag
	}
	return s
}
