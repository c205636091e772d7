package scan

import (
	"sync"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// oneLookup is the memory of a lookup of one key.
type oneLookup struct {
	fileGroup fileGroup
	keys      index.Keys
	histories histories
	matches   [4]match
	wanted    [1]int32 // the key's index, which is 0
	row       [1]int32
}

var oneLookups = sync.Pool{New: func() any { return new(oneLookup) }}

func (l *oneLookup) release() {
	l.keys.Reset()
	l.fileGroup, l.histories = fileGroup{}, histories{}
	oneLookups.Put(l)
}

// lookUpOne is Lookup for one key. Where the key's row is one stored change, as most are, it needs no fold.
func (sr snapshotReader) lookUpOne(key []*column.Vector, columns []schema.ColumnID) (rows *column.Batch, found []int32, err error) {
	l := oneLookups.Get().(*oneLookup)
	defer l.release()
	l.keys.Append(sr.schema, key)
	rows = column.GetRow(len(columns), func(i int) schema.Type { return sr.schema.ByID(columns[i]).Type })
	fileGroups := sr.snapshot.Groups(string(index.AppendPartition(nil, partition.OfKeys(sr.schema, key), 0)))
	at := fileGroupOf(fileGroups, l.keys.Hash(0))
	if at < 0 {
		return rows, nil, nil
	}
	g, h := &l.fileGroup, &l.histories
	*g, *h = fileGroup{sr, fileGroups[at]}, histories{fileGroup: g, matches: l.matches[:0]}
	if err := g.locate(&l.keys, l.wanted[:], h.add); err != nil || len(h.matches) == 0 {
		return rows, nil, err
	}
	if m := h.matches[0]; len(h.matches) == 1 && m.len() == 1 && h.saved == nil {
		err = l.readChange(rows, columns, m)
	} else {
		f := finder{fileGroup: g, folder: merge.NewFolder(sr.schema), keys: &l.keys, mostChanges: longHistory}
		if err = f.foldAll(h, l.wanted[:]); err == nil {
			err = f.result().read(rows, columns)
		}
	}
	return rows, make([]int32, rows.Rows), err
}

// readChange appends the row that a key's only change gives it, which for a delete is none.
func (l *oneLookup) readChange(rows *column.Batch, columns []schema.ColumnID, m match) error {
	r, err := l.fileGroup.wholeBlock(int(m.block))
	if err != nil {
		return err
	}
	l.row[0] = m.from - int32(r.shift())
	shape := 0
	if len(r.file.Shapes()) > 1 {
		number := column.Get(schema.Of(schema.Int32))
		defer number.Free()
		if err := r.file.ReadRows(number, change.ShapeColumn, l.row[:], l.fileGroup.options); err != nil {
			return err
		}
		shape = int(number.Int(0))
	}
	if r.file.Shapes()[shape].Delete {
		return nil
	}
	rows.Rows++
	return r.file.ReadColumns(rows.Columns, columns, l.row[:], l.fileGroup.options)
}
