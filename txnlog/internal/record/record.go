// Package record names the timeline's keys and the values under them, as docs/formats/timeline.md lays them out.
package record

import (
	"bytes"
	"encoding/binary"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// Key is a key of the timeline, or the start of some.
type Key []byte

// Kind tells the records of one table apart.
type Kind byte

// The kinds of a table's records.
const (
	CommitKind    Kind = 'c'
	DroppedKind   Kind = 'd'
	EditKind      Kind = 'e'
	ReferenceKind Kind = 'f'
	InlineKind    Kind = 'i'
	EpochKind     Kind = 'p'
	RetiredKind   Kind = 'r'
)

const kindAt = 9

// with appends numbers, so that keys sort as they do.
func (k Key) with(numbers ...uint64) Key {
	k = append(make(Key, 0, len(k)+8*len(numbers)), k...)
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return k
}

// End returns the first key after all that start with k.
func (k Key) End() Key {
	end := bytes.Clone(k)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// Kind returns the kind of one of a table's keys.
func (k Key) Kind() Kind {
	if len(k) <= kindAt {
		return 0
	}
	return Kind(k[kindAt])
}

// Number returns the number that ends a key, or with back above 0 one that many before it.
func (k Key) Number(back int) int64 {
	if at := len(k) - 8*(back+1); at > 0 {
		return int64(binary.BigEndian.Uint64(k[at:]))
	}
	return 0
}

// NextTable is the key of the id that the next table gets.
func NextTable() Key { return Key{'n'} }

// States starts the keys of State.
func States() Key { return Key{'s'} }

// State is the key of a table's state at some version. A table exists while it has one.
func State(t manifest.TableID) Key { return States().with(uint64(t)) }

// PastNames starts the keys of PastName.
func PastNames() Key { return Key{'a'} }

// PastName is the key of the name that a table had until some time, when it was renamed or dropped.
func PastName(t manifest.TableID, until int64) Key { return PastNames().with(uint64(t), uint64(until)) }

// Dropped is the key of the last state of a table that was dropped, for the readers of earlier moments.
func Dropped(t manifest.TableID) Key { return All(t, DroppedKind) }

// Users starts the keys of User.
func Users() Key { return Key{'u'} }

// User is the key of a manifest.User.
func User(name string) Key { return append(Users(), name...) }

// Answers starts the keys of AnswerTo.
func Answers() Key { return Key{'q'} }

// AnswerTo is the key of the last Answer in a request's slot.
func AnswerTo(id wire.RequestID) Key { return Answers().with(id.Session, id.Slot) }

// Remotes is the key of the list of journal.Remote.
func Remotes() Key { return Key{'z'} }

// Local reports whether a key is about this copy of the lake alone, so that it is not shipped: an answer, the store's tally,
// or the remotes.
func (k Key) Local() bool { return k[0] == 'q' || k[0] == 'w' || k[0] == 'z' }

// TableID returns the table of a key that starts with Table or States.
func (k Key) TableID() (manifest.TableID, bool) {
	if len(k) < kindAt || k[0] != 't' && k[0] != 's' {
		return 0, false
	}
	return manifest.TableID(binary.BigEndian.Uint64(k[1:])), true
}

// Table starts all keys of a table but its State.
func Table(t manifest.TableID) Key { return Key{'t'}.with(uint64(t)) }

// All starts the keys of one kind.
func All(t manifest.TableID, kind Kind) Key { return append(Table(t), byte(kind)) }

// Edit is the key of an edit that came after the table's State.
func Edit(t manifest.TableID, version int64) Key { return All(t, EditKind).with(uint64(version)) }

// Commit is the key of a commit's record.
func Commit(t manifest.TableID, number int64) Key { return All(t, CommitKind).with(uint64(number)) }

// Inline is the key of an inline file's content.
func Inline(t manifest.TableID, f manifest.FileID) Key {
	return All(t, InlineKind).with(f.Session, f.N)
}

// Epochs starts the keys of a stream's epochs.
func Epochs(t manifest.TableID, stream string) Key {
	return append(append(All(t, EpochKind), byte(len(stream))), stream...)
}

// EpochOf is the key of a committed Epoch.
func EpochOf(t manifest.TableID, stream string, epoch int64) Key {
	return Epochs(t, stream).with(uint64(epoch) ^ 1<<63)
}

// Retired is the key of the Retirement of the blocks with one Until, by one edit.
func Retired(t manifest.TableID, until, version int64) Key {
	return All(t, RetiredKind).with(uint64(until), uint64(version))
}

// References starts the keys of Reference.
func References(t manifest.TableID, f manifest.FileID) Key {
	return All(t, ReferenceKind).with(f.Session, f.N)
}

// Reference is a key with no value, which says that a Retirement names a file.
func Reference(t manifest.TableID, f manifest.FileID, until, version int64) Key {
	return References(t, f).with(uint64(until), uint64(version))
}

// Referenced returns the file in a key that Reference made.
func (k Key) Referenced() manifest.FileID {
	return manifest.FileID{Session: uint64(k.Number(3)), N: uint64(k.Number(2))}
}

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
