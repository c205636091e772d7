package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"

	"github.com/tarnlake/tarn/internal/manifest"
)

// awkward has the values that an encoding could take for absent or for text.
func awkward() *Request {
	return &Request{Op: Write, ID: RequestID{1, 2, 3}, Table: 4, Write: &manifest.Write{
		Changes: manifest.Changes{Parts: []manifest.Part{{Partition: "\xff\x00", Blocks: []manifest.Block{{Rows: 1, Bucket: manifest.Whole}}}}},
		Stream:  &manifest.StreamWrite{Name: "s", Progress: manifest.Progress{Epoch: new(int64(0)), State: []byte{}}},
	}}
}

func TestAFrameKeepsZerosEmptyValuesAndBytesThatAreNotText(t *testing.T) {
	frame, err := encode(awkward())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := receive[Request](bytes.NewReader(frame)); err != nil || !reflect.DeepEqual(got, awkward()) {
		t.Fatalf("got %+v and %v", got, err)
	}
}

func TestADamagedOrCutFrameIsRefused(t *testing.T) {
	frame, err := encode(awkward())
	if err != nil {
		t.Fatal(err)
	}
	for i := range frame {
		damaged := bytes.Clone(frame)
		damaged[i] ^= 0x10
		for _, data := range [][]byte{damaged, frame[:i]} {
			if _, err := receive[Request](bytes.NewReader(data)); !errors.Is(err, ErrProtocol) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("byte %d: got the error %v", i, err)
			}
		}
	}
}

func FuzzFrame(f *testing.F) {
	payload, err := manifest.Encode(awkward())
	if err != nil {
		f.Fatal(err)
	}
	f.Add(payload)
	f.Add(appendFrame(nil, payload))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, frame := range [][]byte{data, appendFrame(nil, data)} {
			_, _ = receive[Response](bytes.NewReader(frame))
			if q, err := receive[Request](bytes.NewReader(frame)); err == nil && q != nil {
				if _, err := encode(q); err != nil {
					t.Fatalf("a request that was read cannot be written: %v", err)
				}
			}
		}
	})
}
