package store

import (
	"encoding/binary"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/disk"
)

// Pebble cuts its logs and manifests into blocks, and those into chunks. A chunk starts with a checksum (4 bytes),
// its payload's length (2) and its type (1). In a log, the log's number (4) and a count of synced bytes (8) follow.
const (
	blockSize      = 32 << 10
	manifestHeader = 7
	logHeader      = 19
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkUnsealed finds the damage that Pebble would pass over, or report without a name, in a store that has no seal.
func (s *Store) checkUnsealed() error {
	names, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	for _, marker := range []string{"marker.format-version.", "marker.manifest."} {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, marker) }) {
			return damaged(filepath.Join(s.dir, marker+"*"))
		}
	}
	for _, name := range names {
		isSound := s.checkOf(name)
		if isSound == nil {
			continue
		}
		path := filepath.Join(s.dir, name)
		if data, err := disk.ReadFile(s.fs, path); err != nil {
			return err
		} else if !isSound(data) {
			return damaged(path)
		}
	}
	return nil
}

// checkOf returns the test of a file's content, or nil if it needs none.
func (s *Store) checkOf(name string) func(data []byte) bool {
	switch number, isLog := strings.CutSuffix(name, ".log"); {
	case isLog:
		n, _ := strconv.ParseUint(number, 10, 64) // if that fails, no chunk is the log's
		return func(data []byte) bool { return chunks{data, logHeader, uint32(n)}.mayBeTorn() }
	case strings.HasPrefix(name, "MANIFEST-"):
		return func(data []byte) bool { return chunks{data: data, header: manifestHeader}.mayBeTorn() }
	case strings.HasPrefix(name, "OPTIONS-"):
		o := options(nil, s.logger, reading)
		o.EnsureDefaults()
		return func(data []byte) bool { return o.CheckCompatibility(s.dir, string(data)) == nil }
	default:
		return nil
	}
}

// chunks is the content of a log or a manifest.
type chunks struct {
	data   []byte
	header int
	log    uint32 // a reused file also has the chunks of an earlier log
}

// mayBeTorn reports whether the file is as a crash can leave it. Pebble takes most bad chunks for the place where a
// crash tore the file, and drops all that follows. That is wrong if what follows shows that the chunk had been synced.
func (c chunks) mayBeTorn() bool { return !c.wasSynced(c.firstBad()) }

// at returns the size of the chunk at an offset, or 0 if there is no sound one, and whether it starts a record.
func (c chunks) at(offset int) (size int, starts bool) {
	rest := c.data[offset:min(len(c.data), offset+blockSize-offset%blockSize)]
	if len(rest) < c.header {
		return 0, false
	}
	place := rest[6] - 1 // in its record: all of it, or the first, a middle or the last chunk
	if c.header == logHeader {
		place -= 8
		if binary.LittleEndian.Uint32(rest[7:]) != c.log {
			return 0, false
		}
	}
	if size = c.header + int(binary.LittleEndian.Uint16(rest[4:])); place > 3 || size > len(rest) {
		return 0, false
	}
	if sum := crc32.Checksum(rest[6:size], castagnoli); (sum>>15|sum<<17)+0xa282ead8 != binary.LittleEndian.Uint32(rest) {
		return 0, false
	}
	return size, place < 2
}

// firstBad returns where the sound chunks end.
func (c chunks) firstBad() (offset int) {
	for offset < len(c.data) {
		size, _ := c.at(offset)
		if left := blockSize - offset%blockSize; left < c.header {
			size = left // padding
		} else if size == 0 {
			break
		}
		offset += size
	}
	return offset
}

// wasSynced reports whether the chunks after an offset prove that it was synced.
//
// A manifest is synced after each record, but for the first two, which are written together. A log's count of synced
// bytes falls short, but changes only when a sync ends. If it changes twice, the second of those syncs began after
// the first of the chunks was written.
func (c chunks) wasSynced(bad int) bool {
	counts, records := map[uint64]bool{}, 0
	for offset := bad + 1; offset < len(c.data); offset++ {
		size, starts := c.at(offset)
		switch {
		case size == 0:
			continue
		case c.header == logHeader:
			synced := binary.LittleEndian.Uint64(c.data[offset+11:])
			counts[synced] = true
			if synced > uint64(bad) || len(counts) > 2 {
				return true
			}
		case starts:
			records++
			if records > 1 {
				return true
			}
		}
		offset += size - 1
	}
	return false
}
