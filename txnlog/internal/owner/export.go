package owner

import (
	"bytes"
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

const bytesPerExport = 4 << 20

// Export returns the next of the records that belong with one version of a table, which the caller has pinned
// with all its history. It leaves out the state, the edits and the inline files.
var Export = fromStore(12, 0, (*Owner).export)

// ExportRequest names a version of a table, its newest commit, and the last key that the caller has.
type ExportRequest struct {
	Commit  int64  `cbor:"Number,omitzero"`
	Version int64  `cbor:"Version,omitzero"`
	After   []byte `cbor:"Key,omitzero"`
}

// Exported are some records in the order of their keys. There are none after the last.
type Exported struct {
	Records []record.Pair `cbor:"Records,omitzero"`
}

func (o *Owner) export(_ context.Context, id manifest.TableID, q ExportRequest) (r Exported, err error) {
	from, size := record.Table(id), 0
	if len(q.After) > 0 {
		from = append(bytes.Clone(q.After), 0)
	}
	err = o.Store.Scan(from, record.Table(id).End(), func(key, value []byte) (bool, error) {
		belongs, err := belongsWith(key, value, q.Version, q.Commit)
		if belongs {
			r.Records = append(r.Records, record.Pair{Key: bytes.Clone(key), Value: bytes.Clone(value)})
			size += len(key) + len(value)
		}
		return size < bytesPerExport, err
	})
	return r, err
}

func belongsWith(key record.Key, value []byte, version, commit int64) (bool, error) {
	switch key.Kind() {
	case record.CommitKind:
		return key.Number(0) <= commit, nil
	case record.RetiredKind, record.ReferenceKind:
		return key.Number(0) <= version, nil
	case record.EpochKind:
		e, err := manifest.Decode[record.Epoch](value)
		return err == nil && e.Commit <= commit, err
	default:
		return false, nil
	}
}
