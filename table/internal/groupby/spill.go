package groupby

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
)

// An aggregator spills each key to one of so many parts, by the top bits of its hash, and later takes them one by one.
const spillPartBits = 8

// spillPart is the records of some keys, in the order in which they came. A key's state comes before its rows.
type spillPart struct {
	chunks []spillChunk
	buffer []byte // the records that follow those
}

// spillChunk is where some whole records are in the file.
type spillChunk struct {
	offset int64
	size   int
	sum    uint64
}

// A record starts with one of these bytes.
const (
	addedRow     = iota // then the query's Inputs, each in its ordered encoding or as someNested
	takenBackRow        // likewise
	spilledState        // then the key, the stored state and the state, each after its length
)

// SpillFile is where aggregators put what does not fit in memory. It is made when it is first needed, and has no name
// from then on, so a crash leaves nothing behind.
type SpillFile struct {
	FS   disk.FS
	Path string

	file disk.File
	size int64
}

// Close gives the file's room back.
func (f *SpillFile) Close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is needed
	}
}

func (f *SpillFile) flush(part *spillPart) (err error) {
	if len(part.buffer) == 0 {
		return nil
	}
	if f.file == nil {
		if f.file, err = f.FS.Create(f.Path); err == nil {
			err = f.FS.Remove(f.Path)
		}
	}
	if err == nil {
		_, err = f.file.WriteAt(part.buffer, f.size)
	}
	if err != nil {
		return fmt.Errorf("its groups do not fit in memory, and cannot be spilled: %w", err)
	}
	part.chunks = append(part.chunks, spillChunk{f.size, len(part.buffer), xxhash.Sum64(part.buffer)})
	f.size, part.buffer = f.size+int64(len(part.buffer)), part.buffer[:0]
	return nil
}

func (f *SpillFile) read(dst []byte, c spillChunk) ([]byte, error) {
	dst = append(dst[:0], make([]byte, c.size)...)
	if _, err := f.file.ReadAt(dst, c.offset); err != nil {
		return nil, err
	}
	if xxhash.Sum64(dst) != c.sum {
		return nil, fmt.Errorf("the temporary file %s does not hold what was written to it; check the disk", f.Path)
	}
	return dst, nil
}

// spillPartOf returns the part that a key is spilled to, or nil if it stays in memory.
func (ag *Aggregator) spillPartOf(key []byte) *spillPart {
	if ag.mask == 0 {
		return nil
	}
	hash := maphash.Bytes(ag.seed, key)
	if hash&ag.mask == 0 {
		return nil
	}
	return &ag.spilled[hash>>(64-spillPartBits)]
}

func (ag *Aggregator) spillHalf() error {
	if ag.spilled == nil {
		ag.spilled = make([]spillPart, 1<<spillPartBits)
	}
	ag.mask = ag.mask<<1 | 1
	for key, s := range ag.byKey {
		if part := ag.spillPartOf([]byte(key)); part != nil {
			delete(ag.byKey, key)
			if err := ag.spillState(part, []byte(key), s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (ag *Aggregator) spillState(part *spillPart, key []byte, s *state) error {
	ag.encoded = s.encode(ag.encoded[:0], ag.query.aggregates)
	part.buffer = append(part.buffer, spilledState)
	for _, field := range [][]byte{key, s.stored, ag.encoded} {
		part.buffer = append(binary.AppendVarint(part.buffer, int64(len(field))), field...)
	}
	return ag.flushIfFull(part)
}

func (ag *Aggregator) spillRow(part *spillPart, rows *column.Batch, row int, sign int64) error {
	kind := byte(addedRow)
	if sign < 0 {
		kind = takenBackRow
	}
	part.buffer = append(part.buffer, kind)
	for _, v := range rows.Columns[:len(ag.query.Inputs)] {
		if v.Type.IsNested() && !v.IsNull(row) {
			part.buffer = append(part.buffer, someNested)
		} else {
			part.buffer = column.AppendOrderedOrNull(part.buffer, v, row)
		}
	}
	return ag.flushIfFull(part)
}

// someNested stands for any nested value that is not NULL, since such a one can only be counted.
const someNested = 1

// decodeInput appends to v the value that spillRow put at the start of src, and returns the rest.
func decodeInput(v *column.Vector, src []byte) []byte {
	if !v.Type.IsNested() || src[0] != someNested {
		rest, _ := v.DecodeOrderedOrNull(src)
		return rest
	}
	for _, child := range v.Children {
		child.AppendNulls(1)
	}
	v.AppendNested()
	return src[1:]
}

func (ag *Aggregator) flushIfFull(part *spillPart) error {
	full := min(ag.Memory/6>>spillPartBits, 64<<10)
	if len(part.buffer) < full {
		return nil
	}
	err := ag.Spill.flush(part)
	if cap(part.buffer) > 2*full { // a wide value made it grow
		part.buffer = nil
	}
	return err
}

// replay applies the records of a part. A state may overtake the rows of other keys, which changes no result.
func (ag *Aggregator) replay(ctx context.Context, chunks []spillChunk) error {
	rows := column.GetBatch(ag.query.inputTypes)
	defer rows.Free()
	var ops []change.Op
	var records []byte
	for i, c := range chunks {
		err := ctx.Err()
		if err == nil {
			records, err = ag.Spill.read(records, c)
		}
		if err == nil {
			ops, err = ag.decode(records, rows, ops)
		}
		if err == nil && (i == len(chunks)-1 || rows.Rows >= ag.rowsAtOnce() || rows.Size() > ag.Memory/8) {
			err = ag.Apply(rows, ops)
			for _, v := range rows.Columns {
				v.Truncate(0)
			}
			rows.Rows, ops = 0, ops[:0]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decode adopts the states among some records, and appends the others to rows and ops.
func (ag *Aggregator) decode(records []byte, rows *column.Batch, ops []change.Op) ([]change.Op, error) {
	for len(records) > 0 {
		kind, r := records[0], stateReader{rest: records[1:]}
		if kind == spilledState {
			key, stored, s := r.bytes(), r.bytes(), ag.query.newState()
			if !s.load(r.bytes(), ag.query.aggregates) {
				return nil, errBadState()
			}
			s.stored = append([]byte(nil), stored...)
			if err := ag.adopt(key, s); err != nil {
				return nil, err
			}
		} else {
			for _, v := range rows.Columns {
				r.rest = decodeInput(v, r.rest)
			}
			rows.Rows, ops = rows.Rows+1, append(ops, [...]change.Op{addedRow: change.Insert, takenBackRow: change.Delete}[kind])
		}
		records = r.rest
	}
	return ops, nil
}
