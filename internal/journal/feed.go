package journal

import "github.com/tarnlake/tarn/internal/manifest"

// Cursor is a follower's place in the changes that the lake's owner keeps for it.
type Cursor struct {
	Follower uint64 `cbor:"Follower"` // random, and chosen by the follower
	Batch    uint64 `cbor:"Batch,omitzero"`
}

// Poll asks for the changes after a cursor. The owner keeps them in memory, as far as they fit, until the next Poll.
type Poll struct {
	After Cursor `cbor:"After"`
	Start bool   `cbor:"Start,omitzero"` // the follower is new, and its place is the newest batch
	Stop  bool   `cbor:"Stop,omitzero"`  // it wants no more
	// Gone are files that the follower has not found in the lake's folder.
	Gone []TableFile `cbor:"Gone,omitzero"`
}

// Changes are the durable changes up to one moment of the lake.
type Changes struct {
	// Missed says that the owner no longer has them, or is another one. The follower has to start again.
	Missed bool     `cbor:"Missed,omitzero"`
	List   []Change `cbor:"Changes,omitzero"`
	// Files has each data file that the moment needs and the one before did not, among others. At the start it has those
	// of the tables' newest versions.
	Files  []TableFile `cbor:"Files,omitzero"`
	Lost   []TableFile `cbor:"Lost,omitzero"` // those of Poll.Gone that the moment needs
	Moment Shipment    `cbor:"Moment,omitzero"`
	Format int         `cbor:"LakeFormat,omitzero"`
	// Tables are all that the moment has. Publications has those of them that have changed, or at the start all.
	Tables       []manifest.TableID `cbor:"TableIDs,omitzero"`
	Publications []Publication      `cbor:"Publications,omitzero"`
}

// Page is some of the records in the order of their keys, and the data files that only those name. The last page has none.
type Page struct {
	Records []Change    `cbor:"Records,omitzero"`
	Files   []TableFile `cbor:"Files,omitzero"`
}
