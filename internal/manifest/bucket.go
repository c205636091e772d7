package manifest

import "math/bits"

// IndexKind is how a table finds a key's bucket. The numbers are stored in the timeline.
type IndexKind uint8

// The index kinds.
const (
	NoIndex IndexKind = iota + 1
	FixedIndex
	ExtensibleIndex
)

func (k IndexKind) String() string {
	return map[IndexKind]string{NoIndex: "none", FixedIndex: "bucket", ExtensibleIndex: "extensible"}[k]
}

// Bucket holds the keys whose hash leaves the remainder Rem when divided by Mod. Within a table every Mod is
// one odd number times a power of two, so two buckets are either nested or disjoint.
type Bucket struct {
	Mod uint32 `cbor:"1,keyasint,omitzero"`
	Rem uint32 `cbor:"2,keyasint,omitzero"`
}

// Whole is the bucket of all keys, and the only bucket of a table without a key.
var Whole = Bucket{Mod: 1}

// Buckets returns n buckets that share all keys evenly.
func Buckets(n int) []Bucket {
	buckets := make([]Bucket, n)
	for i := range buckets {
		buckets[i] = Bucket{uint32(n), uint32(i)}
	}
	return buckets
}

// Holds reports whether a key's hash is in the bucket.
func (b Bucket) Holds(hash uint64) bool { return hash%uint64(b.Mod) == uint64(b.Rem) }

// Contains reports whether all of inner's keys are in b.
func (b Bucket) Contains(inner Bucket) bool { return inner.Mod%b.Mod == 0 && inner.Rem%b.Mod == b.Rem }

// Overlaps reports whether two buckets share any key.
func (b Bucket) Overlaps(other Bucket) bool { return b.Contains(other) || other.Contains(b) }

// Children returns the two buckets that b grows into.
func (b Bucket) Children() [2]Bucket {
	return [2]Bucket{{2 * b.Mod, b.Rem}, {2 * b.Mod, b.Rem + b.Mod}}
}

// valid reports whether b can be a bucket of a table that starts partitions with n buckets.
func (b Bucket) valid(n int) bool { return b.Rem < b.Mod && oddPart(b.Mod) == oddPart(uint32(n)) }

func oddPart(n uint32) uint32 { return n >> bits.TrailingZeros32(n) }

// tiles reports whether every key of whole is in exactly one of parts, and no other key is in any.
func tiles(whole Bucket, parts []Bucket) bool {
	seen := make(map[Bucket]bool, len(parts))
	finest := whole.Mod
	for _, b := range parts {
		if b.Rem >= b.Mod || !whole.Contains(b) || oddPart(b.Mod) != oddPart(parts[0].Mod) || seen[b] {
			return false
		}
		seen[b], finest = true, max(finest, b.Mod)
	}
	var covered uint64
	for _, b := range parts {
		for mod := b.Mod; mod%2 == 0; mod /= 2 {
			if seen[Bucket{mod / 2, b.Rem % (mod / 2)}] {
				return false
			}
		}
		covered += uint64(finest / b.Mod)
	}
	return covered == uint64(finest/whole.Mod)
}
