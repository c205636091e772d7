package icebergmeta

import (
	"bytes"
	"compress/flate"
	"errors"

	"github.com/twmb/avro"
	"github.com/twmb/avro/atype"
	"github.com/twmb/avro/ocf"
)

// Iceberg's readers match Avro fields by their ids, and some records by their names. Go types can say neither, so
// the schemas are built by hand from these parts.

type node = avro.SchemaNode

func field(id int, name string, t node) avro.SchemaField {
	return avro.SchemaField{Name: name, Type: t, Props: map[string]any{"field-id": id}}
}

func optional(id int, name string, t node) avro.SchemaField {
	f := field(id, name, node{Type: atype.Union, Branches: []node{{Type: atype.Null}, t}})
	f.HasDefault = true // of null
	return f
}

func record(name string, fields ...avro.SchemaField) node {
	return node{Type: atype.Record, Name: name, Fields: fields}
}

var (
	avroBool   = node{Type: atype.Boolean}
	avroInt    = node{Type: atype.Int}
	avroLong   = node{Type: atype.Long}
	avroString = node{Type: atype.String}
	avroBytes  = node{Type: atype.Bytes}
)

// notNull makes an optional array without items an empty one. A nil slice would be written as null.
func notNull[T any](items []T) []T { return append([]T{}, items...) }

// encodeAvro returns an Avro file of n records, each of which it asks for when it needs it.
func encodeAvro[T any](root node, metadata map[string][]byte, n int, record func(i int) *T) ([]byte, error) {
	s, err := root.Schema()
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	metadata["format-version"] = []byte("2")
	w, err := ocf.NewWriter(&file, s, ocf.WithCodec(ocf.DeflateCodec(flate.DefaultCompression)), ocf.WithMetadata(metadata))
	if err != nil {
		return nil, err
	}
	for i := 0; i < n && err == nil; i++ {
		err = w.Encode(record(i))
	}
	err = errors.Join(err, w.Close())
	return file.Bytes(), err
}
