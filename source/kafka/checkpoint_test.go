package kafka

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/tarnlake/tarn/table"
)

func checkpointOf(partitions int) checkpoint {
	c, random := checkpoint{Version: checkpointVersion, Topic: "t", ID: "id"}, rand.New(rand.NewPCG(1, 2))
	for range partitions {
		c.Offsets, c.Epochs = append(c.Offsets, random.Int64N(1e12)), append(c.Epochs, random.Int32N(100))
	}
	return c
}

func TestTheOffsetsOfManyPartitionsFitOrAreRefused(t *testing.T) {
	for _, partitions := range []int{1, 8000} {
		want := checkpointOf(partitions)
		state, err := want.encode()
		if err != nil || len(state) > stateBytes {
			t.Fatalf("%d partitions take %d bytes: %v", partitions, len(state), err)
		}
		if got, err := decodeCheckpoint("s", state); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%d partitions do not come back: %v", partitions, err)
		}
	}
	if _, err := checkpointOf(20_000).encode(); !errors.Is(err, table.ErrInvalid) {
		t.Errorf("too many partitions give %v", err)
	}
}

func TestOtherStatesAreRefused(t *testing.T) {
	for _, state := range []string{"17", `{"watermark":3}`, `{"kafka":2}`, `{"kafka":1,"offsets":[1]}`, "\x1f\x8b"} {
		if _, err := decodeCheckpoint("s", []byte(state)); err == nil {
			t.Errorf("%q is taken", state)
		}
	}
}
