package column

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/schema"
)

const (
	// MaxEntries is the most strings in a Dictionary. With more, work that is done once for each of them saves little.
	MaxEntries      = 1000
	dictionaryBytes = 256 << 10 // at most
	dictionarySlots = 4096
)

// Dictionary numbers the distinct strings of a coded vector. Such a vector stands for a column of strings, but holds
// an int32 for each row: the code of its string, which is its place in Entries.
type Dictionary struct {
	Entries *Vector // the first is NULL
	slots   [dictionarySlots]uint16
}

// StartCoding turns an empty vector of strings into a coded one.
func (v *Vector) StartCoding() {
	d := &Dictionary{Entries: New(v.Type)}
	d.Entries.AppendNulls(1)
	v.replace(Get(schema.Of(schema.Int32))) // so that its memory goes back to the pool of its width
	v.Dictionary = d
}

// Code returns the code of a string, which it adds if need be, or reports that there is no room for it.
func (d *Dictionary) Code(value []byte) (code int32, ok bool) {
	at := xxhash.Sum64(value) % dictionarySlots
	for ; d.slots[at] != 0; at = (at + 1) % dictionarySlots {
		if bytes.Equal(d.Entries.Bytes(int(d.slots[at])), value) {
			return int32(d.slots[at]), true
		}
	}
	if d.Entries.Len > MaxEntries || len(d.Entries.Data)+len(value) > dictionaryBytes {
		return 0, false
	}
	d.slots[at] = uint16(d.Entries.Len)
	d.Entries.AppendBytes(value)
	return int32(d.slots[at]), true
}

// AppendStrings adds all rows of src to a coded vector, which stops being one if its dictionary has no room for them.
func (v *Vector) AppendStrings(src *Vector) {
	at := v.Extend(src.Len, 0)
	codes := Values[int32](v)[at:]
	for i := range codes {
		var ok bool
		if src.IsNull(i) {
			v.SetNull(at + i)
		} else if codes[i], ok = v.Dictionary.Code(src.Bytes(i)); !ok {
			v.Truncate(at)
			v.StopCoding()
			v.AppendRange(src, 0, src.Len)
			return
		}
	}
}

// Codes returns the codes of a coded vector, with 0 for each NULL.
func (v *Vector) Codes() []int32 {
	v.scrub()
	return Values[int32](v)
}

// Strings returns the strings that a coded vector stands for, and any other vector as it is.
func (v *Vector) Strings() *Vector {
	if v.Dictionary == nil {
		return v
	}
	strings := Get(v.Dictionary.Entries.Type)
	strings.AppendRows(v.Dictionary.Entries, v.Codes())
	return strings
}

// StopCoding turns a coded vector into the strings that it stands for.
func (v *Vector) StopCoding() { v.replace(v.Strings()) }

// Reorder replaces v's rows with the given ones of them, as AppendRows picks them. A coded vector stays so.
func (v *Vector) Reorder(rows []int32) {
	picked := Get(v.Type)
	picked.AppendRows(v, rows)
	picked.Dictionary = v.Dictionary
	v.replace(picked)
}

// replace gives v the contents of another vector, and frees its own.
func (v *Vector) replace(other *Vector) {
	*v, *other = *other, *v
	other.Free()
}
