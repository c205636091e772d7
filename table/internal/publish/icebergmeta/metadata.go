package icebergmeta

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/tarnlake/tarn/internal/schema"
)

// The names within a table's folder.
const (
	Folder   = "metadata"
	HintName = "version-hint.text"
)

func metadataPath(location, name string) string { return location + "/" + Folder + "/" + name }

// Version is one metadata file.
type Version struct {
	Number int64 `cbor:"Number"`
	Time   int64 `cbor:"Time"` // in Unix milliseconds
}

// Name returns the name of the version's file.
func (v Version) Name() string { return fmt.Sprintf("v%d.metadata.json", v.Number) }

// Path returns where readers find the version's file, for the table at a location.
func (v Version) Path(location string) string { return metadataPath(location, v.Name()) }

// Snapshot is one published state of a table.
type Snapshot struct {
	_            struct{} `cbor:",toarray"`
	ID, Parent   int64    // 0 for no parent
	Sequence     int64
	Time         int64 // in Unix milliseconds
	Schema       int
	Commit       int64
	Operation    string
	Added, Total FileCounts
}

// FileCounts counts some files, by their Content.
type FileCounts struct {
	_           struct{} `cbor:",toarray"`
	Files, Rows [2]int64
	Bytes       int64
}

// Add counts one more file.
func (t *FileCounts) Add(content Content, rows, size int64) {
	t.Files[content]++
	t.Rows[content] += rows
	t.Bytes += size
}

// ListName returns the name of the snapshot's manifest list.
func (s Snapshot) ListName() string { return fmt.Sprintf("snap-%d.avro", s.ID) }

func (s Snapshot) summary() map[string]string {
	summary := map[string]string{"operation": s.Operation, "tarn.commit": fmt.Sprint(s.Commit), "total-equality-deletes": "0"}
	for prefix, t := range map[string]FileCounts{"added-": s.Added, "total-": s.Total} {
		for name, n := range map[string]int64{
			"data-files": t.Files[Data], "records": t.Rows[Data], "files-size": t.Bytes,
			"delete-files": t.Files[PositionDeletes], "position-deletes": t.Rows[PositionDeletes],
		} {
			if n > 0 || prefix == "total-" {
				summary[prefix+name] = strconv.FormatInt(n, 10)
			}
		}
	}
	return summary
}

// Table is the content of a metadata file.
type Table struct {
	UUID      string
	Location  string
	Schemas   []*schema.Schema // by id
	Snapshots []Snapshot       // oldest first; at least one
	Versions  []Version        // likewise; the last is the file itself
	ListName  func(Snapshot) string
}

type snapshotJSON struct {
	ID       int64             `json:"snapshot-id"`
	Parent   int64             `json:"parent-snapshot-id,omitempty"`
	Sequence int64             `json:"sequence-number"`
	Time     int64             `json:"timestamp-ms"`
	List     string            `json:"manifest-list"`
	Summary  map[string]string `json:"summary"`
	Schema   int               `json:"schema-id"`
}

type logEntryJSON struct {
	Time     int64  `json:"timestamp-ms"`
	Snapshot int64  `json:"snapshot-id,omitempty"`
	File     string `json:"metadata-file,omitempty"`
}

var properties = map[string]string{
	// The files are tarn's too, so no engine may expire snapshots or remove what it takes for orphans.
	"gc.enabled": "false",
	// Spark's vectorised reader lacks Parquet's delta encodings in most releases.
	"read.parquet.vectorization.enabled": "false",
}

// Encode returns the metadata file.
func (t Table) Encode() []byte {
	type object = map[string]any
	newest, self := t.Snapshots[len(t.Snapshots)-1], t.Versions[len(t.Versions)-1]
	current := Schema{newest.Schema, t.Schemas[newest.Schema]}
	var schemas []schemaJSON
	var snapshots []snapshotJSON
	snapshotLog, versionLog := []logEntryJSON{}, []logEntryJSON{}
	for _, s := range t.Snapshots {
		if !slices.ContainsFunc(schemas, func(j schemaJSON) bool { return j.ID == s.Schema }) {
			schemas = append(schemas, Schema{s.Schema, t.Schemas[s.Schema]}.json())
		}
		snapshots = append(snapshots, snapshotJSON{s.ID, s.Parent, s.Sequence, s.Time, metadataPath(t.Location, t.ListName(s)), s.summary(), s.Schema})
		snapshotLog = append(snapshotLog, logEntryJSON{Time: s.Time, Snapshot: s.ID})
	}
	for _, v := range t.Versions[:len(t.Versions)-1] {
		versionLog = append(versionLog, logEntryJSON{Time: v.Time, File: v.Path(t.Location)})
	}
	fields := current.partitionFields()
	return marshal(object{
		"format-version":        2,
		"table-uuid":            t.UUID,
		"location":              t.Location,
		"last-sequence-number":  newest.Sequence,
		"last-updated-ms":       self.Time,
		"last-column-id":        current.NextID - 1,
		"current-schema-id":     current.ID,
		"schemas":               schemas,
		"default-spec-id":       0,
		"partition-specs":       []object{{"spec-id": 0, "fields": fields}},
		"last-partition-id":     firstPartitionField + len(fields) - 1,
		"default-sort-order-id": 0,
		"sort-orders":           []object{{"order-id": 0, "fields": []object{}}},
		"properties":            properties,
		"current-snapshot-id":   newest.ID,
		"refs":                  object{"main": object{"snapshot-id": newest.ID, "type": "branch"}},
		"snapshots":             snapshots,
		"snapshot-log":          snapshotLog,
		"metadata-log":          versionLog,
	})
}

// marshal is for this package's own types, which always have a JSON form.
func marshal(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}
