package spec

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// Iceberg's readers match Avro fields by their ids, so the schemas are spelled out here and not derived from
// Go types. Each of these functions returns the JSON of a type or a field.

func field(id int, name, typ string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, typ, id)
}

func optional(id int, name, typ string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, typ, id)
}

func record(name string, fields ...string) string {
	list := make([]json.RawMessage, len(fields))
	for i, f := range fields {
		list[i] = json.RawMessage(f)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":%s}`, name, marshal(list))
}

// byColumn is a map from field id, whose key has the given id and whose value the next.
func byColumn(key int, value string) string {
	pair := record(fmt.Sprintf("k%d_v%d", key, key+1), field(key, "key", avroInt), field(key+1, "value", value))
	return fmt.Sprintf(`{"type":"array","logicalType":"map","items":%s}`, pair)
}

const (
	avroBool   = `"boolean"`
	avroInt    = `"int"`
	avroLong   = `"long"`
	avroString = `"string"`
	avroBytes  = `"bytes"`
)

// partitionType returns the Avro type of the partition field with the given id.
func partitionType(id int, t schema.Type) string {
	switch t.Kind {
	case schema.Decimal:
		return fmt.Sprintf(`{"type":"fixed","name":"decimal_%d","size":%d,"logicalType":"decimal","precision":%d,"scale":%d}`,
			id, page.DecimalBytes(t.Precision), t.Precision, t.Scale)
	case schema.Date:
		return `{"type":"int","logicalType":"date"}`
	case schema.Timestamp, schema.TimestampTZ:
		return fmt.Sprintf(`{"type":"long","logicalType":"timestamp-micros","adjust-to-utc":%t}`, t.Kind == schema.TimestampTZ)
	case schema.Binary:
		return avroBytes
	default:
		return `"` + typeName(t) + `"`
	}
}

// marshal is for this package's own types, which always have a JSON form.
func marshal(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

// container returns an Avro file of n records, which write encodes one at a time.
func container(schemaText string, metadata map[string][]byte, n int, write func(w *avro.Writer, i int)) ([]byte, error) {
	var file bytes.Buffer
	metadata["format-version"] = []byte("2")
	encoder, err := ocf.NewEncoder(schemaText, &file, ocf.WithCodec(ocf.Deflate), ocf.WithMetadata(metadata),
		ocf.WithEncoderSchemaCache(new(avro.SchemaCache)), // one record name has other fields in each table
		ocf.WithSchemaMarshaler(func(avro.Schema) ([]byte, error) { return []byte(schemaText), nil }))
	if err != nil {
		return nil, err
	}
	w := avro.NewWriter(nil, 1<<10)
	for i := range n {
		w.Reset(nil)
		write(w, i)
		if _, err := encoder.Write(w.Buffer()); err != nil {
			return nil, err
		}
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}

// present starts an optional value, and reports whether the value must follow.
func present(w *avro.Writer, is bool) bool {
	if is {
		w.WriteLong(1)
	} else {
		w.WriteLong(0)
	}
	return is
}

// writeList writes an optional array, which is present.
func writeList[T any](w *avro.Writer, items []T, write func(T)) {
	if present(w, true); len(items) > 0 {
		w.WriteLong(int64(len(items)))
	}
	for _, item := range items {
		write(item)
	}
	w.WriteLong(0)
}
