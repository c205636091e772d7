package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"

	"github.com/tarnlake/tarn/internal/manifest"
)

type body struct {
	Write *manifest.Write `cbor:"Write"`
}

var (
	header = Header{Op: 66, ID: RequestID{1, 2, 3}, Table: 4}
	// awkward has the values that an encoding could take for absent or for text.
	awkward = body{&manifest.Write{
		Changes: manifest.Changes{Parts: []manifest.Part{{Partition: "\xff\x00", Blocks: []manifest.Block{{Rows: 1, Bucket: manifest.Whole}}}}},
		Stream:  &manifest.StreamWrite{Name: "s", Progress: manifest.Progress{Epoch: new(int64(0)), State: []byte{}}},
	}}
)

func message(t testing.TB) []byte {
	message, err := Encode(header, awkward)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func TestAMessageIsOneMapThatKeepsZerosEmptyValuesAndBytesThatAreNotText(t *testing.T) {
	type whole struct {
		Header
		body
	}
	payload, err := receive(bytes.NewReader(frame(message(t))))
	if err != nil {
		t.Fatal(err)
	}
	if want, err := manifest.Encode(&whole{header, awkward}); err != nil || !bytes.Equal(payload, want) {
		t.Fatalf("got %x, want %x (%v)", payload, want, err)
	}
	if got, err := Decode[body](payload); err != nil || !reflect.DeepEqual(got, awkward) {
		t.Fatalf("got %+v and %v", got, err)
	}
}

func TestADamagedOrCutFrameIsRefused(t *testing.T) {
	sound := frame(message(t))
	for i := range sound {
		damaged := bytes.Clone(sound)
		damaged[i] ^= 0x10
		for _, data := range [][]byte{damaged, sound[:i]} {
			if _, err := receive(bytes.NewReader(data)); !errors.Is(err, ErrProtocol) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("byte %d: got the error %v", i, err)
			}
		}
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(message(f))
	f.Add(frame(message(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, sent := range [][]byte{data, frame(data)} {
			payload, _ := receive(bytes.NewReader(sent))
			h, headerErr := Decode[Header](payload)
			b, bodyErr := Decode[body](payload)
			if _, err := Encode(h, b); err != nil && headerErr == nil && bodyErr == nil {
				t.Fatalf("a request that was read cannot be written: %v", err)
			}
		}
	})
}
