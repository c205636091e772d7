package manifest

// Cleaning is what cleaning a table did, and what it had to leave.
type Cleaning struct {
	Oldest  int64 // the oldest commit that can now be read, tagged ones aside
	Expired int64 // how many commits expired
	Files   int   // how many files were removed
	Bytes   int64 // their size
	Holders []Holder
	// Next is when, in Unix microseconds, retain lets the next commit expire; 0 if none waits for that.
	Next int64
}

// Holder is something that keeps a table's history from being cleaned.
type Holder struct {
	Kind   HolderKind
	Name   string // empty for a reader or a publication
	Commit int64  // the oldest that it needs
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
