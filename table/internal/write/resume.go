package write

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

// position is how far a load has come in its input. It counts a -U that was dropped, as the input has it.
type position struct {
	rows    int64
	digests [2]uint64 // of those rows, in order; one of each kind
}

// advance moves past some rows. A nil p stays nil.
func (p *position) advance(hashes []rowHash) {
	for i := 0; p != nil && i < len(hashes); i++ {
		p.rows++
		for kind, hash := range hashes[i] {
			p.digests[kind] += mix(hash + mix(uint64(p.rows)))
		}
	}
}

func (p *position) stored(kind int) *manifest.Position {
	if p == nil || p.rows == 0 {
		return nil
	}
	return &manifest.Position{Rows: p.rows, Digest: binary.LittleEndian.AppendUint64(nil, p.digests[kind])}
}

// skip passes rows that an earlier load committed, and checks that they are the same.
func (l *Loader) skip(ctx context.Context, batch arrow.RecordBatch) error {
	w := l.writer
	b, err := w.bind(ctx, batch)
	if err != nil {
		return err
	}
	w.keepState(batch)
	err = eachPiece(batch, b, w.runs.out.sizes.piece, func(piece arrow.RecordBatch) error {
		in, err := decode(piece, b, w.schema, w.bound)
		if err == nil {
			l.position.advance(w.hash(piece, in.changes))
		}
		return err
	})
	if err != nil {
		return err
	}
	return l.compareAtResume()
}

// compareAtResume ends the skipping once the input has come as far as the earlier load.
func (l *Loader) compareAtResume() error {
	if l.position.rows < l.resume.Rows {
		return nil
	}
	matches := func(kind int) bool { return bytes.Equal(l.position.stored(kind).Digest, l.resume.Digest) }
	if !matches(countsAllNulls) && !matches(ignoresNullsOfAddedColumns) {
		return l.notTheSame("does not start with them")
	}
	l.resume = nil
	return nil
}

func (l *Loader) notTheSame(how string) error {
	return fault.Conflictf("stream %q has loaded %d rows, and this input %s; resume with the same input, or use another stream",
		l.options.Stream.Name, l.resume.Rows, how)
}
