package layout

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tarnlake/tarn/internal/journal"
)

// ChunkSize is how many bytes of a data file share a checksum, and so the least that can be read.
const ChunkSize = 64 << 10

// File is a data file in a remote, with the very bytes that the lake has. A Parquet file is always an object of its own.
type File struct {
	journal.TableFile
	// Segment is the one that it was uploaded for, and the only one that may add it. So once that segment exists, a
	// cleaner knows whether an upload is needed.
	Segment int64  `cbor:"Segment"`
	Sums    []byte `cbor:"Sums"` // the CRC-32C of each chunk
	Pack    Pack   `cbor:"Pack,omitzero"`
	Offset  int64  `cbor:"Offset,omitzero"` // within the pack
}

// Pack is an object that has several small files, one after another, since each request to a store has its price.
type Pack struct {
	Sum  uint64 `cbor:"Sum"` // its xxhash64, which names it
	Size int64  `cbor:"Size"`
}

// Packed reports whether the file shares its object.
func (f File) Packed() bool { return f.Pack != Pack{} }

// ObjectSize returns the size of the file's object.
func (f File) ObjectSize() int64 { return max(f.File.Size, f.Pack.Size) }

// Object returns the name of the file's object.
func (f File) Object() string {
	if f.Packed() {
		return fmt.Sprintf("%s-%016x.pack", Data.Name(f.Segment), f.Pack.Sum)
	}
	return fmt.Sprintf("%s-%d-%s", Data.Name(f.Segment), f.Table, f.File.Name())
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Sum reads a file's content, and sets its Sums.
func (f *File) Sum(content io.ReaderAt) error {
	f.Sums = nil
	buffer, from := make([]byte, min(ChunkSize, f.File.Size)), io.NewSectionReader(content, 0, f.File.Size)
	for left := f.File.Size; left > 0; left -= ChunkSize {
		chunk := buffer[:min(ChunkSize, left)]
		if _, err := io.ReadFull(from, chunk); err != nil {
			return err
		}
		f.Sums = binary.LittleEndian.AppendUint32(f.Sums, crc32.Checksum(chunk, castagnoli))
	}
	return nil
}

// Intact returns how many of some bytes of the file are right, in whole chunks. The offset is that of a chunk.
func (f File) Intact(p []byte, offset int64) (n int) {
	for at := offset / ChunkSize * 4; n < len(p); at += 4 {
		chunk := p[n:min(n+ChunkSize, len(p))]
		if at+4 > int64(len(f.Sums)) || crc32.Checksum(chunk, castagnoli) != binary.LittleEndian.Uint32(f.Sums[at:]) {
			break
		}
		n += len(chunk)
	}
	return n
}

// ReadAt fills p with whole chunks of a file, and checks them. An object that is not there is fault.ErrNotFound, which
// Missing explains.
func (r Reader) ReadAt(ctx context.Context, f File, p []byte, offset int64) error {
	if err := r.Store.ReadAt(ctx, f.Object(), p, f.Offset+offset); err != nil {
		return err
	}
	if n := f.Intact(p, offset); n < len(p) {
		return r.damaged(f.Object(), fmt.Sprintf("the checksum of the bytes from %d on is wrong", f.Offset+offset+int64(n)))
	}
	return nil
}
