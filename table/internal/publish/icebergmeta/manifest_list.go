package icebergmeta

import (
	"fmt"

	"github.com/twmb/avro/atype"
)

// Manifest is what a manifest list says of one manifest.
type Manifest struct {
	Name          string  `cbor:"Name"` // of its file
	Size          int64   `cbor:"Size"`
	Content       Content `cbor:"Content"`
	Added         Origin  `cbor:"Added"`
	MinSequence   int64   `cbor:"MinSequence"`
	AddedFiles    int32   `cbor:"AddedFiles"`
	ExistingFiles int32   `cbor:"ExistingFiles"`
	AddedRows     int64   `cbor:"AddedRows"`
	ExistingRows  int64   `cbor:"ExistingRows"`
	Partitions    []Range `cbor:"Partitions"` // by partition field
}

// Range bounds the values of a partition field.
type Range struct {
	HasNull  bool   `cbor:"HasNull"`
	HasValue bool   `cbor:"HasValue"`
	Lower    []byte `cbor:"Lower"`
	Upper    []byte `cbor:"Upper"`
}

// EncodeList returns the manifest list of a snapshot of the table at a location.
func EncodeList(location string, s Snapshot, manifests []Manifest) ([]byte, error) {
	parent := "null"
	if s.Parent != 0 {
		parent = fmt.Sprint(s.Parent)
	}
	return encodeAvro(listSchema(), map[string][]byte{
		"snapshot-id": fmt.Append(nil, s.ID), "parent-snapshot-id": []byte(parent), "sequence-number": fmt.Append(nil, s.Sequence),
	}, len(manifests), func(i int) *listRecord { return manifests[i].record(location) })
}

func listSchema() node {
	summary := record("r508",
		field(509, "contains_null", avroBool),
		optional(518, "contains_nan", avroBool),
		optional(510, "lower_bound", avroBytes),
		optional(511, "upper_bound", avroBytes),
	)
	return record("manifest_file",
		field(500, "manifest_path", avroString),
		field(501, "manifest_length", avroLong),
		field(502, "partition_spec_id", avroInt),
		field(517, "content", avroInt),
		field(515, "sequence_number", avroLong),
		field(516, "min_sequence_number", avroLong),
		field(503, "added_snapshot_id", avroLong),
		field(504, "added_files_count", avroInt),
		field(505, "existing_files_count", avroInt),
		field(506, "deleted_files_count", avroInt),
		field(512, "added_rows_count", avroLong),
		field(513, "existing_rows_count", avroLong),
		field(514, "deleted_rows_count", avroLong),
		optional(507, "partitions", node{Type: atype.Array, Items: &summary, Props: map[string]any{"element-id": 508}}),
	)
}

// listRecord is a value of listSchema.
type listRecord struct {
	Path          string        `avro:"manifest_path"`
	Size          int64         `avro:"manifest_length"`
	PartitionSpec int32         `avro:"partition_spec_id"`
	Content       Content       `avro:"content"`
	Sequence      int64         `avro:"sequence_number"`
	MinSequence   int64         `avro:"min_sequence_number"`
	Snapshot      int64         `avro:"added_snapshot_id"`
	AddedFiles    int32         `avro:"added_files_count"`
	ExistingFiles int32         `avro:"existing_files_count"`
	DeletedFiles  int32         `avro:"deleted_files_count"`
	AddedRows     int64         `avro:"added_rows_count"`
	ExistingRows  int64         `avro:"existing_rows_count"`
	DeletedRows   int64         `avro:"deleted_rows_count"`
	Partitions    []rangeRecord `avro:"partitions"`
}

type rangeRecord struct {
	HasNull bool    `avro:"contains_null"`
	HasNaN  bool    `avro:"contains_nan"` // never: no partition field is a float
	Lower   *[]byte `avro:"lower_bound"`
	Upper   *[]byte `avro:"upper_bound"`
}

func (m *Manifest) record(location string) *listRecord {
	ranges := make([]rangeRecord, len(m.Partitions))
	for i, r := range m.Partitions {
		ranges[i].HasNull = r.HasNull
		if r.HasValue {
			ranges[i].Lower, ranges[i].Upper = &r.Lower, &r.Upper
		}
	}
	return &listRecord{
		Path: metadataPath(location, m.Name), Size: m.Size, Content: m.Content, Partitions: ranges,
		Snapshot: m.Added.Snapshot, Sequence: m.Added.Sequence, MinSequence: m.MinSequence,
		AddedFiles: m.AddedFiles, ExistingFiles: m.ExistingFiles, AddedRows: m.AddedRows, ExistingRows: m.ExistingRows,
	}
}
