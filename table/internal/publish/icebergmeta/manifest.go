package icebergmeta

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/twmb/avro"
	"github.com/twmb/avro/atype"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// Content is what a file holds. The numbers are Iceberg's.
type Content int32

// The kinds of content.
const (
	Data Content = iota
	PositionDeletes
)

// Origin is the snapshot that added a file.
type Origin struct {
	_        struct{} `cbor:",toarray"`
	Snapshot int64
	Sequence int64
}

// Entry is one Parquet file of a manifest.
type Entry struct {
	Added     Origin
	Path      string
	Partition []*column.Vector // one row for each of the table's partition fields, as tarn names it
	Rows      int64
	Size      int64
	Metrics   Metrics
}

// EncodeManifest returns a manifest that a snapshot adds, and what a manifest list says of it, but for its path.
func EncodeManifest(s Schema, by Origin, content Content, entries []Entry) ([]byte, Manifest, error) {
	fields := s.partitionFields()
	named := withAvroNames(fields)
	data, err := encodeAvro(entrySchema(s, named), map[string][]byte{
		"schema": marshal(s.json()), "schema-id": []byte(strconv.Itoa(s.ID)),
		"partition-spec": marshal(fields), "partition-spec-id": []byte("0"),
		"content": []byte([...]string{Data: "data", PositionDeletes: "deletes"}[content]),
	}, len(entries), func(i int) *entryRecord { return entries[i].record(by, content, named) })

	m := Manifest{Size: int64(len(data)), Content: content, Added: by, MinSequence: by.Sequence}
	for _, e := range entries {
		m.MinSequence = min(m.MinSequence, e.Added.Sequence)
		if e.Added == by {
			m.AddedFiles, m.AddedRows = m.AddedFiles+1, m.AddedRows+e.Rows
		} else {
			m.ExistingFiles, m.ExistingRows = m.ExistingFiles+1, m.ExistingRows+e.Rows
		}
	}
	for _, f := range fields {
		m.Partitions = append(m.Partitions, rangeOf(entries, f))
	}
	return data, m, err
}

func rangeOf(entries []Entry, f partitionField) (r Range) {
	var least, most *column.Vector
	for _, e := range entries {
		v := f.value(e.Partition)
		if v.IsNull(0) {
			r.HasNull = true
			continue
		}
		if least == nil || column.Compare(v, 0, least, 0) < 0 {
			least = v
		}
		if most == nil || column.Compare(v, 0, most, 0) > 0 {
			most = v
		}
	}
	if least != nil {
		r.HasValue = true
		r.Lower, r.Upper = singleValue(least), singleValue(most)
	}
	return r
}

var avroName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// withAvroNames returns the fields under numbered names, if Avro does not allow one of their own.
func withAvroNames(fields []partitionField) []partitionField {
	if slices.ContainsFunc(fields, func(f partitionField) bool { return !avroName.MatchString(f.Name) }) {
		fields = slices.Clone(fields)
		for i, f := range fields {
			fields[i].Name = fmt.Sprint("field_", f.ID)
		}
	}
	return fields
}

func entrySchema(s Schema, fields []partitionField) node {
	partition := make([]avro.SchemaField, len(fields))
	for i, f := range fields {
		partition[i] = optional(f.ID, f.Name, partitionType(f.ID, f.typ))
	}
	return record("manifest_entry",
		field(0, "status", avroInt),
		optional(1, "snapshot_id", avroLong),
		optional(3, "sequence_number", avroLong),
		optional(4, "file_sequence_number", avroLong),
		field(2, "data_file", record("r2",
			field(134, "content", avroInt),
			field(100, "file_path", avroString),
			field(101, "file_format", avroString),
			field(102, "partition", record("r102", partition...)),
			field(103, "record_count", avroLong),
			field(104, "file_size_in_bytes", avroLong),
			optional(109, "value_counts", byColumn(119, avroLong)),
			optional(110, "null_value_counts", byColumn(121, avroLong)),
			optional(137, "nan_value_counts", byColumn(138, avroLong)),
			optional(125, "lower_bounds", byColumn(126, avroBytes)),
			optional(128, "upper_bounds", byColumn(129, avroBytes)),
		)),
	)
}

// byColumn is the type of a map from field id, whose key has the given id and whose value the next.
func byColumn(key int, value node) node {
	pair := record(fmt.Sprintf("k%d_v%d", key, key+1), field(key, "key", avroInt), field(key+1, "value", value))
	return node{Type: atype.Array, LogicalType: "map", Items: &pair}
}

// partitionType returns the Avro type of the partition field with the given id.
func partitionType(id int, t schema.Type) node {
	switch t.Kind {
	case schema.Decimal:
		return node{
			Type: atype.Fixed, Name: fmt.Sprint("decimal_", id), Size: page.DecimalBytes(t.Precision),
			LogicalType: atype.Decimal, Precision: int(t.Precision), Scale: int(t.Scale),
		}
	case schema.Date:
		return node{Type: atype.Int, LogicalType: atype.Date}
	case schema.Timestamp, schema.TimestampTZ:
		return node{Type: atype.Long, LogicalType: atype.TimestampMicros, Props: map[string]any{"adjust-to-utc": t.Kind == schema.TimestampTZ}}
	case schema.Time:
		return node{Type: atype.Long, LogicalType: atype.TimeMicros}
	case schema.Binary:
		return avroBytes
	default:
		return node{Type: typeName(t)}
	}
}

// entryRecord is a value of entrySchema.
type entryRecord struct {
	Status       int32      `avro:"status"` // 0 for an existing file, 1 for an added one
	Snapshot     int64      `avro:"snapshot_id"`
	Sequence     int64      `avro:"sequence_number"`
	FileSequence int64      `avro:"file_sequence_number"`
	File         fileRecord `avro:"data_file"`
}

type fileRecord struct {
	Content   Content        `avro:"content"`
	Path      string         `avro:"file_path"`
	Format    string         `avro:"file_format"`
	Partition map[string]any `avro:"partition"`
	Rows      int64          `avro:"record_count"`
	Size      int64          `avro:"file_size_in_bytes"`
	Metrics
}

func (e *Entry) record(by Origin, content Content, fields []partitionField) *entryRecord {
	r := &entryRecord{Snapshot: e.Added.Snapshot, Sequence: e.Added.Sequence, FileSequence: e.Added.Sequence}
	if e.Added == by {
		r.Status = 1
	}
	m := e.Metrics
	m = Metrics{notNull(m.Values), notNull(m.Nulls), notNull(m.NaNs), notNull(m.Lower), notNull(m.Upper)}
	r.File = fileRecord{content, e.Path, "PARQUET", make(map[string]any, len(fields)), e.Rows, e.Size, m}
	for _, f := range fields {
		r.File.Partition[f.Name] = partitionValue(f.value(e.Partition))
	}
	return r
}

func partitionValue(v *column.Vector) any {
	switch t := v.Type; {
	case v.IsNull(0):
		return nil
	case t.Kind == schema.Bool:
		return v.Data[0] != 0
	case t.Kind == schema.Decimal:
		return page.AppendDecimal(nil, column.Values[column.Int128](v)[0], page.DecimalBytes(t.Precision))
	case t.IsInteger():
		return v.Int(0)
	default:
		return singleValue(v)
	}
}
