package icebergmeta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/twmb/avro/ocf"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

func one[T column.Fixed](t schema.Type, value T) *column.Vector {
	v := column.New(t)
	column.Append(v, value)
	return v
}

func oneText(kind schema.Kind, value string) *column.Vector {
	v := column.New(schema.Of(kind))
	v.AppendBytes([]byte(value))
	return v
}

// sampleFiles returns Avro files by name: the manifests of a table with a partition column of every type and of a
// table with none, and their list.
func sampleFiles(t *testing.T) map[string][]byte {
	values := []*column.Vector{
		one(schema.Of(schema.Bool), true), one(schema.Of(schema.Int32), int32(-7)), one(schema.Of(schema.Int64), int64(1)<<40),
		one(schema.Of(schema.Date), int32(-3)), one(schema.Of(schema.Timestamp), int64(-5)), one(schema.Of(schema.TimestampTZ), int64(9)),
		one(schema.Type{Kind: schema.Decimal, Precision: 9, Scale: 2}, column.Int128{Lo: 0x31323334}),
		oneText(schema.String, ""), oneText(schema.Binary, ""), oneText(schema.Binary, "\xff\x00"), one(schema.Of(schema.Float64), 1.5),
	}
	partitioned := &schema.Schema{}
	var nulls []*column.Vector
	var metrics Metrics
	for i, v := range values {
		id, bound, null := schema.ColumnID(i+1), column.AppendOrdered(nil, v, 0), column.New(v.Type)
		null.AppendNulls(1)
		partitioned.Columns = append(partitioned.Columns, schema.Column{ID: id, Name: fmt.Sprint("c", i), Type: v.Type})
		partitioned.Partition, nulls = append(partitioned.Partition, id), append(nulls, null)
		metrics.Add(id, v.Type, column.Stats{Rows: 5, Nulls: 1, Min: bound, Max: bound})
	}
	earlier, now := Origin{Snapshot: 11, Sequence: 1}, Origin{Snapshot: 22, Sequence: 2}
	entries := []Entry{
		{Added: earlier, Path: "file:///t/a.parquet", Partition: nulls, Rows: 3, Size: 300},
		{Added: now, Path: "file:///t/b.parquet", Partition: values, Rows: 5, Size: 500, Metrics: metrics},
	}
	files := map[string][]byte{}
	var listed []Manifest
	add := func(name string, s *schema.Schema, content Content, entries []Entry) {
		data, m, err := EncodeManifest(Schema{3, s}, now, content, entries)
		if err != nil {
			t.Fatal(err)
		}
		m.Name, m.Size = name, 1000 // the real size depends on the compressor
		files[name], listed = data, append(listed, m)
	}
	add("partitioned.avro", partitioned, Data, entries)
	add("null-partition.avro", partitioned, PositionDeletes, entries[:1])
	add("unpartitioned.avro", &schema.Schema{Columns: partitioned.Columns}, Data, entries)
	var err error
	if files["list.avro"], err = EncodeList("file:///t", Snapshot{ID: 22, Parent: 11, Sequence: 2}, listed); err != nil {
		t.Fatal(err)
	}
	return files
}

// decodeAvro returns a file's header, with its schema parsed as JSON, and its records.
func decodeAvro(t *testing.T, data []byte) (header map[string]any, records []any) {
	r, err := ocf.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var parsed any
	if err := json.Unmarshal(r.Metadata()["avro.schema"], &parsed); err != nil {
		t.Fatal(err)
	}
	header = map[string]any{}
	for key, value := range r.Metadata() {
		header[key] = string(value)
	}
	header["avro.schema"] = parsed
	for {
		var record any
		if err := r.Decode(&record); errors.Is(err, io.EOF) {
			return header, records
		} else if err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
}

// The files in testdata are sampleFiles as the first release wrote them. Their schemas have Iceberg's field ids.
func TestManifestsHaveTheHeadersAndRecordsOfReleasedOnes(t *testing.T) {
	for name, data := range sampleFiles(t) {
		released, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		header, records := decodeAvro(t, data)
		wantHeader, wantRecords := decodeAvro(t, released)
		if !reflect.DeepEqual(header, wantHeader) {
			t.Errorf("the header of %s is\n%v, want\n%v", name, header, wantHeader)
		}
		if !reflect.DeepEqual(records, wantRecords) {
			t.Errorf("the records of %s are\n%v, want\n%v", name, records, wantRecords)
		}
	}
}
