package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/hamba/avro/v2"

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
	Partition []*column.Vector // one row of each of the table's partition columns
	Rows      int64
	Size      int64
	Metrics   []Metric
}

// EncodeManifest returns a manifest that a snapshot adds, and what a manifest list says of it, but for its path.
func EncodeManifest(s Schema, by Origin, content Content, entries []Entry) ([]byte, Manifest, error) {
	fields := s.partitionFields()
	data, err := container(entrySchema(s, fields), map[string][]byte{
		"schema": marshal(s.json()), "schema-id": []byte(strconv.Itoa(s.ID)),
		"partition-spec": marshal(fields), "partition-spec-id": []byte("0"),
		"content": []byte([...]string{Data: "data", PositionDeletes: "deletes"}[content]),
	}, len(entries), func(w *avro.Writer, i int) { entries[i].write(w, by, content, fields) })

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
		v := e.Partition[f.place]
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
	if r.HasValue = least != nil; r.HasValue {
		r.Lower, r.Upper = single(least), single(most)
	}
	return r
}

var avroName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func entrySchema(s Schema, fields []partitionField) string {
	numbered := slices.ContainsFunc(fields, func(f partitionField) bool { return !avroName.MatchString(f.Name) })
	partition := make([]string, len(fields))
	for i, f := range fields {
		if numbered {
			f.Name = fmt.Sprint("field_", f.ID)
		}
		partition[i] = optional(f.ID, f.Name, partitionType(f.ID, s.ByID(f.Source).Type))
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

// write follows entrySchema.
func (e *Entry) write(w *avro.Writer, by Origin, content Content, fields []partitionField) {
	const existing, added = 0, 1
	if e.Added == by {
		w.WriteInt(added)
	} else {
		w.WriteInt(existing)
	}
	for _, n := range []int64{e.Added.Snapshot, e.Added.Sequence, e.Added.Sequence} {
		present(w, true)
		w.WriteLong(n)
	}
	w.WriteInt(int32(content))
	w.WriteString(e.Path)
	w.WriteString("PARQUET")
	for _, f := range fields {
		writePartition(w, e.Partition[f.place])
	}
	w.WriteLong(e.Rows)
	w.WriteLong(e.Size)

	writeMap := func(has func(Metric) bool, value func(Metric)) {
		writeList(w, slices.DeleteFunc(slices.Clone(e.Metrics), func(m Metric) bool { return !has(m) }), func(m Metric) {
			w.WriteInt(int32(m.id))
			value(m)
		})
	}
	always := func(Metric) bool { return true }
	writeMap(always, func(m Metric) { w.WriteLong(int64(m.values)) })
	writeMap(always, func(m Metric) { w.WriteLong(int64(m.nulls)) })
	writeMap(func(m Metric) bool { return m.noNaN }, func(Metric) { w.WriteLong(0) })
	writeMap(func(m Metric) bool { return m.lower != nil }, func(m Metric) { w.WriteBytes(m.lower) })
	writeMap(func(m Metric) bool { return m.upper != nil }, func(m Metric) { w.WriteBytes(m.upper) })
}

func writePartition(w *avro.Writer, v *column.Vector) {
	switch t := v.Type; {
	case !present(w, !v.IsNull(0)):
	case t.Kind == schema.Bool:
		w.WriteBool(v.Data[0] != 0)
	case t.Kind == schema.Decimal:
		_, _ = w.Write(page.AppendDecimal(nil, column.Values[column.Int128](v)[0], page.DecimalBytes(t.Precision))) // to memory
	case t.IsInteger():
		w.WriteLong(v.Int(0)) // an int has the same encoding
	default:
		w.WriteBytes(v.Bytes(0))
	}
}
