package scan

import (
	"context"
	"encoding/binary"
	"errors"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/merge"
)

// A scan that has paid for a resolution saves it beside the table's files, for other processes; docs/formats/files.md
// has the layout. Nothing needs such a file. It is not synced, a failure to write it is ignored, and so is a file whose
// checksum does not show it to be of exactly the blocks and the schema that are being read.

const (
	savedVersion = 1 // must rise with any change to the layout, or to what a resolution says
	savedHeader  = 12
)

// savedResolution is what a file has after its header.
type savedResolution struct {
	Scattered int         `cbor:"1,keyasint"`
	Stored    []byte      `cbor:"2,keyasint"`
	Lists     []savedList `cbor:"3,keyasint"`
}

type savedList struct {
	Rows   int          `cbor:"1,keyasint"`
	Spans  []span       `cbor:"2,keyasint"`
	Packed merge.Packed `cbor:"3,keyasint"`
}

func (g *fileGroup) savedPath() string {
	return filepath.Join(g.snapshot.Table.ID.Dir(g.lake), manifest.ResolutionName(g.FileGroup))
}

// hasSaved reports whether there is a saved resolution, which may be of other blocks.
func (g *fileGroup) hasSaved() bool {
	if g.fs == nil {
		return false
	}
	_, err := g.fs.Stat(g.savedPath())
	return err == nil
}

// leastSaved is the cost of resolving, in rows, below which a file would save too little to be worth having.
func (r *Reader) leastSaved() int { return min(r.windowLimit().rows, 16<<10) }

// worthSaving reports whether a resolution is the table's newest, and spares a new process more than it costs to write.
func (g *fileGroup) worthSaving(r *resolution) bool {
	return g.fs != nil && r.rest == nil && !g.staged() && g.snapshot.Commit == g.snapshot.Table.Commit &&
		g.Rows() >= g.leastSaved() && r.unsaved >= max(g.leastSaved(), g.Rows()/8)
}

// checksum returns the sum of a file's body and of all that a resolution of the file group's first blocks follows from.
func (g *fileGroup) checksum(blocks int, body []byte) (uint64, error) {
	text, err := manifest.Encode(g.schema)
	text = binary.LittleEndian.AppendUint64(text, savedVersion)
	for _, b := range g.Blocks[:blocks] {
		for _, n := range [...]uint64{b.Chain, uint64(b.File.Size), b.File.Sum} {
			text = binary.LittleEndian.AppendUint64(text, n)
		}
	}
	return xxhash.Sum64(binary.LittleEndian.AppendUint64(text, xxhash.Sum64(body))), err
}

// save writes a resolution's file, if it can.
func (g *fileGroup) save(r *resolution) {
	saved := savedResolution{Scattered: r.scattered, Stored: arrow.GetBytes(r.stored)}
	for _, list := range r.lists {
		list = list.pack()
		if list.packed == nil {
			return
		}
		saved.Lists = append(saved.Lists, savedList{list.rows, list.spans, list.packed})
	}
	body, err := manifest.Encode(&saved)
	if err != nil {
		return
	}
	body = s2.EncodeSnappy(nil, body)
	sum, err := g.checksum(r.blocks, body)
	if err != nil {
		return
	}
	header := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, sum), uint32(r.blocks))
	// A new file, since the old one may be another user's, or be being read. A reader that finds it half written ignores it.
	path := g.savedPath()
	_ = g.fs.Remove(path)
	f, err := g.fs.Create(path)
	if err != nil {
		return
	}
	_, err = f.Write(append(header, body...))
	if errors.Join(err, f.Close()) != nil {
		_ = g.fs.Remove(path)
	}
}

// fromSaved returns the file group's resolution, if a saved one serves and its lists take at most room bytes; else nil.
func (g *fileGroup) fromSaved(ctx context.Context, room int64) (*resolution, error) {
	if g.fs == nil || g.Rows() < g.leastSaved() || g.hasLaterCommits() {
		return nil, nil
	}
	saved := g.readSaved(room + int64(g.Rows()/8) + 1<<10)
	if saved == nil {
		return nil, nil
	}
	if saved.blocks == len(g.Blocks) {
		g.keep(saved)
		return saved, nil
	}
	saved.unsaved = g.Rows() // in a new process, any extension costs more than saving does
	searched := saved.blocks
	if at := g.Locator(); at >= 0 {
		searched -= g.Blocks[at].Locates - 1
	}
	return g.bringUpToDate(ctx, saved, refoldCost*searched)
}

// readSaved returns the saved resolution of the file group's first blocks, or nil if there is none of at most so many bytes.
func (g *fileGroup) readSaved(most int64) *resolution {
	if info, err := g.fs.Stat(g.savedPath()); err != nil || !info.Mode().IsRegular() || info.Size() > most {
		return nil
	}
	data, err := disk.ReadFile(g.fs, g.savedPath())
	if err != nil || len(data) < savedHeader {
		return nil
	}
	if g.options.Bytes != nil {
		g.options.Bytes.Add(int64(len(data)))
	}
	blocks, body := int(binary.LittleEndian.Uint32(data[8:])), data[savedHeader:]
	if blocks == 0 || blocks > len(g.Blocks) {
		return nil
	}
	if sum, err := g.checksum(blocks, body); err != nil || sum != binary.LittleEndian.Uint64(data) {
		return nil
	}
	if size, err := s2.DecodedLen(body); err != nil || int64(size) > most {
		return nil
	}
	if body, err = s2.Decode(nil, body); err != nil {
		return nil
	}
	saved, err := manifest.Decode[savedResolution](body)
	if err != nil {
		return nil
	}
	r := &resolution{blocks: blocks, chain: g.Blocks[blocks-1].Chain, scattered: saved.Scattered}
	r.stored = make(column.Bitmap, len(saved.Stored)/8)
	copy(arrow.GetBytes(r.stored), saved.Stored)
	for _, list := range saved.Lists {
		r.lists = append(r.lists, mergedList{rows: list.Rows, spans: list.Spans, packed: list.Packed})
	}
	r.rows = r.count()
	return r
}
