package publish_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// This file reads an Iceberg table of integers and strings by the specification, with none of tarn's code, for
// the tests that read too often to ask an outside engine.

type metadata struct {
	UUID    string `json:"table-uuid"`
	Schemas []struct {
		ID     int `json:"schema-id"`
		Fields []struct {
			ID   int
			Name string
		}
	}
	Snapshots []struct {
		ID      int64  `json:"snapshot-id"`
		Parent  int64  `json:"parent-snapshot-id"`
		Schema  int    `json:"schema-id"`
		List    string `json:"manifest-list"`
		Summary map[string]string
	}
}

type entry struct {
	Snapshot *int64 `avro:"snapshot_id"`
	Sequence *int64 `avro:"sequence_number"`
	File     struct {
		Content int    `avro:"content"`
		Path    string `avro:"file_path"`
		Rows    int    `avro:"record_count"`
		Size    int    `avro:"file_size_in_bytes"`

		Partition struct {
			Part *int64 `avro:"part"`
		} `avro:"partition"`
	} `avro:"data_file"`
}

func content(t *testing.T, uri string) []byte {
	t.Helper()
	data, err := os.ReadFile(strings.TrimPrefix(uri, "file://"))
	ok(t, err)
	return data
}

// hinted reads the metadata file that the version hint beside some metadata file leads to.
func hinted(t *testing.T, beside string) (m metadata) {
	t.Helper()
	dir := filepath.Dir(beside)
	ok(t, json.Unmarshal(content(t, dir+"/v"+string(content(t, dir+"/version-hint.text"))+".metadata.json"), &m))
	return m
}

func records[T any](t *testing.T, uri string) (all []T) {
	t.Helper()
	r, err := ocf.NewReader(bytes.NewReader(content(t, uri)), ocf.WithDecodeOpts(avro.SkipUnknown()))
	ok(t, err)
	defer r.Close()
	for {
		var record T
		err := r.Decode(&record)
		if errors.Is(err, io.EOF) {
			return all
		}
		ok(t, err)
		all = append(all, record)
	}
}

// manifests returns the paths of the manifests of a snapshot, counted from the newest.
func (m metadata) manifests(t *testing.T, back int) (paths []string) {
	t.Helper()
	for _, r := range records[struct {
		Path string `avro:"manifest_path"`
	}](t, m.Snapshots[len(m.Snapshots)-1-back].List) {
		paths = append(paths, r.Path)
	}
	return paths
}

func (m metadata) entries(t *testing.T, back int) (all []entry) {
	t.Helper()
	for _, path := range m.manifests(t, back) {
		all = append(all, records[entry](t, path)...)
	}
	return all
}

// stored returns the rows of an entry's file, each by field id.
func (e entry) stored(t *testing.T) (all []map[int]parquet.Value) {
	t.Helper()
	data := content(t, e.File.Path)
	f, err := parquet.OpenFile(bytes.NewReader(data), int64(e.File.Size))
	ok(t, err)
	rows, columns, buffer := parquet.NewReader(f), f.Root().Columns(), make([]parquet.Row, 256)
	for err == nil {
		var n int
		n, err = rows.ReadRows(buffer)
		for _, row := range buffer[:n] {
			byID := map[int]parquet.Value{}
			for _, v := range row {
				byID[columns[v.Column()].ID()] = v.Clone()
			}
			all = append(all, byID)
		}
	}
	if !errors.Is(err, io.EOF) || len(all) != e.File.Rows {
		t.Fatalf("%s has %d rows of %d: %v", e.File.Path, len(all), e.File.Rows, err)
	}
	return all
}

// rows returns the rows of a snapshot, counted from the newest, as appendRows gives them.
func (m metadata) rows(t *testing.T, back int) (rows []string) {
	t.Helper()
	type place struct {
		path string
		row  int64
	}
	entries, deletedAt := m.entries(t, back), map[place]int64{}
	for _, e := range entries {
		if e.File.Content == 1 {
			for _, row := range e.stored(t) {
				deletedAt[place{row[2147483546].String(), row[2147483545].Int64()}] = *e.Sequence
			}
		}
	}
	schema := m.Schemas[0]
	for _, s := range m.Schemas {
		if s.ID == m.Snapshots[len(m.Snapshots)-1-back].Schema {
			schema = s
		}
	}
	for _, e := range slices.DeleteFunc(entries, func(e entry) bool { return e.File.Content != 0 }) {
		for i, values := range e.stored(t) {
			if deletedAt[place{e.File.Path, int64(i)}] >= *e.Sequence {
				continue
			}
			var row string
			for _, f := range schema.Fields {
				if v := values[f.ID]; v.IsNull() {
					row += cell(f.Name, nil)
				} else {
					row += cell(f.Name, new(v.String()))
				}
			}
			rows = append(rows, row)
		}
	}
	return rows
}
