package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// Strings are stored as CBOR byte strings, since a partition's name is not text. The options are constant and
// valid, so making the modes cannot fail.
var (
	encoding, _ = cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	decoding, _ = cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
)

// Encode gives the stored form of a value made of this package's types. Each field's stored name or number is in its tag.
func Encode[T any](value *T) ([]byte, error) { return encoding.Marshal(value) }

// Decode reads what Encode wrote. The result does not refer to data.
func Decode[T any](data []byte) (*T, error) {
	value := new(T)
	if err := decoding.Unmarshal(data, value); errors.Is(err, fault.ErrInvalid) { // an unknown feature
		return nil, err
	} else if err != nil {
		return nil, fault.Corruptf("a record of the timeline cannot be read: %w", err)
	}
	return value, nil
}

// DecodeName returns the name of an encoded Table, at a small part of the cost of Decode. It too refuses a table with an
// unknown feature, but checks nothing else.
func DecodeName(data []byte) (name string, err error) {
	// Only the id is stored before the name, so the first such key is the table's own.
	_, value, found := bytes.Cut(data, []byte("\x64Name"))
	if found && !bytes.Contains(data, []byte("\x68Features")) {
		if _, err := decoding.UnmarshalFirst(value, &name); err == nil {
			return name, nil
		}
	}
	stored, err := Decode[struct {
		Table struct {
			Name     string    `cbor:"Name"`
			Features []Feature `cbor:"Features"`
		} `cbor:"Table"`
	}](data)
	if err != nil {
		return "", err
	}
	return stored.Table.Name, checkFeatures(stored.Table.Name, stored.Table.Features)
}

// storedTable is a Table with its partitions in the open.
type storedTable struct {
	Table      *tableFields      `cbor:"Table"`
	Partitions []storedPartition `cbor:"Partitions"`
}

type tableFields Table

type storedPartition struct {
	Name   string      `cbor:"Name"`
	Groups []FileGroup `cbor:"Groups"`
}

// MarshalCBOR implements cbor.Marshaler.
func (t *Table) MarshalCBOR() ([]byte, error) {
	stored := storedTable{Table: (*tableFields)(t)}
	for name, fileGroups := range t.Partitions() {
		stored.Partitions = append(stored.Partitions, storedPartition{name, fileGroups})
	}
	return Encode(&stored)
}

// UnmarshalCBOR implements cbor.Unmarshaler.
func (t *Table) UnmarshalCBOR(data []byte) error {
	stored := storedTable{Table: (*tableFields)(t)}
	// A feature may change what other fields hold, so it explains a failure to read them.
	err := decoding.Unmarshal(data, &stored)
	if err = cmp.Or(checkFeatures(t.Name, t.Features), err); err != nil {
		return err
	}
	for _, s := range t.Streams {
		t.claimed |= s.Claims
	}
	for _, p := range stored.Partitions {
		for i, g := range p.Groups {
			p.Groups[i] = FileGroup{g.Bucket, g.Blocks[:0]}.With(g.Blocks...)
		}
		t.SetGroups(p.Name, p.Groups)
	}
	return t.Check()
}

// Check reports the first way in which a table's state contradicts itself.
func (t *Table) Check() error {
	if len(t.Schemas) == 0 || slices.Contains(t.Schemas, (*schema.Schema)(nil)) || t.Buckets < 1 || t.Buckets > limit.Buckets {
		return fault.Corruptf("table %q has no schema or no buckets", t.Name)
	}
	for name, s := range t.Streams {
		if slices.ContainsFunc(s.Prepared, func(p Prepared) bool { return p.Epoch == nil }) {
			return fault.Corruptf("table %q: stream %q has prepared rows with no epoch", t.Name, name)
		}
	}
	var counted Table
	for _, fileGroups := range t.Partitions() {
		if err := t.checkFileGroups(fileGroups); err != nil {
			return err
		}
		counted.count(fileGroups, 1)
	}
	if counted.Blocks != t.Blocks || counted.LiveBytes != t.LiveBytes || counted.InlineBytes != t.InlineBytes {
		return fault.Corruptf("table %q has %d blocks of %d bytes, and its totals say %d of %d",
			t.Name, counted.Blocks, counted.LiveBytes, t.Blocks, t.LiveBytes)
	}
	return nil
}

func (t *Table) checkFileGroups(fileGroups []FileGroup) error {
	buckets := make([]Bucket, len(fileGroups))
	for i, g := range fileGroups {
		buckets[i] = g.Bucket
		for j := range g.Blocks {
			if b := &g.Blocks[j]; b.Bucket != g.Bucket || b.Until != Forever || b.First > b.Last || b.Last > t.Commit {
				return fault.Corruptf("table %q: a block of file %s is out of place", t.Name, b.File.Name())
			}
		}
	}
	if !tiles(Whole, buckets) || !buckets[0].valid(t.Buckets) || !slices.IsSortedFunc(buckets, compareBuckets) {
		return fault.Corruptf("table %q: the buckets of a partition do not cover each key once", t.Name)
	}
	return nil
}
