package kafka

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"

	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/table/format"
)

// checkpoint is the state of a topic's stream. It is stored as JSON, which is compressed if it would not fit otherwise.
type checkpoint struct {
	Version int           `json:"kafka"` // rises when an older tarn would misread the rest
	Topic   string        `json:"topic"`
	ID      string        `json:"id,omitempty"`     // the topic's; brokers before Kafka 2.8 give none
	Format  format.Format `json:"format,omitempty"` // as the first messages showed it, since a tombstone does not
	// Offsets has the next to read of each partition, and Epochs the leader's epoch of the message before that, or -1. With the epoch a
	// broker can tell that its log has lost messages, although it has grown back past the offset.
	Offsets []int64 `json:"offsets"`
	Epochs  []int32 `json:"epochs"`
}

const (
	checkpointVersion = 1
	stateBytes        = 64 << 10 // the most that a stream stores
)

func (c checkpoint) encode() ([]byte, error) {
	c.Version = checkpointVersion
	state, err := json.Marshal(c)
	if err != nil || len(state) <= stateBytes {
		return state, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(state) // a buffer takes everything
	_ = w.Close()
	if packed.Len() > stateBytes {
		return nil, failure.Invalidf("the offsets of the %d partitions of %s do not fit in the 64 KiB of a stream's state", len(c.Offsets), c.Topic)
	}
	return packed.Bytes(), nil
}

// decodeCheckpoint reads the named stream's state, which is empty if the stream is new.
func decodeCheckpoint(stream string, state []byte) (c checkpoint, err error) {
	if len(state) == 0 {
		return c, nil
	}
	var r io.Reader = bytes.NewReader(state)
	if state[0] != '{' {
		r, err = gzip.NewReader(r)
	}
	if err == nil {
		err = json.NewDecoder(r).Decode(&c)
	}
	switch {
	case c.Version > checkpointVersion:
		return c, fmt.Errorf("stream %q was written by a newer tarn; use that", stream)
	case err != nil || c.Version < 1 || len(c.Offsets) != len(c.Epochs):
		return c, failure.Invalidf("stream %q has the state of another kind of writer; choose another with --stream", stream)
	}
	return c, nil
}
