package spec

import (
	"fmt"

	"github.com/hamba/avro/v2"
)

// Manifest is what a manifest list says of one manifest.
type Manifest struct {
	Name                      string // of its file
	Size                      int64
	Content                   Content
	Added                     Origin
	MinSequence               int64
	AddedFiles, ExistingFiles int32
	AddedRows, ExistingRows   int64
	Partitions                []Range // by partition field
}

// Range bounds the values of a partition field.
type Range struct {
	HasNull, HasValue bool
	Lower, Upper      []byte
}

// EncodeList returns the manifest list of a snapshot of the table at a location.
func EncodeList(location string, s Snapshot, manifests []Manifest) ([]byte, error) {
	parent := "null"
	if s.Parent != 0 {
		parent = fmt.Sprint(s.Parent)
	}
	return container(listSchema(), map[string][]byte{
		"snapshot-id": fmt.Append(nil, s.ID), "parent-snapshot-id": []byte(parent), "sequence-number": fmt.Append(nil, s.Sequence),
	}, len(manifests), func(w *avro.Writer, i int) { manifests[i].write(w, location) })
}

func listSchema() string {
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
		optional(507, "partitions", fmt.Sprintf(`{"type":"array","items":%s,"element-id":508}`, summary)),
	)
}

// write follows listSchema.
func (m *Manifest) write(w *avro.Writer, location string) {
	w.WriteString(metadataPath(location, m.Name))
	for _, n := range []int64{
		m.Size, 0, int64(m.Content), m.Added.Sequence, m.MinSequence, m.Added.Snapshot,
		int64(m.AddedFiles), int64(m.ExistingFiles), 0, m.AddedRows, m.ExistingRows, 0,
	} {
		w.WriteLong(n) // an int has the same encoding
	}
	writeList(w, m.Partitions, func(r Range) {
		w.WriteBool(r.HasNull)
		present(w, true)
		w.WriteBool(false) // no partition field is a float
		for _, bound := range [][]byte{r.Lower, r.Upper} {
			if present(w, r.HasValue) {
				w.WriteBytes(bound)
			}
		}
	})
}
