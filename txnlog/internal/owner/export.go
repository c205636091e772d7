package owner

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

const bytesPerExport = 4 << 20

// export returns the next of the records that belong with one version of a table, which the caller has pinned
// with all its history. It leaves out the state, the edits and the inline files.
func (o *Owner) export(q *wire.Request) (r wire.Response, err error) {
	from, size := record.Table(q.Table), 0
	if len(q.Key) > 0 {
		from = append(bytes.Clone(q.Key), 0)
	}
	err = o.Store.Scan(from, record.Table(q.Table).End(), func(key, value []byte) (bool, error) {
		belongs, err := belongsWith(key, value, q.Version, q.Number)
		if belongs {
			r.Records = append(r.Records, wire.Record{Key: bytes.Clone(key), Value: bytes.Clone(value)})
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
