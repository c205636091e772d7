package manifest

import (
	"fmt"
	"path/filepath"
)

// TableID names a table for the life of its lake. Ids are never reused.
type TableID uint64

// Dir returns the folder of a table's files.
func (t TableID) Dir(lake string) string { return filepath.Join(lake, "data", fmt.Sprint(uint64(t))) }

// FileID names a file within its lake. Ids are never reused.
type FileID struct {
	Session uint64 `cbor:"1,keyasint,omitzero"` // the opening of the lake that made the file
	N       uint64 `cbor:"2,keyasint,omitzero"`
}

// FileKind is a file's format and place. The numbers are stored in the timeline.
type FileKind uint8

// The kinds of file.
const (
	Parquet FileKind = iota + 1 // a base file, or a large run of whole rows
	Log                         // log blocks or tombstones
	Inline                      // a small commit's log blocks, kept inside the timeline
	Bloom                       // bloom filters for a Parquet file
)

var extensions = map[FileKind]string{Parquet: "parquet", Log: "log", Inline: "inline", Bloom: "bloom"}

// File refers to an immutable file.
type File struct {
	ID   FileID   `cbor:"1,keyasint,omitzero"`
	Kind FileKind `cbor:"2,keyasint,omitzero"`
	Size int64    `cbor:"3,keyasint,omitzero"`
	Sum  uint64   `cbor:"4,keyasint,omitzero"` // the checksum of the file's own index, so that one file cannot pass for another
}

// Name returns the file's name within its table's folder.
func (f File) Name() string { return fmt.Sprintf("%x-%x.%s", f.ID.Session, f.ID.N, extensions[f.Kind]) }

// ParseName returns the id and kind that Name turned into name.
func ParseName(name string) (File, bool) {
	var f File
	var extension string
	if _, err := fmt.Sscanf(name, "%x-%x.%s", &f.ID.Session, &f.ID.N, &extension); err != nil {
		return File{}, false
	}
	for kind, known := range extensions {
		if known == extension {
			f.Kind = kind
			return f, f.Name() == name
		}
	}
	return File{}, false
}

// ResolutionExtension ends the name of a saved resolution, which is no File: nothing refers to it, and it may be removed at
// any time.
const ResolutionExtension = ".resolution"

// ResolutionName returns the name, within its table's folder, under which the resolution of a file group that has blocks is
// saved. It stays the same as commits add blocks.
func ResolutionName(g FileGroup) string {
	return fmt.Sprintf("%016x%s", g.Blocks[0].Chain, ResolutionExtension)
}
