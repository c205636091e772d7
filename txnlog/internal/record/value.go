package record

import (
	"github.com/tarnlake/tarn/internal/manifest"
)

// Pair is one key of the timeline with its value.
type Pair struct {
	Key   []byte `cbor:"Key"`
	Value []byte `cbor:"Value"`
}

// Epoch is a stream's committed epoch.
type Epoch struct {
	Epoch    int64           `cbor:"Epoch"`
	Commit   int64           `cbor:"Commit"`
	Digest   manifest.Digest `cbor:"Digest"`
	Previous *int64          `cbor:"Previous,omitzero"` // the stream's epoch before it; those between were passed over
}

// Answer is what another process was told, kept in case it has to ask again.
type Answer[A any] struct {
	N        uint64 `cbor:"N"`
	Response *A     `cbor:"Response"`
}

// Retirement is blocks that have left a table and are not yet cleaned.
type Retirement []manifest.Retired

// Files returns the files that the blocks name.
func (r Retirement) Files() map[manifest.FileID]manifest.File {
	files := map[manifest.FileID]manifest.File{}
	for i := range r {
		b := &r[i].Block
		files[b.File.ID] = b.File
		if b.Bloom.Kind != 0 {
			files[b.Bloom.ID] = b.Bloom
		}
	}
	return files
}

// Retirements sorts the blocks that one edit retired by their Until. Of those that serve no commit it keeps
// only the files and sizes, since merging small commits retires many blocks of each file.
func Retirements(retired []manifest.Retired) map[int64]Retirement {
	if len(retired) == 0 {
		return nil
	}
	byUntil, places := map[int64]Retirement{}, map[[2]manifest.FileID]int{}
	for _, r := range retired {
		b := &r.Block
		if b.Until != 0 {
			byUntil[b.Until] = append(byUntil[b.Until], r)
			continue
		}
		files := [2]manifest.FileID{b.File.ID, b.Bloom.ID}
		at, ok := places[files]
		if !ok {
			at, places[files] = len(byUntil[0]), len(byUntil[0])
			byUntil[0] = append(byUntil[0], manifest.Retired{Block: manifest.Block{File: b.File, Bloom: b.Bloom}})
		}
		byUntil[0][at].Block.Bytes += b.Bytes
	}
	return byUntil
}
