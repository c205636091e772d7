package publish

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// sampleState has a value in every stored field.
func sampleState() *state {
	id, added := manifest.FileID{Session: 1, N: 2}, icebergmeta.Origin{Snapshot: 3, Sequence: 4}
	ref := manifest.File{ID: id, Kind: manifest.Parquet, Size: 5, Sum: 6}
	counts := icebergmeta.FileCounts{Files: [2]int64{7, 8}, Rows: [2]int64{9, 10}, Bytes: 11}
	return &state{
		Format: 1, UUID: "uuid", Dir: "/lake/data/1", ListSum: 12,
		FileGroups: []fileGroup{{Partition: []byte("p"), Bucket: manifest.Bucket{Mod: 4, Rem: 3}, BaseFingerprint: 13, Increments: []increment{
			{Commit: 14, SourceRows: 15, Files: []file{
				{Ref: ref, Rows: 16, Content: positionDeletes, Target: manifest.FileID{Session: 17, N: 18}, Added: added},
				{Ref: ref, Content: copiedRows},
				{Ref: ref, Content: tableFile},
			}},
		}}},
		Manifests: []manifestFile{{Sum: 19, Content: copiedRows, Files: []manifest.FileID{id}, Manifest: icebergmeta.Manifest{
			Name: "m.avro", Size: 20, Content: icebergmeta.PositionDeletes, Added: added, MinSequence: 21,
			AddedFiles: 22, ExistingFiles: 23, AddedRows: 24, ExistingRows: 25,
			Partitions: []icebergmeta.Range{{HasNull: true, Lower: []byte("a")}, {HasValue: true, Upper: []byte("z")}},
		}}},
		Snapshots: []snapshot{{LastFiles: []manifest.File{ref}, LastManifests: []string{"old.avro"}, Spec: icebergmeta.Snapshot{
			ID: 26, Parent: 27, Sequence: 28, Time: 29, Schema: 30, Commit: 31, Operation: "append", Added: counts, Total: icebergmeta.FileCounts{Bytes: 32},
		}}},
		Versions: []version{{Spec: icebergmeta.Version{Number: 33, Time: 34}, Sequence: 35, Sum: 36, PathGiven: true}},
	}
}

// testdata/state.cbor is sampleState as the first release stored it.
func TestTheReleasedStateIsReadAndWrittenUnchanged(t *testing.T) {
	released, err := os.ReadFile("testdata/state.cbor")
	if err != nil {
		t.Fatal(err)
	}
	table := &manifest.Table{}
	table.Publication = &manifest.Publication{State: released}
	if got, err := decodeState(table); err != nil || !reflect.DeepEqual(got, sampleState()) {
		t.Errorf("decoded %+v and %v, want %+v", got, err, sampleState())
	}
	if got, err := sampleState().publication(); err != nil || !bytes.Equal(got.State, released) {
		t.Errorf("encoded %x and %v, want %x", got.State, err, released)
	}
}
