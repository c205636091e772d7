package publish

import (
	"context"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// replicaRows is the most rows in a row group of a replica.
const replicaRows = 128 << 10

// misread reports whether readers would go wrong on a data file under the draft's schema.
func (d *draft) misread(ref manifest.File) (bool, error) {
	f, err := d.eng.Store.Open(d.pin.Table.ID, ref)
	if err != nil {
		return false, err
	}
	var stored []schema.Column
	for _, c := range f.Columns() {
		stored = append(stored, schema.Column{ID: c.ID, Name: c.Name, Type: c.Type})
	}
	return d.schema.Misreads(stored), nil
}

// outdated reports whether a schema change has made a file of some layers one that readers would go wrong on.
func (d *draft) outdated(layers []layer) (bool, error) {
	if len(layers) == 0 || d.state.newest().Schema == d.schema.ID {
		return false, nil
	}
	for _, f := range filesOf([]group{{Layers: layers}}) {
		if f.Role == deletes {
			continue
		}
		if misread, err := d.misread(f.Ref); misread || err != nil {
			return misread, err
		}
	}
	return false, nil
}

// refer returns the published form of one of the table's files. That is the file itself, unless readers would go
// wrong on it. Then it is a replica, with the same rows in the same places, which is made once.
func (d *draft) refer(ctx context.Context, b manifest.Block) (file, error) {
	itself := file{Ref: b.File, Rows: b.Rows, Role: referenced}
	if misread, err := d.misread(b.File); !misread {
		return itself, err
	}
	if replica, ok := d.replicas[b.File.ID]; ok {
		if misread, err := d.misread(replica.Ref); !misread {
			return replica, err
		}
	}
	source, err := d.eng.Store.Open(d.pin.Table.ID, b.File)
	if err != nil {
		return file{}, err
	}
	o := d.newCopy()
	defer o.abort()
	o.file = file{Role: referenced, Target: b.File.ID}
	for from, to := 0, 0; from < b.Rows; from = to {
		if to, err = d.rowGroupEnd(source, from); err != nil {
			return file{}, err
		}
		err = o.append(to-from, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			return dst, source.ReadRange(dst, id, from, to, mor.Read{})
		})
		if err != nil {
			return file{}, err
		}
	}
	_, err = o.finish(nil)
	return o.file, err
}

// rowGroupEnd returns where the rows from a given one on stop fitting a small share of the lake's memory.
func (d *draft) rowGroupEnd(f *mor.File, from int) (int, error) {
	for rows := min(f.Rows()-from, replicaRows); ; rows /= 2 {
		var weight int64
		for _, c := range d.schema.Columns {
			bytes, err := f.DecodedBytes(c.ID, from, from+rows)
			if err != nil {
				return 0, err
			}
			weight += bytes
		}
		if rows == 1 || weight <= min(d.eng.Memory/16, 64<<20) {
			return from + rows, nil
		}
	}
}
