package manifest

// Cleaning is what cleaning a table did, and what it had to leave.
type Cleaning struct {
	Oldest  int64    `cbor:"Oldest"`  // the oldest commit that can now be read, tagged ones aside
	Expired int64    `cbor:"Expired"` // how many commits expired
	Files   int      `cbor:"Files"`   // how many files were removed
	Bytes   int64    `cbor:"Bytes"`   // their size
	Holders []Holder `cbor:"Holders"`
	// Next is when, in Unix microseconds, retain lets the next commit expire; 0 if none waits for that.
	Next int64 `cbor:"Next"`
}

// Holder is something that keeps a table's history from being cleaned.
type Holder struct {
	Kind   HolderKind `cbor:"Kind"`
	Name   string     `cbor:"Name"`   // empty for a reader or a publication
	Commit int64      `cbor:"Commit"` // the oldest that it needs
}

// HolderKind is the word for a kind of Holder.
type HolderKind string

// The kinds of holder.
const (
	HeldByTag         HolderKind = "tag"
	HeldByConsumer    HolderKind = "consumer"
	HeldByView        HolderKind = "view"
	HeldByReader      HolderKind = "reader"
	HeldByPublication HolderKind = "publication"
)
