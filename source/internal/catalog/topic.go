package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tarnlake/tarn/table"
)

// Topic is the status of a stream that reads a Kafka topic. It is only shown: the offsets that the stream goes on from are in its
// own state.
type Topic struct {
	Health
	Address string  `json:"address"`
	Offsets []int64 `json:"offsets"` // by partition
	Ends    []int64 `json:"ends"`
}

// A topic's row has this prefix and its table's id where a mirror's has the mirror's name, which cannot hold a space.
const topicPrefix = "kafka "

// PutTopic stores the status of a table's named stream. It fails if that stream is fenced.
func PutTopic(ctx context.Context, lake *table.Lake, t *table.Table, name string, stream *table.Stream, status Topic) error {
	status.Updated = time.Now().UTC()
	record, err := json.Marshal(status)
	if err != nil {
		return err
	}
	if _, err := ensure(ctx, lake); err != nil {
		return err
	}
	tx, err := lake.Begin(ctx, table.TxOptions{Plain: true, Stream: stream})
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := write(ctx, tx, topicPrefix+strconv.FormatInt(t.ID(), 10), name, string(record), "+U"); err != nil {
		return err
	}
	_, err = tx.Commit(ctx)
	return err
}

// LoadTopics returns what PutTopic has stored, by the table's id and the stream's name. Either may since have been dropped.
func LoadTopics(ctx context.Context, lake *table.Lake) (map[int64]map[string]Topic, error) {
	t, err := lake.Table(ctx, TableName)
	if errors.Is(err, table.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	all := map[int64]map[string]Topic{}
	for batch, err := range t.Scan(ctx, table.Query{Columns: []string{"mirror", "name", "record"}, Where: "mirror like '" + topicPrefix + "%'"}) {
		if err != nil {
			return nil, err
		}
		for row := range int(batch.NumRows()) {
			var status Topic
			name := strings.Clone(batch.Column(1).ValueStr(row))
			id, err := strconv.ParseInt(strings.TrimPrefix(batch.Column(0).ValueStr(row), topicPrefix), 10, 64)
			if err = errors.Join(err, json.Unmarshal([]byte(batch.Column(2).ValueStr(row)), &status)); err != nil {
				return nil, fmt.Errorf("table %s has a damaged record of the stream %q: %w", TableName, name, err)
			}
			if all[id] == nil {
				all[id] = map[string]Topic{}
			}
			all[id][name] = status
		}
	}
	return all, nil
}
